"""forecache evaluate: how well each method predicts a site's clicks."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..model.logs.fields import printable
from .options import Config, Json, LogFormat
from .reading import Logs, Sessions, SiteFolder, logs_or_sessions, reading

if TYPE_CHECKING:
    from ..model.evaluation import Evaluation, Score


def evaluate(
    logs: Logs = None,
    sessions: Sessions = None,
    site: SiteFolder = None,
    stages: Annotated[
        bool, typer.Option("--stages", help="Also score each stage of the published method.")
    ] = False,
    log_format: LogFormat = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Learn from the first 70% of visits, and score each method on the clicks of the rest."""
    paths = logs_or_sessions(logs, sessions)

    from ..config.load import load_settings
    from ..model import evaluation
    from ..model.links import links_in_folder
    from ..model.pages import page_namer
    from ..model.visits.sources import read_session_views, read_views

    page_of = page_namer(load_settings(config, {}).cache.tracking_parameters)
    with reading(paths) as read:
        views = (
            read_session_views(sessions, read) if sessions else read_views(paths, log_format, read, page_of)
        )
    result = evaluation.evaluate(views, lambda _: links_in_folder(site, page_of) if site else (), stages)
    if as_json:
        scores = {"methods": _as_json(result.methods), "stages": _as_json(result.stages)}
        print(json.dumps(result._asdict() | scores | {"choices": result.choices._asdict()}))
    else:
        _show(result)


def _as_json(scores: dict[str, "Score"]) -> dict[str, dict[str, Any]]:
    shown: dict[str, dict[str, Any]] = {name: {} for name in scores}
    for name, score in scores.items():
        for measure, share in score._asdict().items():
            shown[name] |= {measure: share.value, f"{measure}_interval": [share.low, share.high]}
    return shown


def _show(result: "Evaluation") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    site = f" to {printable(result.host)}" if result.host else ""
    print(f"Learned from {result.training_visits:,} visits{site}; scored on {result.clicks:,} later clicks.")
    print("In percent, with 95% confidence intervals:")
    for heading, scores in (("method", result.methods), ("published stage", result.stages)):
        table = Table(heading, "top 1", "top 3", "coverage", box=box.SIMPLE_HEAD)
        for name, score in scores.items():
            table.add_row(
                name, *(f"{100 * mid:.1f} ({100 * low:.1f}-{100 * high:.1f})" for mid, low, high in score)
            )
        if scores:
            Console(highlight=False).print(table)
    chosen = ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in result.choices._asdict().items()
    )
    print(f"The published method chose {chosen}.")
    print(f"Pruning removed {result.pruned_states:,} of its {result.states:,} states.")
