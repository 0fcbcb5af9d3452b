"""Adds crawlers' requests to the counts by hour and day, which outlive the logs."""

import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from ...config.settings import Settings
from ...config.state import StateFolder
from ..logs.record import Record
from ..visits.kinds import is_page
from .identify import Crawler, crawler_of
from .robots import Robots
from .standing import Claims, Standing, kind_of, stored_verdicts
from .tables import DAY, create_tables, keep_newest, reading, writing

KEPT_DAYS = 5 * 366
KEPT_DAYS_BY_NAME = 400
MOST_NAMES_A_DAY = 200
REST = "(the rest)"

_MOST_UNLISTED = 1000
_MOST_RUNS = 20_000
_VERDICT_HOLDS = 30 * DAY
QUARTER = 900  # every time zone's hours start on a quarter of an hour
FROM_STORE = ("hit", "stale", "shared")

_HOUR_KEY = ("start", "kind")
_DAY_KEY = ("day", "name", "kind", "standing")
_BY_HOUR = ("pages", "requests", "timed", "origin_seconds")
_COLUMNS = (*_BY_HOUR, "bytes", "proxied", "hits", "robots_reads", "judged", "disallowed")
_row_of = attrgetter(*_COLUMNS)

_Rows = list[Sequence[float]]


@dataclass(slots=True)
class Sums:
    """What a crawler's requests have cost, whether read from a log or seen by the running server."""

    requests: int = 0
    pages: int = 0
    bytes: int = 0
    hits: int = 0
    robots_reads: int = 0
    origin_seconds: float = 0

    def count(self, target: str, is_page: bool, size: int, outcome: str, origin_time: float | None) -> None:
        self.requests += 1
        self.pages += is_page
        self.bytes += size
        self.robots_reads += _is_robots_txt(target)
        if outcome in FROM_STORE:
            self.hits += 1
        else:
            self.origin_seconds += origin_time or 0

    def add(self, other: "Sums") -> None:
        for name in Sums.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


@dataclass(slots=True)
class _LoggedSums(Sums):
    timed: int = 0  # requests whose cost to the origin is known
    proxied: int = 0
    judged: int = 0  # requests that could be held against robots.txt
    disallowed: int = 0


def _is_robots_txt(target: str) -> bool:
    return target.partition("?")[0] == "/robots.txt"


def mark_up(state: StateFolder, started: float, now: float) -> None:
    """Records the server's uptime, which tells a day without crawlers from a day without the proxy.

    Call it every minute or so, and on stopping, once the log is written up to `now`."""
    with writing(state) as db:
        db.execute(
            "INSERT INTO crawler_uptime VALUES (?1, ?2, ?1) "
            "ON CONFLICT (first) DO UPDATE SET last = max(last, ?2)",
            (started, now),
        )
        keep_newest(db, "crawler_uptime", "last", _MOST_RUNS)


