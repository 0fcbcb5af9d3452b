"""Browser hints when a page, its rules and its prefetches may each be asked of another node."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ...core.cache.record import Record
from ...core.engine import Engine
from ...core.events import Borrowed
from ...core.hints.desk import LONGEST_WAIT, Borrow
from ...core.hints.memory import HintNews
from ...core.request.request import Request
from ..clock import time
from ..tasks import Tasks
from .leases import Leases
from .messages import HintEvents
from .tier import ValkeyTier
from .valkey import Alone, Valkey

_MOST_BORROWING = 256
_LOOK_EVERY = 0.05
_MOST_IN_BATCH = 1000
_BETWEEN_BATCHES = 0.02


class Hinting:
    def __init__(
        self,
        node: str,
        valkey: Valkey,
        engine: Engine,
        run_commands: Callable[[], None],
        tier: ValkeyTier,
        leases: Leases,
    ) -> None:
        self._node, self._valkey, self._engine, self._run_commands = node, valkey, engine, run_commands
        self._tier, self._leases = tier, leases
        self._borrowing = Tasks()
        self._untold: list[HintNews] = []
        self._news = asyncio.Event()

    def borrow(self, command: Borrow) -> None:
        if self._valkey.joined and len(self._borrowing) < _MOST_BORROWING:
            self._borrowing.spawn(self._borrow(command.request))
        else:
            self._engine.receive(Borrowed(command.request, None), time())

    async def _borrow(self, request: Request) -> None:
        rules, record = self._tier.rules, None
        try:
            with suppress(Alone, TimeoutError):
                async with asyncio.timeout(LONGEST_WAIT):
                    record = await self._await_record(request)
        finally:
            self._engine.receive(Borrowed(request, record if rules == self._tier.rules else None), time())
            self._run_commands()

    async def _await_record(self, request: Request) -> Record | None:
        """Waits for a fetch that is under way on any node, but starts none."""
        was_held = True
        while True:
            listing = await self._tier.look(request)
            if chosen := self._engine.tiers.choose_fresh(request, listing.records, time()):
                return await self._tier.take(listing, chosen)
            if not was_held:
                return None
            # A lease is freed after its page is shared, so one more look follows its end.
            if was_held := await self._leases.is_held(self._tier.lease_for(request, listing)):
                await asyncio.sleep(_LOOK_EVERY)

    def happened(self, news: HintNews) -> None:
        if len(self._untold) < _MOST_IN_BATCH:
            self._untold.append(news)
            self._news.set()

    async def tell(self) -> None:
        await self._news.wait()
        self._news.clear()
        untold, self._untold = self._untold, []
        await self._valkey.tell("hints", HintEvents.model_construct(node=self._node, events=untold).written())
        await asyncio.sleep(_BETWEEN_BATCHES)

    def hear(self, data: bytes | None) -> None:
        told, hints = HintEvents.read(data), self._engine.hints
        if hints and told and told.node != self._node:
            for event, token in told.events:
                hints.memory.note(event, token, time())
