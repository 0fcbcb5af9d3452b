"""The whole process: the proxy, the admin listener beside it, and the signals that steer them."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import uvloop

from ...config.errors import UserError
from ...config.settings import Settings
from ..live.listening import address_of, allow_many_files, listen
from ..live.server import Server
from .app import start_admin

_log = logging.getLogger(__name__)


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[tuple[Server, str]]:
    """The started server and its admin listener's URL."""
    with listen(settings.admin.listen, "--admin") as listener:
        server = Server(settings)
        await server.start()
        admin = await start_admin(server, listener)
        try:
            yield server, f"http://{address_of(listener)}"
        finally:
            await server.stop()
            await admin.cleanup()


def run_service(load: Callable[[], Settings]) -> None:
    """Serves until SIGTERM or SIGINT. `load` reads the settings, now and on each SIGHUP."""
    settings = load()
    allow_many_files()
    # A thread that wants the interpreter hands it back after this long.
    sys.setswitchinterval(0.0005)
    uvloop.run(_serve(settings, load))


async def _serve(settings: Settings, load: Callable[[], Settings]) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    async with running(settings) as (server, admin_url):
        loop.add_signal_handler(signal.SIGHUP, _reload, server, load)
        gc.freeze()
        gc.set_threshold(10_000)
        _log.info(
            "Serving %s at %s, with figures at %s/stats",
            settings.origin,
            " and ".join(server.urls),
            admin_url,
        )
        await stop.wait()
        _log.info("Stopping.")


def _reload(server: Server, load: Callable[[], Settings]) -> None:
    try:
        server.reload(load())
    except UserError as error:
        _log.error("Reload refused, and the old settings stay: %s", error)
    else:
        _log.info("Reloaded.")
