"""A forecast from the files that an owner names: access logs, or one table of daily counts."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ...config.settings import Settings
from ...config.state import StateFolder
from ..forecast.series import Series
from ..forecast.summary import summarise
from ..forecast.table import read_table
from ..history.intake import import_logs
from ..logs.reader import Reading
from .days import day_of
from .report import Request, crawler_report


def table_report(path: Path, settings: Settings, now: float, request: Request) -> dict[str, Any]:
    series, column = read_table(path)
    today = day_of(now, ZoneInfo(settings.crawlers.time_zone))
    if len(series.days) and series.days[-1] == today:
        series = Series(series.days[:-1], series.pages[:-1])
    ahead = series.days.max(initial=0) + 1 + np.arange(request.days)
    return summarise(series, ahead, request.method) | {"column": column}


def logs_report(
    paths: list[Path],
    log_format: str | None,
    reading: Reading,
    settings: Settings,
    now: float,
    request: Request,
) -> dict[str, Any]:
    """By way of a passing state folder, so that the counts are those that `forecache train` would keep."""
    with TemporaryDirectory(prefix="forecache-") as folder:
        state = StateFolder(Path(folder))
        import_logs(state, settings, paths, log_format, reading)
        return crawler_report(state, settings, now, request._replace(from_today=False))
