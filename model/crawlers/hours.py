"""The day's forecast by the hour: peaks to come, and a surge under way."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from .days import Days
from .tables import HOUR

_PROFILE_DAYS = 28
_PEAK_OVER_AVERAGE = 1.5
_LEAST_PEAK = 60  # pages in the hour; fewer than one a minute troubles no origin
_SURGE_OVER_HIGH = 2
_SURGE_MARGIN = 50  # pages; doubling a handful is no surge


def hour_shares(days: Days) -> np.ndarray:
    """The share of a day's pages that each hour usually has."""
    pages = days.pages[days.whole[-_PROFILE_DAYS:]]
    totals = pages.sum(axis=1, keepdims=True)
    # A busy day counts as an ordinary one, and an hour's record as its runner-up: one burst is no habit.
    ordinary = max(float(np.median(totals)), 1)
    ranked = np.sort(pages * ordinary / np.maximum(totals, ordinary), axis=0)
    usual = ranked[:-1].sum(axis=0) + ranked[-2] + ordinary / 24
    return usual / usual.sum()


def next_hours(
    shares: np.ndarray, expected: dict[str, float], zone: ZoneInfo, now: float
) -> list[dict[str, Any]]:
    """24 hours from the one under way. `expected` gives today's and the next days' pages by date."""
    current = datetime.fromtimestamp(now, zone).replace(minute=0, second=0, microsecond=0).timestamp()
    hours: list[dict[str, Any]] = []
    for step in range(24):
        start = datetime.fromtimestamp(current + step * HOUR, zone)
        share = float(shares[start.hour])
        pages = expected[start.date().isoformat()] * share
        peak = share * 24 >= _PEAK_OVER_AVERAGE and pages >= _LEAST_PEAK
        hours.append({"start": start.isoformat(), "expected": round(pages, 2), "peak": peak})
    return hours


def surge_threshold(high: float, shares: np.ndarray, zone: ZoneInfo, now: float) -> int:
    """Today's count past which there is a surge, given the top of today's interval."""
    clock = datetime.fromtimestamp(now, zone)
    due = shares[: clock.hour].sum() + shares[clock.hour] * clock.minute / 60
    # Crawlers keep loose hours, so an early start is no surge until it passes the whole day's interval.
    return round(max(_SURGE_OVER_HIGH * float(due), 1) * high + _SURGE_MARGIN)
