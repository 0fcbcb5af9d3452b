"""The ways that logs spell a moment. One without a zone is in UTC."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..months import month_number
from .column import Column

_LATEST = 1e10  # in the year 2286
# "10/Oct/2000:13:55:36 -0700"
_WIDTH = 26
_CLOCK = slice(12, 20)
_CLOCK_DIGITS = [12, 13, 15, 16, 18, 19]
_SECONDS_OF_DIGIT = np.array([36000, 3600, 600, 60, 10, 1])


def parse_times(cells: Sequence[str] | Column[str]) -> NDArray[np.float64]:
    """Seconds since 1970, and NaN for what is not a time."""
    column = Column.of(cells)
    times = _all_common(column.values)
    return column.array(parse_time, np.float64) if times is None else times[column.codes]


def parse_time(text: str) -> float:
    try:
        seconds = _from_epoch(float(text)) if text.replace(".", "", 1).isdigit() else _from_date(text)
    except (ValueError, OverflowError):
        return math.nan
    return seconds if 0 <= seconds < _LATEST else math.nan


def _from_epoch(number: float) -> float:
    # Milliseconds, microseconds or nanoseconds, if it is too large to be seconds.
    return next((number / unit for unit in (1, 1e3, 1e6, 1e9) if number / unit < _LATEST), math.nan)


def _from_date(text: str) -> float:
    if text[2:3] == "/":
        month = month_number(text[3:6])
        text = f"{text[7:11]}-{month:02}-{text[:2]}T{text[12:].replace(' ', '')}"
    elif text[4:5] == "/":
        text = text.replace("/", "-")
    if len(text) <= len("2000-10-10"):
        return math.nan  # a day alone cannot put a visit's pages in order
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _all_common(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """Common Log Format times all at once: the clock by arithmetic, and each run of a date by parse_time."""
    joined = ("\n".join(cells) + "\n").encode()
    if len(joined) != (_WIDTH + 1) * len(cells):
        return None
    letters = np.frombuffer(joined, np.uint8).reshape(-1, _WIDTH + 1).copy()
    digits = letters[:, _CLOCK_DIGITS] - ord("0")
    if (digits > 9).any() or (letters[:, 2] != ord("/")).any() or (letters[:, _WIDTH] != ord("\n")).any():
        return None
    clock = digits @ _SECONDS_OF_DIGIT
    letters[:, _CLOCK] = np.frombuffer(b"00:00:00", np.uint8)
    days = letters.view(f"S{_WIDTH + 1}").ravel()
    starts = np.flatnonzero(np.append(True, days[1:] != days[:-1]))
    midnights = np.repeat(
        [_midnight(day) for day in days[starts].tolist()], np.diff(starts, append=len(days))
    )
    return np.where((clock <= 86400) & (digits[:, [2, 4]] < 6).all(axis=1), midnights + clock, np.nan)


@lru_cache(maxsize=4096)
def _midnight(day: bytes) -> float:
    return parse_time(day.decode(errors="replace").strip())
