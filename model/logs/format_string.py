"""A log described by the server's own nginx log_format or Apache LogFormat string."""

import re
from datetime import datetime

from ...config.errors import UserError
from .batch import Cells
from .pattern import cut_into_cells, with_plain_quotes
from .variables import fields_among, missing_from

_NGINX = re.compile(r"\$\{?(\w+)\}?")
_APACHE = re.compile(r"%[<>]?(?:!?[\d,]+)?(?:\{([^}]*)\})?[<>]?([a-zA-Z%])")
_DIRECTIVE = re.compile(
    r"""\s*(?:log_format\s+\w+\s+(?:escape=\w+\s+)?('.*');?|LogFormat\s+"(.*)"(?:\s+\w+)?)\s*""", re.S
)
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
_LIST_OF_TIMES = r"[\d.-]*+(?:(?:, | : )[\d.-]++)*+"
# Variables that hold spaces or stand next to another, so that the text after them cannot end them.
_SHAPES = {
    "time_local": r"\d\d/\w{3}/\d{4}:[\d:]{8} [+-]\d{4}",
    "time_iso8601": r"\d{4}-\d\d-\d\dT[\d:.]++(?:Z|[+-][\d:]{5})",
    "http_x_forwarded_for": _CHAIN,
    "proxy_add_x_forwarded_for": _CHAIN,
    "upstream_response_time": _LIST_OF_TIMES,
    "uri": r"[^\s?\"]*",
    "is_args": r"\??",
    "status": r"\d{3}",
}
_STRFTIME_SHORTHAND = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}


class FormatString:
    def __init__(self, log_format: str) -> None:
        self._strftime = ""
        text = _bare(log_format)
        pieces = _NGINX.split(text) if _NGINX.search(text) else self._apache_pieces(text)
        literals, self._variables = pieces[::2], pieces[1::2]
        self._fields = fields_among(self._variables)
        if missing := missing_from(self._fields):
            raise UserError(
                f"--log-format has no {' or '.join(missing)} field. Pass the nginx log_format or Apache "
                "LogFormat string, in single quotes so that the shell leaves each $ alone."
            )
        pattern = "^" + re.escape(literals[0])
        for variable, after in zip(self._variables, literals[1:], strict=True):
            # Atomic, so that a line in another format fails at once instead of being cut every other way.
            ending = re.escape(after) + ("$" if pattern.count("(?>") == len(self._variables) - 1 else "")
            pattern += f"(?>({self._shape(variable, ending)}){ending})"
        self._pattern = re.compile(pattern + r"\n", re.MULTILINE)

    def read(self, text: str) -> tuple[Cells, str]:
        found, rest = cut_into_cells(self._pattern, self._variables, with_plain_quotes(text))
        cells = {field: found[variable] for field, variable in self._fields.items()}
        if self._strftime and self._fields["time"] == "time":
            cells["time"] = list(map(self._iso_time, cells["time"]))
        return cells, rest

    def _shape(self, variable: str, ending: str) -> str:
        if variable == "time" and self._strftime:
            return " ".join([r"\S+?"] * (self._strftime.count(" ") + 1))
        # With nothing between it and the next, as in $host$request_uri, it ends where a path begins.
        return _SHAPES.get(variable, ".*?" if ending else r'[^\s/?"]*')

    def _iso_time(self, cell: str) -> str:
        try:
            return datetime.strptime(cell, self._strftime).isoformat()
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
        if self._strftime or "%" not in argument:
            return ""
        for short, long in _STRFTIME_SHORTHAND.items():
            argument = argument.replace(short, long)
        letters = re.findall("%([^%])", argument.replace("%%", ""))
        if len(set(letters)) < len(letters):
            raise UserError(f"--log-format: the time format {argument} gives one of its parts twice.")
        self._strftime = argument
        return "time"


def _bare(log_format: str) -> str:
    """The format alone, if the whole directive was pasted from the server's configuration."""
    if directive := _DIRECTIVE.fullmatch(log_format):
        log_format = directive[2] or "".join(re.findall(r"'([^']*)'", directive[1]))
    return log_format.replace('\\"', '"').replace("\\t", "\t")
