"""The whole process: the proxy, the admin listener beside it, and the signals that steer them."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import uvloop

from ...config.errors import UserError
from ...config.settings import Settings
from ..admin.app import start_admin
from ..core.request.forwarding import NOT_KNOWN_TO_READ
from ..live.downstream.ports import address_of, allow_many_files, listen
from ..live.server import Server
from .heap import tune_memory
from .workers import Seat, Supervisor

_log = logging.getLogger(__name__)


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[tuple[Server, str]]:
    """The started server and its admin listener's URL."""
    with listen(settings.admin.listen, "--admin") as listener:
        server = Server(settings)
        await server.start()
        admin = await start_admin(server, listener)
        try:
            yield server, _url_of(listener)
        finally:
            await server.stop()
            await admin.cleanup()


def run_service(load: Callable[[], Settings]) -> None:
    """Serves until SIGTERM or SIGINT. `load` reads the settings, now and on each SIGHUP."""
    # A SIGHUP that comes once the settings have been read waits for its handler, so that it is not lost.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    settings = load()
    allow_many_files()
    # A thread that wants the interpreter hands it back after this long.
    sys.setswitchinterval(0.0002)
    if settings.fleet.workers == 1:
        uvloop.run(_serve(settings, load))
        return
    supervisor = Supervisor(settings, load, lambda *given: uvloop.run(_work(load, *given)))
    first = supervisor.seats[0]
    assert first.admin
    supervisor.run(partial(_say_serving, settings, first.ports.urls, _url_of(first.admin)))


async def _serve(settings: Settings, load: Callable[[], Settings]) -> None:
    stop = _stop_signal()
    async with running(settings) as (server, admin_url):
        _settle_in(server, load)
        _say_serving(settings, server.ports.urls, admin_url)
        await stop.wait()
        _log.info("Stopping.")


async def _work(
    load: Callable[[], Settings], settings: Settings, seat: Seat, ready: Callable[[], None]
) -> None:
    stop, supervisor = _stop_signal(), os.getppid()

    async def stop_if_orphaned() -> None:
        if os.getppid() != supervisor:
            stop.set()

    server = Server(settings, seat.ports, seat.number)
    await server.start()
    server.tasks.every(0.5, stop_if_orphaned)
    admin = seat.admin and await start_admin(server, seat.admin)
    _settle_in(server, load)
    ready()
    await stop.wait()
    await server.stop()
    if admin:
        await admin.cleanup()


def _stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def _settle_in(server: Server, load: Callable[[], Settings]) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, _reload, server, load)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    tune_memory(server.tasks)


def _url_of(listener: socket.socket) -> str:
    return f"http://{address_of(listener)}"


def _say_serving(settings: Settings, urls: list[str], admin_url: str) -> None:
    _log.info("Serving %s at %s, with figures at %s/stats", settings.origin, " and ".join(urls), admin_url)
    if not settings.origin_reads_forwarded_for:
        _log.warning(NOT_KNOWN_TO_READ)


def _reload(server: Server, load: Callable[[], Settings]) -> None:
    try:
        server.reload(load())
    except UserError as error:
        _log.error("Reload refused, and the old settings stay: %s", error)
    else:
        _log.info("Reloaded.")
