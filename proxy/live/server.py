"""The running proxy: its parts, its periodic work, reloading and stopping."""

import asyncio
import logging
import socket
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from ...config.errors import UserError
from ...config.settings import Settings
from ...config.state import StateFolder
from ..core.cache.purge import Purge
from ..core.cache.purge_answers import confirmation
from ..core.checks.report import guess_figures
from ..core.checks.runner import Compare
from ..core.commands import Confirm
from ..core.engine import Engine
from ..core.fetch.fetch import Fetch
from ..core.fetch.steps import Announce, Answer, Log, Prepare
from ..core.http.log_line import escape
from .access_log import AccessLog
from .background.advice import Advice
from .background.cookie_record import CookieRecord
from .background.crawling import Crawling
from .background.findings_record import FindingsRecord
from .background.preparer import Preparer
from .background.time_share import TimeShare
from .background.trainer import Trainer
from .background.verifier import Verifier
from .clock import time
from .downstream.certificates import Certificates, load_certificate
from .downstream.connection import Connection
from .downstream.listener import Listener
from .downstream.ports import BACKLOG, Ports, address_of, doors, open_ports
from .tasks import Tasks
from .traffic import Traffic
from .upstream.exchange import Exchange, Surroundings
from .upstream.origin import Origin, origin_tls

if TYPE_CHECKING:
    from .fleet.node import Node

_TICK = 0.01
_SWEEP_SLICE = 20

_log = logging.getLogger(__name__)


