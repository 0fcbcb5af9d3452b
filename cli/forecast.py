"""forecache forecast: how many pages crawlers will ask for."""

import json
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..config.errors import UserError
from .options import Config, Json, LogFormat, State
from .reading import reading

Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[LOG...|CSV]", help="Access logs, or one CSV of date and count."),
]
Method = Annotated[Literal["default", "published"], typer.Option(help="Ours, or the paper's smoothing.")]
Days = Annotated[int, typer.Option(min=1, max=366, metavar="N", help="How many days ahead.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw observed against forecast, as SVG.")]


def forecast(
    files: Files = None,
    state: State = None,
    method: Method = "default",
    days: Days = 7,
    plot: Plot = None,
    log_format: LogFormat = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Forecast crawlers' load from logs, a CSV of daily counts, or a state folder."""
    from ..config.load import load_settings
    from ..config.state import StateFolder
    from ..model.crawlers.report import Request, crawler_report
    from ..model.crawlers.sources import logs_report, table_report
    from ..model.forecast.table import is_table

    settings = load_settings(config, {"state": state})
    request, now = Request(method, days), time.time()
    if files and state:
        raise UserError("Both files and --state were given. Pass one or the other.")
    if not files:
        folder = StateFolder(settings.state)
        if not folder.history.exists():
            raise UserError(
                f"{folder.path}: holds no crawler counts. Name access logs, a CSV, or --state DIR."
            )
        report = crawler_report(folder, settings, now, request)
    elif not log_format and (table := next(filter(is_table, files), None)):
        if len(files) > 1:
            raise UserError(f"{table}: a CSV of daily counts is forecast by itself. Pass no other file.")
        report = table_report(table, settings, now, request)
    else:
        with reading(files) as account:
            report = logs_report(files, log_format, account, settings, now, request)

    if not report["forecast"]:
        raise UserError(f"{files[0] if files else settings.state}: {report['message']}")
    if plot:
        from ..model.forecast.plot import plot as draw

        draw(report, plot)
    if as_json:
        print(json.dumps(report))
    else:
        from .forecast_text import show

        show(report)