class Tally:
    """Counts in memory until `flush`. Make one for each pass over the logs: it reads the DNS verdicts,
    robots.txt and uptime that the server has left in `settings.state` once, when it is made."""

    def __init__(self, settings: Settings) -> None:
        self._zone = ZoneInfo(settings.crawlers.time_zone)
        self._claims = Claims(settings.crawlers)
        with reading(StateFolder(settings.state)) as db:
            self._verdicts = stored_verdicts(db)
            self._robots = Robots(db)
            self._uptime = db.execute(
                "SELECT last, first FROM crawler_uptime WHERE counted < last"
            ).fetchall()
        self._hour_of = lru_cache(maxsize=4096)(self._hour_of_quarter)
        self._latest = time.time() + DAY
        self._sums: dict[tuple[int, Crawler, Standing], _LoggedSums] = {}
        self._unlisted: set[str] = set()
        self._quarters: set[float] = set()
        self._counted: list[tuple[float, float]] = []

    def add(self, record: Record) -> None:
        """Count one request, once. A person's is ignored, and so is one dated in the future."""
        crawler = crawler_of(record.agent)
        if crawler is None or not 0 <= record.time < self._latest:
            return
        quarter = record.time // QUARTER
        self._quarters.add(quarter)
        verdict = self._verdicts.get(record.client)
        owner = verdict.operator if verdict and abs(record.time - verdict.checked) < _VERDICT_HOLDS else None
        key = self._hour_of(quarter), crawler, self._claims.standing(crawler.name, record.client, owner)
        sums = self._sums.get(key) or self._new_sums(*key)

        sums.count(record.target, is_page(record), record.size, record.outcome, record.origin_time)
        sums.proxied += bool(record.outcome)
        sums.timed += bool(record.outcome) or record.origin_time is not None
        if record.host and not _is_robots_txt(record.target):
            allowed = self._robots.allows(crawler.name, record.host, record.target, record.time)
            sums.judged += allowed is not None
            sums.disallowed += allowed is False

    def cover(self, moment: float) -> None:
        """Marks this moment's quarter of an hour as logged, so that no crawler in it counts as zero.

        Leave out a log that has no user agents, since it cannot show that no crawler came."""
        self._quarters.add(moment // QUARTER)

    def cover_uptime(self) -> None:
        """Marks the uptime known when this tally was made as logged, with or without requests.

        Call it once the server's own logs have been read to their end."""
        self._counted = self._uptime

    def flush(self, db: sqlite3.Connection) -> None:
        """Add all that was counted since the last flush, inside the caller's transaction."""
        create_tables(db)
        hours: dict[tuple[int, str], _Rows] = defaultdict(list)
        days: dict[tuple[str, str, str, str], _Rows] = defaultdict(list)
        for (hour, crawler, standing), sums in self._sums.items():
            day = datetime.fromtimestamp(hour, self._zone).date().isoformat()
            hours[hour, kind_of(crawler, standing)].append(_row_of(sums)[: len(_BY_HOUR)])
            days[day, crawler.name, crawler.kind, standing].append(_row_of(sums))
        _add_rows(db, "crawler_hours", _HOUR_KEY, _BY_HOUR, hours)
        _add_rows(db, "crawler_days", _DAY_KEY, _COLUMNS, days)

        logged = {self._hour_of(each) for each in self._quarters if 0 <= each * QUARTER < self._latest}
        db.executemany("INSERT OR IGNORE INTO crawler_logged VALUES (?)", [(hour,) for hour in logged])
        db.executemany("UPDATE crawler_uptime SET counted = max(counted, ?) WHERE first = ?", self._counted)
        for day in {key[0] for key in days}:
            _fold_rare_names(db, day)
        _expire(db)
        self._sums, self._unlisted, self._quarters, self._counted = {}, set(), set(), []

    def _hour_of_quarter(self, quarter: float) -> int:
        start = int(quarter) * QUARTER
        return start - datetime.fromtimestamp(start, self._zone).minute * 60

    def _new_sums(self, hour: int, crawler: Crawler, standing: Standing) -> _LoggedSums:
        # Unlisted robots choose their own names, and all of them are of this kind.
        if crawler.kind == "other" and crawler.name not in self._unlisted:
            if len(self._unlisted) < _MOST_UNLISTED:
                self._unlisted.add(crawler.name)
            else:
                crawler = Crawler(REST, "other")
        return self._sums.setdefault((hour, crawler, standing), _LoggedSums())


def _add_rows(
    db: sqlite3.Connection, table: str, keys: Sequence[str], columns: Sequence[str], rows: Mapping[Any, _Rows]
) -> None:
    marks = ", ".join("?" * (len(keys) + len(columns)))
    added = ", ".join(f"{column} = {column} + excluded.{column}" for column in columns)
    # As floats, since a size in a damaged line can be past SQLite's largest integer.
    totals = ((*key, *map(math.fsum, zip(*parts, strict=True))) for key, parts in rows.items())
    upsert = f"INSERT INTO {table} VALUES ({marks}) ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {added}"
    db.executemany(upsert, totals)


def _fold_rare_names(db: sqlite3.Connection, day: str) -> None:
    rare = db.execute(
        "SELECT * FROM crawler_days WHERE day = ? AND name != ? ORDER BY requests DESC LIMIT -1 OFFSET ?",
        (day, REST, MOST_NAMES_A_DAY),
    ).fetchall()
    rest: dict[tuple[str, str, str, str], _Rows] = defaultdict(list)
    for _, name, kind, standing, *sums in rare:
        rest[day, REST, kind, standing].append(sums)
        where = "day = ? AND name = ? AND kind = ? AND standing = ?"
        db.execute(f"DELETE FROM crawler_days WHERE {where}", (day, name, kind, standing))
    _add_rows(db, "crawler_days", _DAY_KEY, _COLUMNS, rest)


def _expire(db: sqlite3.Connection) -> None:
    """Deletes the oldest counts once there are too many. Age alone would delete an imported old log."""
    oldest = "SELECT start FROM crawler_logged ORDER BY start DESC LIMIT 1 OFFSET ?"
    for table in ("crawler_hours", "crawler_logged"):
        db.execute(f"DELETE FROM {table} WHERE start <= ({oldest})", (KEPT_DAYS * 24,))
    # Not as a subquery, where SQLite 3.40 gives the first day in place of none.
    oldest = "SELECT DISTINCT day FROM crawler_days ORDER BY day DESC LIMIT 1 OFFSET ?"
    if day := db.execute(oldest, (KEPT_DAYS_BY_NAME,)).fetchone():
        db.execute("DELETE FROM crawler_days WHERE day <= ?", day)
