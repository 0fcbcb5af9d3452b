"""forecache serve: run the proxy."""

import logging
import os
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from ..config.errors import UserError
from .options import App, Config, Keep, State

if TYPE_CHECKING:
    from ..config.settings import Settings

_log = logging.getLogger(__name__)


def serve(
    origin: Annotated[
        str | None, typer.Option(metavar="URL", help="The server to stand in front of.")
    ] = None,
    app: App = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="For visitors [127.0.0.1:8080].")
    ] = None,
    admin: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="For /stats [127.0.0.1:8081].")
    ] = None,
    state: State = None,
    page_ttl: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="A lifetime for HTML that states none.")
    ] = None,
    keep: Keep = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Processes on the one port [1]. Needs fleet.url.")
    ] = None,
    config: Config = None,
) -> None:
    """Run the proxy in front of a site."""
    # Until the server can reload, so that a reload just after a start does not end it.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)

    from ..config.load import load_settings
    from ..config.presets import overrides
    from ..proxy.process.service import run_service

    flags = {
        "origin": origin,
        "app": app,
        "listen": listen,
        "admin.listen": admin,
        "state": state,
        "cache.page_ttl": page_ttl,
        "cache.keep": keep,
        "fleet.workers": workers,
    }

    first_process = os.getpid()

    def load() -> "Settings":
        settings = load_settings(config, flags)
        if settings.origin is None:
            raise UserError(
                "No origin is set. Give one with --origin, such as --origin http://127.0.0.1:8000"
            )
        if settings.origin in (f"http://{settings.listen}", f"http://localhost:{settings.listen.port}"):
            raise UserError(
                f"The origin {settings.origin} is forecache's own address. Change --origin or --listen."
            )
        if settings.fleet.workers > 1 and not settings.fleet.url:
            raise UserError(
                "--workers needs fleet.url, since the processes share their cache through Valkey or Redis."
                " Set it, such as FORECACHE_FLEET__URL=redis://127.0.0.1:6379"
            )
        # Each worker reads the settings again on a reload, and would say the same.
        if os.getpid() == first_process:
            for override in overrides(settings):
                _log.warning("%s", override)
        return settings

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    run_service(load)
