"""People's views straight from files, with no state folder."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ...config.errors import UserError
from ..logs.column import Column
from ..logs.files import name_of, read_blocks
from ..logs.parser import is_log
from ..logs.reader import Reading, read_parts
from ..pages import PageOf, page_of
from .people import people_in
from .repeats import Seen, Sieve
from .requests import (
    CONDUCT,
    GIVEN,
    OPENED,
    Gathering,
    Requests,
    fingerprint,
    mixed,
    requests_in,
)
from .views import Views
from .writes import Writes

# A sessions file has no times, so its visits are laid out in order, this many seconds apart.
VISIT_SPACING = 10
_SHAPE = "A sessions file has one visit a line, with pages as words."
_LOG_LINE = re.compile(r'\] "[A-Z]+ \S+ HTTP/|^\{"|^#Fields:', re.MULTILINE)


def read_views(
    paths: Iterable[Path],
    log_format: str | None = None,
    reading: Reading | None = None,
    page_of: PageOf = page_of,
    writes: Writes | None = None,
) -> Views:
    gathering, sieve, seen = Gathering(), Sieve(b""), Seen()
    for part in read_parts(paths, log_format, reading):
        for sifted in sieve.sift(part, seen.admit):
            gathering.add(requests_in(*sifted, page_of))
            if writes is not None:
                writes.add(sifted[0], sifted[2])
    return people_in(gathering.whole())


def read_session_views(path: Path, reading: Reading | None = None) -> Views:
    gathering = Gathering()
    for requests in read_sessions(path, reading or Reading()):
        gathering.add(requests)
    return people_in(gathering.whole())


def read_sessions(path: Path, reading: Reading) -> Iterator[Requests]:
    """A file of one visit a line, in parts. Times start at 0; a line's place and words name its visitor."""
    visits = 0
    for text in read_blocks(path, reading.advance):
        if "\0" in text:
            raise UserError(f"{name_of(path)}: not UTF-8 text. {_SHAPE}")
        if not visits and (_LOG_LINE.search(text, 0, 4096) or is_log(text[:4096])):
            raise UserError(
                f"{name_of(path)}: looks like an access log. {_SHAPE} Name a log without --sessions."
            )
        lines = [words for line in text.split("\n") if (words := line.split())]
        pages = Column.of([word for words in lines for word in words])
        lengths = list(map(len, lines))
        number = np.arange(visits, visits + len(lines))
        content = np.array([fingerprint(" ".join(words)) for words in lines], np.uint64)
        opened = np.zeros(len(pages.codes), OPENED)
        opened["time"] = np.repeat(number * VISIT_SPACING, lengths)
        opened["visitor"] = np.repeat(mixed(number, content), lengths)
        opened["page"] = pages.codes
        opened["page_print"] = pages.array(fingerprint, np.uint64)
        opened["origin_time"] = np.nan
        opened["certainty"] = GIVEN
        visits += len(lines)
        reading.lines += len(lines)
        if lines:
            yield Requests(opened, np.empty(0, CONDUCT), [""], pages.values)
    if not visits:
        raise UserError(f"{name_of(path)}: holds no visits. {_SHAPE}")
