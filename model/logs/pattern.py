"""Field extraction by a regular expression, a block of lines at a time."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .column import Column, Numbering
from .fields import ABSENT

_SLICE = 1 << 16  # so that cells are numbered while they are still in the processor's cache


def with_plain_quotes(text: str) -> str:
    """Apache's escapes spelt as nginx's, so that every quote left is the edge of a field."""
    return text.replace("\\\\", r"\x5C").replace('\\"', r"\x22") if "\\" in text else text


def originals(text: str, changed: str, rest: str) -> str:
    """The lines of `text` that are in `rest` once they are changed, as `changed` has them line for line."""
    if changed is text or not rest:
        return rest
    unread = set(rest.split("\n"))
    pairs = zip(text.split("\n")[:-1], changed.split("\n"), strict=False)
    return "".join(line + "\n" for line, form in pairs if form in unread)


def cut_into_cells(
    pattern: re.Pattern[str], names: Sequence[str], text: str
) -> tuple[dict[str, Column[str]], str]:
    """The cells of each of the pattern's groups, and the lines that it did not match."""
    width = len(names) + 1
    numberings = [Numbering[str | None]() for _ in names]
    codes: list[list[NDArray[np.intp]]] = [[np.empty(0, np.intp)] for _ in names]
    rest: list[str] = []
    for lines in _slices(text):
        parts = pattern.split(lines)
        for place, numbering in enumerate(numberings):
            codes[place].append(numbering.of(parts[place + 1 :: width]))
        rest += parts[::width]
    cells = {
        name: Column([ABSENT if cell is None else cell for cell in numbering], np.concatenate(found))
        for name, numbering, found in zip(names, numberings, codes, strict=True)
    }
    return cells, "".join(rest)


def _slices(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + _SLICE) + 1 or len(text)
        yield text[start:end]
        start = end
