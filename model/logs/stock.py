"""The formats in stock.toml, which are tried on any line without being asked for."""

import tomllib
from functools import cache
from pathlib import Path

from .format_string import FormatString

_ADDRESS = r"[\w.:\[\]-]+"
_SHAPES = {
    "more": ".*?",
    "host": r"[\w.-]*(?::\d+)?",
    "remote_addr": _ADDRESS,
    "c_ip": _ADDRESS,
    "date": r"\d{4}-\d\d-\d\d",
    "msec": r"\d{10}\.\d+",
    "milliseconds": r" *+[\d-]++",  # Squid pads it
}


class StockFormat(FormatString):
    """Nobody has vouched that the line is in this format, so only a quoted value may hold a space."""

    def _shape(self, variable: str, before: str, ending: str) -> str:
        return _SHAPES.get(variable) or super()._shape(variable, before, ending)

    def _any_value(self, before: str) -> str:
        return ".*?" if before.endswith('"') else r"\S*?"


@cache
def stock_formats() -> list[StockFormat]:
    formats = tomllib.loads(Path(__file__).with_name("stock.toml").read_text("utf-8"))
    return list(map(StockFormat, formats.values()))