class Server:
    def __init__(self, settings: Settings, ports: Ports | None = None, worker: int | None = None) -> None:
        """A supervisor opens the ports for each of its workers."""
        state = StateFolder(settings.state)
        state.create()
        self.started, self.tasks = time(), Tasks()
        verifier, log = Verifier(settings), AccessLog(state.logs, settings.log)
        self.engine = engine = Engine(settings, verifier.kind_of, has_tier=bool(settings.fleet.url))
        self._cookie_record = CookieRecord(state, engine)
        self._findings_record = FindingsRecord(state, engine)
        self.crawling = Crawling(engine, log, verifier)
        self.traffic = traffic = Traffic(log, self.crawling.count)
        self.listener = listener = Listener(engine, traffic, self.run_commands)
        self.origin = Origin(settings, listener.room, listener.transit)
        self._preparer = Preparer(engine, self.run_commands)
        self._advice = Advice(engine, traffic)
        self._certificates = Certificates(settings.tls) if settings.tls.listen else None
        self.ports = ports or open_ports(settings)[0]
        self.fleet = fleet = self._node(worker) if settings.fleet.url else None
        self.trainer = Trainer(
            engine,
            self._write_out,
            news=lambda: traffic.pages + (fleet.news_from_others() if fleet else 0),
            may_train=lambda: not fleet or fleet.trains,
        )
        around = Surroundings(engine, self.run_commands, self.crawling.notes.saw_robots, self._spreading)
        self._handlers: dict[type, Callable[[Any], object]] = {
            Fetch: lambda fetch: self.origin.submit(Exchange(fetch, self.origin, around)),
            Answer: lambda answer: answer.request.caller.answer(*answer),
            Prepare: self._preparer.add,
            Compare: lambda command: self.tasks.spawn(self._preparer.compare(command)),
            Log: lambda line: log.add([line[:3]], line.purpose),
            Confirm: lambda command: self.tasks.spawn(self._confirm(command, self._spreading())),
            Announce: lambda _: None,
            **(fleet.handlers if fleet else {}),
        }
        self._is_running_commands = False
        self._acceptors: list[asyncio.Server] = []
        self._warming_time = TimeShare()

    def _node(self, worker: int | None) -> "Node":
        from .fleet.node import Node

        name = str(address_of(self.ports.plain).port) + ("" if worker is None else f"/{worker}")
        return Node(
            name, self.engine, self.run_commands, self.traffic, self.cache_figures, self.crawling.recount_soon
        )

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def run_commands(self) -> None:
        if self._is_running_commands:
            return
        self._is_running_commands, commands = True, self.engine.commands
        while commands:
            command = commands.popleft()
            try:
                self._handlers[type(command)](command)
            except Exception:
                _log.exception("%s failed.", type(command).__name__)
        self._is_running_commands = False

    async def start(self) -> None:
        tasks = self.tasks
        if self.fleet:
            self.fleet.configure()
            await self.fleet.start(tasks)
        await self._listen(self.ports.plain, None)
        if self.ports.secure:
            await self._listen(self.ports.secure, self._certificates)
        tasks.spawn(self._preparer.run())
        tasks.spawn(self.trainer.run())
        tasks.every(_TICK, self._tick)
        tasks.every(0.5, self._check_times)
        tasks.every(0.025, self.traffic.log.flush)
        tasks.every(0.025, self._cookie_record.save)
        tasks.every(2, self._findings_record.save)
        tasks.every(1, self.trainer.load)
        tasks.every(0.5, self._advice.consider)
        self.crawling.start(tasks)
        tasks.every(10, self._preparer.save_links)
        tasks.every(3600, lambda: asyncio.to_thread(self.traffic.log.files.expire))

    async def _listen(self, port: socket.socket, certificates: Certificates | None) -> None:
        listener, secure = self.listener, certificates is not None
        tls: dict[str, Any] = {}
        if certificates:
            tls = {"ssl": certificates.listening, "ssl_handshake_timeout": listener.limits.head_timeout}
            # uvloop would cut a slow reader 30 s after the close. Our stall timeout covers a dead one.
            tls["ssl_shutdown_timeout"] = 3600
        loop = asyncio.get_running_loop()
        for door in [port] if secure else doors(port):
            self._acceptors.append(
                await loop.create_server(
                    lambda: Connection(listener, secure), sock=door, backlog=BACKLOG, **tls
                )
            )

    async def _tick(self) -> None:
        self.engine.warmer.origin_is_busy = self.origin.is_busy
        self._warming_time.run(lambda: self.engine.step_warming(time()))
        self.engine.step_keeping(time())
        self.engine.step_hints(time())
        self.run_commands()

    async def _check_times(self) -> None:
        self.origin.check_time(time())
        await self.listener.check_times()
        await self._sweep()

    async def _sweep(self, purge: Purge | None = None) -> None:
        """Frees what wide purges covered, a slice at a time."""
        while self.engine.store.is_sweeping(purge):
            self.engine.store.sweep(_SWEEP_SLICE)
            await asyncio.sleep(0)

    def _spreading(self) -> asyncio.Task[None] | None:
        self.run_commands()  # the fleet has yet to hear of the latest purges
        return self.fleet.spreading() if self.fleet else None

    async def _confirm(self, command: Confirm, spreading: asyncio.Task[None] | None) -> None:
        request, purge = command
        await self._sweep(purge)
        if spreading:
            await spreading
        request.caller.answer(request, confirmation(purge, self.engine.cut_off, time()))

    async def purge(self, purge: Purge) -> dict[str, Any]:
        self.engine.purge(purge, time(), announce=False)
        reporting = self.fleet and self.fleet.announce(purge)
        self.run_commands()
        await self._sweep(purge)
        result: dict[str, Any] = {"purged": purge.count, "soft": purge.soft}
        if reporting:
            result["fleet"] = await reporting
            result["purged"] += result["fleet"]["purged_elsewhere"]
        return result

    async def _write_out(self) -> None:
        await self.traffic.log.flush()
        await self._preparer.save_links()

    def reload(self, new: Settings) -> None:
        """Takes up all of `new`, or raises UserError and none of it."""
        check_reload(self.settings, new)
        sharing = self.engine.policy.sharing
        certificate = load_certificate(new.tls) if self._certificates else None
        self.crawling.configure(new)
        if self._certificates and certificate:
            self._certificates.current = certificate
        self.engine.configure(new)
        self.listener.configure()
        self.origin.configure(new)
        self.traffic.log.files.settings = new.log
        if sharing != self.engine.policy.sharing:
            self.engine.forget(time())
        if self.fleet:
            self.fleet.configure()
        self.engine.store.trim()

    async def stop(self) -> None:
        for acceptor in self._acceptors:
            acceptor.close()
        await self.listener.drain()
        await self.traffic.log.close()
        await self.crawling.stop()
        if self.fleet:
            await self.fleet.leave()
        await self.tasks.cancel()
        if self.fleet:
            await self.fleet.close()
        await self._preparer.save_links()
        await self._cookie_record.save()
        await self._findings_record.save()
        self.origin.close_idle()

    def cache_figures(self) -> dict[str, Any]:
        store = self.engine.store
        return {
            "enabled": self.settings.cache.enabled,
            **self.traffic.figures(),
            **self.origin.figures(),
            "origin_cookies": [escape(name) for name in sorted(self.engine.origin_cookies.names)[:100]],
            "entries": len(store),
            "bytes": store.bytes,
            "max_bytes": store.bound,
            "evictions": store.evictions,
            "connections": len(self.listener.connections),
        }

    async def figures(self) -> dict[str, Any]:
        fleet = {"fleet": await self.fleet.figures()} if self.fleet else {}
        return {
            "uptime": time() - self.started,
            "cache": self.cache_figures(),
            "origins": [{"url": self.settings.origin, "up": self.engine.origin_health.is_up}],
            "prefetch": self.engine.warmer.figures(),
            "hints": self.engine.hints.figures() if self.engine.hints else None,
            "keeping": self.engine.keeping.figures(),
            "guesses": {
                "check_fetches": self.engine.checks.fetches,
                "checks_running": len(self.engine.checks.running),
                "sites": guess_figures(self.engine.store.evidence, self.engine.policy.headers.cookies),
            },
            "model": self.trainer.figures(),
            "crawlers": await self.crawling.figures(),
            "advice": list(self._advice.given.values()),
            **fleet,
        }


_FIXED = "listen tls.listen admin.listen state fleet.url fleet.name fleet.workers fleet.timeout".split()


def check_reload(old: Settings, new: Settings) -> None:
    for name in _FIXED:
        if attrgetter(name)(old) != attrgetter(name)(new):
            raise UserError(f"{name} cannot change without a restart")
    origin_tls(new)
