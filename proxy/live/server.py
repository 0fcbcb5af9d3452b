"""The running proxy: its parts, its periodic work, reloading and stopping."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Coroutine
from operator import attrgetter
from time import time
from typing import TYPE_CHECKING, Any

from ...config.errors import UserError
from ...config.settings import Settings
from ...config.state import StateFolder
from ..core.engine import Engine
from ..core.logline import escape
from ..core.purge import Purge
from .accesslog import AccessLog
from .advice import Advice
from .certificates import Certificates, load_certificate
from .connection import Connection
from .cookie_record import CookieRecord
from .crawling import Crawling
from .dispatcher import Dispatcher
from .front import Front
from .listening import BACKLOG, Ports, address_of, doors, open_ports
from .origin import origin_tls
from .time_share import TimeShare
from .traffic import Traffic
from .trainer import Trainer

if TYPE_CHECKING:
    from .fleet.node import Node

_TICK = 0.01

_log = logging.getLogger(__name__)


class Server:
    def __init__(self, settings: Settings) -> None:
        self.state = StateFolder(settings.state)
        self.state.create()
        self.started = time()
        self.engine = Engine(settings)
        self._cookie_record = CookieRecord(self.state, self.engine)
        self.traffic = Traffic(AccessLog(self.state.logs, settings.log))
        self.dispatcher = Dispatcher(self.engine, self.traffic)
        self.front = Front(self.engine, self.traffic, self.dispatcher.obey)
        self.trainer = Trainer(self.engine, self.traffic, self._write_out)
        self.advice = Advice(self.front)
        self.crawling = Crawling(self)
        self.fleet: Node | None = None
        self.urls: list[str] = []
        self._certificates = Certificates(settings.tls) if settings.tls.listen else None
        self._listeners: list[asyncio.Server] = []
        self._warming_time = TimeShare()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    async def start(self, ports: Ports | None = None, worker: int | None = None) -> None:
        """A supervisor opens the ports for each of its workers."""
        ports = ports or open_ports(self.settings)[0]
        self.urls = ports.urls
        if self.settings.fleet.url:
            from .fleet.node import Node

            self.fleet = Node(self, address_of(ports.plain).port, worker)
            self.fleet.configure(_sharing(self.settings))
            await self.fleet.start()
        await self._listen(ports.plain, None)
        if ports.secure:
            await self._listen(ports.secure, self._certificates)
        self.spawn(self.dispatcher.preparer.run())
        self.spawn(self.trainer.run())
        self.every(_TICK, self._tick)
        self.every(0.5, self._check_times)
        self.every(0.025, self.traffic.log.flush)
        self.every(0.025, self._cookie_record.save)
        self.every(1, self.trainer.load)
        self.every(0.5, self.advice.consider)
        self.crawling.start()
        self.every(10, self.dispatcher.preparer.save_links)
        self.every(3600, lambda: asyncio.to_thread(self.traffic.log.files.expire, time()))

    async def _listen(self, listener: socket.socket, certificates: Certificates | None) -> None:
        front, secure = self.front, certificates is not None
        tls: dict[str, Any] = {}
        if certificates:
            tls = {"ssl": certificates.listening, "ssl_handshake_timeout": front.limits.head_timeout}
            # uvloop would cut a slow reader 30 s after the close. Our stall timeout covers a dead one.
            tls["ssl_shutdown_timeout"] = 3600
        loop = asyncio.get_running_loop()
        for door in [listener] if secure else doors(listener):
            self._listeners.append(
                await loop.create_server(lambda: Connection(front, secure), sock=door, backlog=BACKLOG, **tls)
            )

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work` until the server stops."""
        self._tasks.append(asyncio.create_task(work))

    def every(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Runs `work` now and after each pause. Its faults are logged, and never reach a visitor."""

        async def repeat() -> None:
            while True:
                try:
                    await work()
                except Exception:
                    _log.exception("Background work failed. Serving goes on.")
                    await asyncio.sleep(1)
                await asyncio.sleep(seconds)

        self.spawn(repeat())

    async def _tick(self) -> None:
        engine = self.engine
        engine.warmer.origin_is_busy = self.dispatcher.origin.is_busy
        self._warming_time.run(lambda: engine.warmer.step(time()))
        if engine.hints is not None:
            engine.hints.step(time())
        self.dispatcher.obey()

    async def _check_times(self) -> None:
        self.dispatcher.origin.check_time(time())
        for position, connection in enumerate(list(self.front.connections), 1):
            if connection in self.front.connections:
                connection.check_time(time())
            if not position % 500:
                await asyncio.sleep(0)
        await self.dispatcher.sweep()

    async def purge(self, purge: Purge) -> dict[str, Any]:
        self.engine.purge(purge, time(), announce=False)
        reporting = self.fleet and self.fleet.announce(purge)
        self.dispatcher.obey()
        await self.dispatcher.sweep(purge)
        result: dict[str, Any] = {"purged": purge.count, "soft": purge.soft}
        if reporting:
            result["fleet"] = await reporting
            result["purged"] += result["fleet"]["purged_elsewhere"]
        return result

    async def _write_out(self) -> None:
        await self.traffic.log.flush()
        await self.dispatcher.preparer.save_links()

    def reload(self, new: Settings) -> None:
        """Takes up all of `new`, or raises UserError and none of it."""
        old = self.settings
        check_reload(old, new)
        certificate = load_certificate(new.tls) if self._certificates else None
        self.crawling.configure(new)
        if self._certificates and certificate:
            self._certificates.current = certificate
        if self.engine.hints and not (new.hints.enabled and new.cache.enabled):
            self.engine.hints.dismiss(time())
        self.engine.configure(new)
        self.front.configure()
        self.dispatcher.origin.configure(new)
        self.traffic.log.files.settings = new.log
        if _sharing(old) != _sharing(new):
            # What was stored under the old rules may be private under the new.
            self.engine.purge(Purge("all"), time(), announce=False)
        if self.fleet:
            self.fleet.configure(_sharing(new))
        self.engine.store.trim()

    async def stop(self) -> None:
        """Lets the requests under way finish, for up to `limits.stop_timeout`."""
        self.front.stopping = True
        for listener in self._listeners:
            listener.close()
        until = time() + self.settings.limits.stop_timeout
        while self.front.connections and time() < until:
            for connection in list(self.front.connections):
                connection.close_if_at_rest(time())
            await asyncio.sleep(0.02)
        for connection in list(self.front.connections):
            connection.abort()
        await asyncio.sleep(0.01)
        await self.traffic.log.close()
        await self.crawling.stop()
        if self.fleet:
            await self.fleet.leave()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.fleet:
            await self.fleet.close()
        await self.dispatcher.preparer.save_links()
        await self._cookie_record.save()
        self.dispatcher.origin.close_idle()

    def cache_figures(self) -> dict[str, Any]:
        store = self.engine.store
        return {
            "enabled": self.settings.cache.enabled,
            **self.traffic.figures(),
            **self.dispatcher.origin.figures(),
            "origin_cookies": [escape(name) for name in sorted(self.engine.origin_cookies.names)[:100]],
            "entries": len(store),
            "bytes": store.bytes,
            "max_bytes": store.bound,
            "evictions": store.evictions,
            "connections": len(self.front.connections),
        }

    async def figures(self) -> dict[str, Any]:
        fleet = {"fleet": await self.fleet.figures()} if self.fleet else {}
        return {
            "uptime": time() - self.started,
            "cache": self.cache_figures(),
            "prefetch": self.engine.warmer.figures(),
            "hints": self.engine.hints.figures() if self.engine.hints else None,
            "model": self.trainer.figures(),
            "crawlers": await self.crawling.figures(),
            "advice": list(self.advice.given.values()),
            **fleet,
        }


_FIXED = "listen tls.listen admin.listen state fleet.url fleet.name fleet.workers fleet.timeout".split()


def check_reload(old: Settings, new: Settings) -> None:
    for name in _FIXED:
        if attrgetter(name)(old) != attrgetter(name)(new):
            raise UserError(f"{name} cannot change without a restart")
    origin_tls(new)


def _sharing(settings: Settings) -> tuple[object, ...]:
    cache = settings.cache.model_dump(exclude={"max_size", "max_object", "purge_from"})
    return settings.origin, settings.trusted_proxies, cache
