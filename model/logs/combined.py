"""Common and Combined, with a virtual host before them or other fields after, as in our own log."""

import re
from operator import itemgetter

from .batch import Cells
from .column import Column
from .fields import forwarded_client_of
from .pattern import cut_into_cells, with_plain_quotes

_GROUPS = ("prefix", "time", "request", "status", "size", "referrer", "agent", "tail")
_TAIL_PATTERN = r'((?: [^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+)?+)\n'
_EXACT = re.compile(
    r'^(.{1,600}?) \[([^\]\n]{10,40})\] "(.*?)" (\d{3}) ([\d-]++)(?: "([^"\n]*+)" "([^"\n]*+)")?+'
    + _TAIL_PATTERN,
    re.MULTILINE,
)
# Excluding one character is several times quicker than excluding two, but lets a field run over
# the end of a broken line. Counting the lines shows when that happened.
_QUICK = re.compile(
    r'^([^\[]{1,600}+)\[([^\]]{26})\] "([^"]*+)" (\d\d\d) ([\d-]++)(?: "([^"]*+)" "([^"]*+)")?+'
    + _TAIL_PATTERN,
    re.MULTILINE,
)
_OWN = re.compile(r" host=(\S+) scheme=\S+ cache=(\S+) reason=\S+ origin=(\S+) type=(\S+) purpose=([a-z-]+)$")
_PAIR = re.compile(r'(?:([\w-]+)=)?(?:"([^"]*)"|(\S+))')
_TAIL = ("host", "outcome", "origin_time", "content_type", "purpose", "forwarded")
_FIELD_OF_KEY = {
    "host": "host",
    "rt": "origin_time",
    "request_time": "origin_time",
    "urt": "origin_time",
    "upstream_response_time": "origin_time",
    "xff": "forwarded",
}


class Combined:
    def read(self, text: str) -> tuple[Cells, str]:
        text = with_plain_quotes(text)
        cells, rest = cut_into_cells(_QUICK, _GROUPS, text)
        if len(cells["time"]) + rest.count("\n") != text.count("\n") or _EXACT.search(rest):
            cells, rest = cut_into_cells(_EXACT, _GROUPS, text)
        prefix = Column.of(cells.pop("prefix")).map(_host_and_client)
        tail = Column.of(cells.pop("tail")).map(_tail_fields)
        named = {name: tail.map(itemgetter(place)) for place, name in enumerate(_TAIL)}
        return {
            **cells,
            **named,
            "server": prefix.map(itemgetter(0)),
            "client": prefix.map(itemgetter(1)),
        }, rest


def _host_and_client(prefix: str) -> tuple[str, str]:
    """From "[host] client[, proxy…] identity user"."""
    words = prefix.replace(", ", ",").split()
    if len(words) > 3 and not forwarded_client_of(words[0]) and words[1] != "-":
        return words[0], words[1]
    return "", words[0] if words else ""


def _tail_fields(tail: str) -> tuple[str, ...]:
    if own := _OWN.match(tail):
        return (*own.groups(), "")
    found: dict[str, str] = {}
    for key, quoted, bare in _PAIR.findall(tail):
        value = quoted or bare
        if key in _FIELD_OF_KEY and value != "-":
            found[_FIELD_OF_KEY[key]] = value
        elif not key and forwarded_client_of(quoted):
            # nginx's packaged "main" format ends with X-Forwarded-For.
            found.setdefault("forwarded", quoted)
    return tuple(found.get(name, "") for name in _TAIL)
