"""A running server's crawler report: the last one made from history.db, plus the requests since."""

import sqlite3
from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from heapq import nlargest
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from .counts import QUARTER, REST, Sums
from .identify import Crawler
from .roster import LISTED, crawler_row
from .standing import Standing

UNSEEN = "No crawler has been seen; a log shows them only if it has user agents."

_MOST_BATCHES = 1000
_MOST_NAMES = 2000

_Batch = dict[tuple[float, Crawler, Standing], Sums]


class Counted(TypedDict):
    """One consistent reading of history.db, as plain data."""

    report: dict[str, Any]
    positions: dict[str, int]  # the bytes of each access log that have been counted
    mark: list[float]
    fault: str | None  # why the logs' latest lines could not be counted


def mark_of(db: sqlite3.Connection) -> list[float]:
    """A value that changes when the crawler counts do. Writes of uptime and DNS verdicts leave it alone."""
    query = "SELECT total(requests), (SELECT count(*) FROM crawler_logged) FROM crawler_hours"
    return list(db.execute(query).fetchone())


def nothing_counted(zone: ZoneInfo, now: float) -> Counted:
    """The report on an empty state folder, which report.py fills in. It needs no numpy."""
    no_forecast = {"forecast": [], "mfe": None, "mse": None}
    report = no_forecast | {
        "method": "default",
        "message": f"Too few days to forecast: it takes 2 whole days of counts, not 0. {UNSEEN}",
        "history": [],
        "uses_trend": False,
        "uses_season": False,
        "published": no_forecast,
        "past_error": None,
        "time_zone": zone.key,
        "today": {"date": _date(now // QUARTER, zone), "pages": 0},
        "recent": {"since": None, "until": None, "standings": dict.fromkeys(Standing, 0), "crawlers": []},
        "kinds": {},
        "main": [],
        "hours": [],
        "peak": False,
        "surge": {"active": False, "threshold": None},
        "origin_seconds_per_page": None,
    }
    return Counted(report=report, positions={}, mark=[0, 0], fault=None)


class Uncounted:
    """Crawlers' requests that history.db lacks, grouped by the offset of their batch in the access log.

    Counting stops between two batches, so dropping the counted ones leaves each request shown once."""

    def __init__(self) -> None:
        self._batches: dict[int, _Batch] = {}
        self._newest: _Batch = {}

    def sums(self, offset: int, time: float, crawler: Crawler, standing: Standing) -> Sums:
        """The sums for a request whose log line is in the batch at `offset`."""
        if offset not in self._batches and len(self._batches) < _MOST_BATCHES:
            self._newest = self._batches[offset] = {}
        # The longer a reading takes, the fewer names each further batch may hold.
        return _sums_in(self._newest, time // QUARTER, crawler, standing, _MOST_NAMES // len(self._batches))

    def fold(self) -> None:
        """Merges the batches. Do not call it while the log is being counted, which may stop among them."""
        if len(self._batches) > 1:
            whole, *later = self._batches.values()
            for batch in later:
                for key, sums in batch.items():
                    _sums_in(whole, *key, _MOST_NAMES).add(sums)
            self._batches, self._newest = {max(self._batches): whole}, whole

    def drop_before(self, offset: int) -> None:
        self._batches = {start: batch for start, batch in self._batches.items() if start >= offset}

    def today(self, report: dict[str, Any], now: float) -> dict[str, Any]:
        """The report's `today` and `surge`, brought up to date."""
        zone = ZoneInfo(report["time_zone"])
        date = _date(now // QUARTER, zone)
        current = report["today"]["date"] == date
        pages = report["today"]["pages"] if current else 0
        for batch in self._batches.values():
            pages += sum(sums.pages for key, sums in batch.items() if _date(key[0], zone) == date)
        threshold = report["surge"]["threshold"] if current else None
        return {
            "today": {"date": date, "pages": pages},
            "surge": {"active": threshold is not None and pages > threshold, "threshold": threshold},
        }

    def on_top_of(self, report: dict[str, Any], now: float) -> dict[str, Any]:
        report = report | self.today(report, now)
        by_crawler: dict[tuple[str, str, str], Sums] = defaultdict(Sums)
        for batch in self._batches.values():
            for (_, crawler, standing), sums in batch.items():
                by_crawler[crawler.name, crawler.kind, standing].add(sums)
        if by_crawler:
            report["recent"] = _recent_with(report["recent"], by_crawler, report["today"]["date"])
            report["message"] = (report["message"] or "").removesuffix(UNSEEN).rstrip() or None
        return report


def _sums_in(batch: _Batch, quarter: float, crawler: Crawler, standing: Standing, room: int) -> Sums:
    sums = batch.get((quarter, crawler, standing))
    if sums is None:
        if len(batch) > 2 * _MOST_NAMES:
            # Only after days in which the log could not be read. It still holds these requests.
            del batch[next(iter(batch))]
        named = crawler if len(batch) < room else Crawler(REST, crawler.kind)
        sums = batch.setdefault((quarter, named, standing), Sums())
    return sums


def _recent_with(
    recent: dict[str, Any], by_crawler: dict[tuple[str, str, str], Sums], today: str
) -> dict[str, Any]:
    rows = {(row["name"], row["kind"], row["standing"]): row for row in recent["crawlers"]}
    standings = dict(recent["standings"])
    for key, sums in by_crawler.items():
        standings[key[2]] += sums.pages
    busiest = nlargest(LISTED, by_crawler, key=lambda key: (by_crawler[key].pages, by_crawler[key].requests))
    for key in {*busiest, *(rows.keys() & by_crawler.keys())}:
        sums = by_crawler[key]
        row = rows.get(key) or crawler_row(*key, *[0] * 10)
        row = row | {name: (row[name] or 0) + getattr(sums, name) for name in Sums.__slots__}
        row["proxied"] += sums.requests
        row["hit_share"] = round(row["hits"] / row["proxied"], 4)
        row["origin_seconds"] = round(row["origin_seconds"], 3)
        rows[key] = row
    listed = sorted(rows.values(), key=lambda row: (-row["pages"], -row["requests"], row["name"]))[:LISTED]
    return {"since": recent["since"] or today, "until": today, "standings": standings, "crawlers": listed}


@lru_cache(maxsize=256)
def _date(quarter: float, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(quarter * QUARTER, zone).date().isoformat()
