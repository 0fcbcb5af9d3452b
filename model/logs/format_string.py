"""A log described by the server's own nginx log_format or Apache LogFormat string."""

import re
import shlex
from datetime import datetime

from ...config.errors import UserError
from .batch import Cells
from .dialect import Dialect
from .pattern import cut_into_cells, originals, with_plain_quotes

_NGINX = re.compile(r"\$\{?(\w+)\}?")
_APACHE = re.compile(r"%[<>]?(?:!?[\d,]+)?(?:\{([^}]*)\})?[<>]?([a-zA-Z%])")
_DIRECTIVE = re.compile(r"\s*(?:log_format\s+\S+\s+(?:escape=\w+\s+)?|LogFormat\s+)")
_APACHE_LETTERS = {
    "a": "client_ip",
    "h": "client",
    "r": "request",
    "m": "method",
    "U": "uri",
    "q": "query_string",
    "s": "status",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "O": "bytes_sent",
    "v": "server_name",
    "V": "host",
    "D": "microseconds",
}
_APACHE_UNITS = {"": "request_time", "s": "request_time", "ms": "milliseconds", "us": "microseconds"}
_CHAIN = r"[^\s,\"]*+(?:, ?[^\s,\"]++)*+"
_ONE_PER_UPSTREAM = r"[\d.-]*+(?:(?:, | : )[\d.-]++)*+"
# Variables that hold spaces or stand next to another, so that the text after them cannot end them.
_SHAPES = {
    "time_local": r"\d\d/\w{3}/\d{4}:[\d:]{8} [+-]\d{4}",
    "time_iso8601": r"\d{4}-\d\d-\d\dT[\d:.]++(?:Z|[+-][\d:]{5})",
    "http_x_forwarded_for": _CHAIN,
    "proxy_add_x_forwarded_for": _CHAIN,
    "upstream_response_time": _ONE_PER_UPSTREAM,
    "upstream_status": _ONE_PER_UPSTREAM,
    "uri": r"[^\s?\"]*",
    "is_args": r"\??",
    "status": r"\d{3}",
    # So that a format that ends here does not take in, and lose, the fields of a longer line.
    "body_bytes_sent": r"[\d-]++",
    "bytes_sent": r"[\d-]++",
}
_STRFTIME_SHORTHAND = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}


class FormatString:
    def __init__(self, log_format: str) -> None:
        # Apache may spell a time in several pieces, each with a strftime format of its own.
        self._clock: dict[str, str] = {}
        text = _bare(log_format)
        pieces = _NGINX.split(text) if _NGINX.search(text) else self._apache_pieces(text)
        literals, self._variables = pieces[::2], pieces[1::2]
        self._dialect = Dialect(self._variables)
        if missing := self._dialect.missing:
            raise UserError(
                f"--log-format has no {' or '.join(missing)} field. Pass the nginx log_format or Apache "
                "LogFormat string, in single quotes so that the shell leaves each $ alone."
            )
        pattern = "^" + re.escape(literals[0])
        for variable, before, after in zip(self._variables, literals, literals[1:], strict=False):
            # Atomic, so that a line in another format fails at once instead of being cut every other way.
            ending = re.escape(after) + ("$" if pattern.count("(?>") == len(self._variables) - 1 else "")
            pattern += f"(?>({self._shape(variable, before, ending)}){ending})"
        self._pattern = re.compile(pattern + r"\n", re.MULTILINE)

    def read(self, text: str) -> tuple[Cells, str]:
        plain = with_plain_quotes(text)
        found, rest = cut_into_cells(self._pattern, self._variables, plain)
        cells = self._dialect.cells(found)
        if self._clock and self._dialect.fields["time"] == "time":
            cells["time"] = list(map(self._iso_time, *(found[piece].cells() for piece in self._clock)))
        return cells, originals(text, plain, rest)

    def _shape(self, variable: str, before: str, ending: str) -> str:
        """The pattern of a variable's value, given the text before it and the pattern after."""
        if variable in self._clock:
            return " ".join([r"\S+?"] * (self._clock[variable].count(" ") + 1))
        # With nothing between it and the next, as in $host$request_uri, it ends where a path begins.
        return _SHAPES.get(variable, self._any_value(before) if ending else r'[^\s/?"]*')

    def _any_value(self, before: str) -> str:
        return ".*?"

    def _iso_time(self, *pieces: str) -> str:
        cell = " ".join(pieces)
        try:
            return datetime.strptime(cell, " ".join(self._clock.values())).isoformat()
        except (ValueError, re.error):
            return cell

    def _apache_pieces(self, text: str) -> list[str]:
        """Literal text and variables in turn, the variables under nginx's names."""
        parts = _APACHE.split(text)
        pieces = [parts[0]]
        for argument, letter, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if letter == "%":
                pieces[-1] += "%" + after
            elif letter == "t" and not argument:
                pieces[-1] += "["
                pieces += ["time_local", "]" + after]
            else:
                pieces += [self._apache_variable(argument or "", letter), after]
        return pieces

    def _apache_variable(self, argument: str, letter: str) -> str:
        if letter in "io":
            return ("http_" if letter == "i" else "sent_http_") + argument.lower().replace("-", "_")
        if letter == "T":
            return _APACHE_UNITS.get(argument, "")
        if letter != "t":
            return _APACHE_LETTERS.get(letter, "")
        argument = argument.removeprefix("begin:").removeprefix("end:")
        if argument in ("sec", "msec", "usec"):
            return "msec"
        if "%" not in argument:
            return ""
        for short, long in _STRFTIME_SHORTHAND.items():
            argument = argument.replace(short, long)
        parts = _parts_of(argument)
        if len(set(parts)) < len(parts):
            raise UserError(f"--log-format: the time format {argument} gives one of its parts twice.")
        if set(parts) & set(_parts_of(" ".join(self._clock.values()))):
            return ""  # another moment, such as the request's end
        variable = f"time {len(self._clock)}" if self._clock else "time"
        self._clock[variable] = argument
        return variable


def _parts_of(strftime: str) -> list[str]:
    return re.findall("%([^%])", strftime.replace("%%", ""))


def _bare(log_format: str) -> str:
    """The format alone, if the whole directive was pasted from the server's configuration."""
    text = log_format.replace("\\\n", "").strip("\r\n")
    if directive := _DIRECTIVE.match(text):
        try:
            words = shlex.split(text[directive.end() :].rstrip().removesuffix(";"), comments=True)
        except ValueError:
            raise UserError(
                "--log-format has a quote that is not closed. Paste the whole directive."
            ) from None
        # nginx joins its strings, and Apache's one is followed by a name.
        text = "".join(words if "log_format" in directive[0] else words[:1])
    return text.replace('\\"', '"').replace("\\t", "\t")
