"""forecache predict: the likely next pages of a visit, and why."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..config.errors import UserError
from ..model.logs.fields import host_of, printable, target_of
from ..model.pages import PageOf, page_namer
from .options import Config, Json, State

if TYPE_CHECKING:
    from ..model.site import Site
    from ..model.trained import Model


def predict(
    pages: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PAGE]...", help="A visit so far; with none, one visit a line from standard input."
        ),
    ] = None,
    state: State = None,
    top: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="K", help="How many pages to name.")] = 5,
    method: Annotated[
        Literal["default", "published"], typer.Option(help="Which predictor to ask.")
    ] = "default",
    host: Annotated[str | None, typer.Option(metavar="NAME", help="Which site, if not the busiest.")] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Show where a visitor will probably go next."""
    from ..config.load import load_settings
    from ..config.state import StateFolder
    from ..model.trained import Model

    settings = load_settings(config, {"state": state})
    page_of = page_namer(settings.cache.tracking_parameters)
    site = _site(Model.load(StateFolder(settings.state).model), host)
    for words in [pages] if pages else _histories():
        history = [_page(site, word, page_of) for word in words]
        found = site.explain(history, top, method)
        if as_json:
            print(json.dumps({"pages": [each._asdict() for each in found]}), flush=True)
            continue
        unknown = history and not site.knows(history[-1])
        print(printable(" > ".join(history)) + (" (a page that the model has not seen)" if unknown else ""))
        for page, probability, why in found:
            print(printable(f"{probability:7.1%}  {page}  ({why})"))
        if not found:
            print("  no prediction")


def _histories() -> Iterator[list[str]]:
    for line in sys.stdin.buffer:
        yield line.decode("utf-8-sig", errors="replace").split()


def _site(model: "Model", host: str | None) -> "Site":
    site = model.site(host_of(host)) if host else next(iter(model.sites.values()), None)
    if site is None:
        raise UserError(
            printable(f"The model knows nothing of {host}. Its hosts are: {', '.join(model.sites)}.")
        )
    return site


def _page(site: "Site", word: str, page_of: PageOf) -> str:
    """A pasted URL names its page too."""
    return word if site.knows(word) else page_of(target_of(word).partition("#")[0]) or word
