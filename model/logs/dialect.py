"""How one server spells its fields' values, as told by the names that it gives them."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from .batch import Cells
from .column import Column
from .fields import split_url
from .variables import fields_among, missing_from, plain

_CLOUDFRONT_NAMES = (
    "xedge",
    "xhostheader",
    "timestampms",
    "distributionid",
    "sccontenttype",
    "timetofirstbyte",
)
# Of what CloudFront escapes, the characters that a browser sends as they are: % ' [ \ ] ^ ` { | } ~
_CLOUDFRONT_ESCAPE = re.compile(r"%(?:2[57]|5[B-E]|60|7[B-E])")
_HOST_FIRST = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?/")


class Dialect:
    def __init__(self, names: Sequence[str]) -> None:
        self.fields = fields_among(names)
        self.missing = missing_from(self.fields)
        self._decoders: dict[str, Callable[[str], str]] = {}
        called = {field: plain(name) for field, name in self.fields.items()}
        if called.get("agent") == "csuseragent" or called.get("target") == "csuristem":
            self._decoders["agent"] = _spaced
        if any(plain(name).startswith(_CLOUDFRONT_NAMES) for name in names):
            self._decoders |= dict.fromkeys(("target", "query", "referrer"), _as_sent_to_cloudfront)
        elif called.get("target") in ("csuri", "url", "requesturl"):
            self._decoders["target"] = _url
            if "server" not in self.fields:
                self.fields["server"] = self.fields["target"]
                self._decoders["server"] = lambda cell: split_url(_url(cell))[0]
        if called.get("seconds") == "timetaken":
            self._decoders["seconds"] = _time_taken

    def cells(self, columns: Cells) -> dict[str, Sequence[str] | Column[str]]:
        """By field, from many lines' cells by the server's names."""
        cells: dict[str, Sequence[str] | Column[str]] = {}
        for field, name in self.fields.items():
            decode = self._decoders.get(field)
            cells[field] = Column.of(columns[name]).map(decode) if decode else columns[name]
        return cells

    def decode(self, row: dict[str, str]) -> None:
        """One line's cells by field, in place."""
        for field in self._decoders.keys() & row.keys():
            row[field] = self._decoders[field](row[field])


def _spaced(agent: str) -> str:
    """A W3C field that is not quoted has no spaces. IIS writes +, CloudFront %20 or, in older logs, %2520."""
    if " " in agent:
        return agent
    return unquote(unquote(agent)) if "%20" in agent or "%2520" in agent else agent.replace("+", " ")


def _as_sent_to_cloudfront(cell: str) -> str:
    return _CLOUDFRONT_ESCAPE.sub(lambda found: unquote(found[0]), cell) if "%" in cell else cell


def _url(cell: str) -> str:
    """Imperva leaves out the scheme."""
    return "http://" + cell if _HOST_FIRST.match(cell) else cell


def _time_taken(cell: str) -> str:
    """The W3C draft has seconds with a fraction, and IIS whole milliseconds."""
    return cell + "ms" if cell.isdecimal() else cell
