"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")]
App = Annotated[
    str | None,
    typer.Option("--app", metavar="NAME", help="A preset: wordpress, django, mediawiki or static."),
]
State = Annotated[
    Path | None,
    typer.Option("--state", metavar="DIR", help="The folder of logs, model and counts [./forecache-state]."),
]
LogFormat = Annotated[
    str | None,
    typer.Option("--log-format", metavar="FORMAT", help="The server's own nginx or Apache format string."),
]
Keep = Annotated[
    float | None,
    typer.Option(
        "--keep", metavar="SECONDS", help="The longest that an unchanged page is kept [cache.keep]."
    ),
]
