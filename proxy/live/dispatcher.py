"""Carries out the engine's commands."""

import asyncio
import logging
from collections.abc import Callable
from time import time

from ...model.logs.record import Purpose
from ..core.commands import Announce, Answer, Confirm, Fetch, LogView, Prepare
from ..core.engine import Engine
from ..core.flight import Flight
from ..core.purge import Purge
from ..core.purge_answers import confirmation
from ..core.reasons import Outcome
from ..core.reply import Reply
from ..core.request import Request
from ..core.response import Response
from .exchange import Exchange
from .origin import Origin
from .preparer import Preparer
from .tasks import Tasks
from .traffic import Traffic

_LEAST_COLLECTING = 64 << 20
_SWEEP_SLICE = 20

_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, engine: Engine, traffic: Traffic) -> None:
        self.engine = engine
        self.origin = Origin(engine.settings)
        self.preparer = Preparer(engine, self.obey)
        self.collecting = 0  # bytes of bodies on their way into the store
        self.on_robots: Callable[[str, Response, bytes], None] = lambda host, response, content: None
        # A fleet passes purges on, and takes flights that it ends itself or brings back to `send`.
        self.on_announce: Callable[[Purge], object] = lambda purge: None
        self.divert: Callable[[Flight], bool] = lambda flight: False
        self._traffic = traffic
        self._confirming = Tasks()
        self._obeying = False

    @property
    def collects_too_much(self) -> bool:
        most = max(_LEAST_COLLECTING, 2 * self.engine.settings.cache.max_object)
        return self.collecting + self._traffic.owed > most

    def obey(self) -> None:
        if self._obeying:
            return
        self._obeying, commands = True, self.engine.commands
        while commands:
            command = commands.popleft()
            try:
                if type(command) is Fetch:
                    self.fetch(command.flight)
                elif type(command) is Answer:
                    command.request.caller.answer(command.request, command.reply)
                elif type(command) is Prepare:
                    self.preparer.add(command.entry, command.urgent)
                elif type(command) is LogView:
                    self._traffic.log.add([(command.request, command.reply, None)], Purpose.HINTED)
                elif type(command) is Announce:
                    self.on_announce(command.purge)
                elif type(command) is Confirm:
                    self._confirming.spawn(self._confirm(command.request, command.purge))
            except Exception:
                _log.exception("%s failed.", type(command).__name__)
        self._obeying = False

    async def sweep(self, purge: Purge | None = None) -> None:
        """Frees what wide purges covered, a slice at a time."""
        while self.engine.store.is_sweeping(purge):
            self.engine.store.sweep(_SWEEP_SLICE)
            await asyncio.sleep(0)

    async def _confirm(self, request: Request, purge: Purge) -> None:
        await self.sweep(purge)
        request.caller.answer(request, confirmation(purge, self.engine.cut_off, time()))

    def fetch(self, flight: Flight) -> None:
        if not self.divert(flight):
            self.send(flight)

    def send(self, flight: Flight) -> None:
        self.origin.submit(Exchange(flight, self))

    def responded(self, flight: Flight, response: Response) -> None:
        """The log shows what the warmer asked for, though no visitor did."""
        if flight.warming:
            outcome = Outcome.REVALIDATED if response.status == 304 else Outcome.MISS
            reply = Reply(
                response.status, b"", None, outcome, flight.reason, flight.origin_time, response.media_type
            )
            self._traffic.log.add([(flight.request, reply, response.length or 0)], Purpose.WARM)

    def finished(self, flight: Flight, content: bytes) -> None:
        self.engine.landings.finished(flight, content, time())
