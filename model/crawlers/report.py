"""All that is known and forecast of crawlers, as plain data for /stats and the command line."""

import sqlite3
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ...config.settings import Settings
from ...config.state import StateFolder
from ..forecast.series import Series
from ..forecast.summary import METHODS, days_ahead, summarise
from .counts import REST
from .days import Days, sum_by
from .hours import hour_shares, next_hours, surge_threshold
from .identify import KINDS
from .peaks import peak_within_hour
from .roster import roster
from .running import UNSEEN, nothing_counted
from .standing import Standing
from .tables import reading

_MAIN_CRAWLERS = 8
_PART_DAYS = 120  # of history behind the forecast of a kind or a crawler
_COST_DAYS = 14
_STALE_DAYS = 7


class Request(NamedTuple):
    method: str = "default"
    days: int = 7
    from_today: bool = True  # or else from the day after the last whole one, however long ago


def crawler_report(
    state: StateFolder, settings: Settings, now: float, request: Request | None = None
) -> dict[str, Any]:
    """A state folder's report. It has every key in docs/crawlers.md, even with nothing counted."""
    with reading(state) as db:
        return report_from(db, settings, now, request or Request())


def report_from(db: sqlite3.Connection, settings: Settings, now: float, request: Request) -> dict[str, Any]:
    method = request.method
    zone = ZoneInfo(settings.crawlers.time_zone)
    table = Days.read(db, zone, now)
    series = table.series()
    first = table.today if request.from_today or not len(series.days) else int(series.days[-1]) + 1
    ahead = first + np.arange(request.days)
    report = nothing_counted(zone, now)["report"] | summarise(series, ahead, method)
    report["today"]["pages"] = int(table.pages[-1].sum())
    report |= {"recent": roster(db), "origin_seconds_per_page": _seconds_per_page(db)}
    if not report["recent"]["crawlers"]:
        report["message"] = f"{report['message'] or ''} {UNSEEN}".lstrip()
    if not report["forecast"]:
        return report

    def outlook(pages: np.ndarray) -> list[dict[str, Any]]:
        return days_ahead(METHODS[method](table.series(pages).last(_PART_DAYS), ahead), ahead)

    since = int(table.whole[-_PART_DAYS:][0])
    report["kinds"] = {kind: outlook(pages) for kind, pages in _by_kind(db, table, since).items()}
    report["main"] = [
        {"name": name, "kind": kind, "forecast": outlook(_by_name(db, table, since, name))}
        for name, kind in _main_crawlers(report["recent"]["crawlers"])
    ]
    if first == table.today:
        report |= _by_the_hour(table, series, report["forecast"], method, zone, now)
    if first - series.days[-1] > _STALE_DAYS:
        last = report["history"][-1]["date"]
        report["message"] = f"The last whole day of counts is {last}, so this forecast may be out of date."
        report["surge"] = {"active": False, "threshold": None}
    cost = report["origin_seconds_per_page"]
    for row in report["forecast"] + report["hours"]:
        row["origin_seconds"] = None if cost is None else round(row["expected"] * cost, 2)
    return report


def _by_the_hour(
    table: Days, series: Series, forecast: list[dict[str, Any]], method: str, zone: ZoneInfo, now: float
) -> dict[str, Any]:
    if len(forecast) < 3:
        # Where clocks go forward, 24 hours can touch three dates.
        ahead = table.today + np.arange(3)
        forecast = days_ahead(METHODS[method](series, ahead), ahead)
    shares = hour_shares(table)
    hours = next_hours(shares, {row["date"]: row["expected"] for row in forecast}, zone, now)
    threshold = surge_threshold(forecast[0]["high"], shares, zone, now)
    return {
        "hours": hours,
        "peak": peak_within_hour(hours, now),
        "surge": {"active": bool(table.pages[-1].sum() > threshold), "threshold": threshold},
    }


def _by_kind(db: sqlite3.Connection, table: Days, since: int) -> dict[str, np.ndarray]:
    query = "SELECT start, pages FROM crawler_hours WHERE start >= ? AND kind = ?"
    daily: dict[str, np.ndarray] = {}
    for kind in KINDS:
        rows = db.execute(query, (float(table.starts[since]), kind)).fetchall()
        daily[kind] = sum_by(table.starts, *np.array(rows, float).reshape(-1, 2).T)
    return daily


def _main_crawlers(crawlers: list[dict[str, Any]]) -> list[tuple[str, str]]:
    genuine = (each for each in crawlers if each["standing"] != Standing.FAKE and each["name"] != REST)
    names = dict.fromkeys((each["name"], each["kind"]) for each in genuine if each["pages"])
    return list(names)[:_MAIN_CRAWLERS]


def _by_name(db: sqlite3.Connection, table: Days, since: int, name: str) -> np.ndarray:
    first = date.fromordinal(int(table.ordinals[since])).isoformat()
    query = "SELECT day, pages FROM crawler_days WHERE day >= ? AND name = ? AND standing != ?"
    rows = db.execute(query, (first, name, Standing.FAKE)).fetchall()
    days = np.array([date.fromisoformat(day).toordinal() for day, _ in rows])
    return sum_by(np.append(table.ordinals, table.today + 1), days, np.array([pages for _, pages in rows]))


def _seconds_per_page(db: sqlite3.Connection) -> float | None:
    """Origin time lately spent on all that crawlers asked for, over the pages among it."""
    recent = """SELECT total(origin_seconds) AS seconds, total(pages * 1.0 * timed / requests) AS pages
        FROM crawler_days WHERE timed > 0 GROUP BY day ORDER BY day DESC LIMIT ?"""
    query = f"SELECT total(seconds), total(pages) FROM ({recent})"
    seconds, pages = db.execute(query, (_COST_DAYS,)).fetchone()
    return round(seconds / pages, 6) if pages else None
