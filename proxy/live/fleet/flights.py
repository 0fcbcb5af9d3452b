"""A flight's way through the fleet: take another node's response, wait for its fetch, or fetch for all."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from secrets import token_hex
from time import time

from ...core.entry import Entry
from ...core.flight import Flight, Kind
from ...core.purge import Purge
from ...core.reasons import Reason
from ..dispatcher import Dispatcher
from ..tasks import Tasks
from .leases import Leases
from .messages import Label, Landing
from .purges import Purges
from .shelf import Copy, Shelf, name_of
from .valkey import Alone, Valkey

_MOST_ASKING = 1024
_MOST_UNSENT_BYTES = 64 << 20
_MOST_LOOKS = 6
_MOST_WAITS = 2
_WANTS_NEWER = ("no-cache", "max-age", "min-fresh")

_log = logging.getLogger(__name__)


@dataclass
class _Passage:
    holder: str = field(default_factory=lambda: token_hex(8))
    lease: str | None = None  # the one that it holds
    statuses: set[int] = field(default_factory=set)  # of the shared copies of its URL


class Flights:
    def __init__(
        self, valkey: Valkey, dispatcher: Dispatcher, shelf: Shelf, leases: Leases, purges: Purges
    ) -> None:
        self.counts = Counter(adopted=0, waited=0, shared=0)
        self._valkey = valkey
        self._dispatcher = dispatcher
        self._engine = dispatcher.engine
        self._shelf = shelf
        self._leases = leases
        self._purges = purges
        self._passages: dict[Flight, _Passage] = {}
        self._asking = 0
        self._unsent_bytes = 0
        self._tasks = Tasks()

    def takes(self, flight: Flight) -> bool:
        """Whether the fleet sees to this flight. If not, it goes straight to the origin."""
        if flight.kind is not Kind.SHARED or not self._valkey.joined or self._asking >= _MOST_ASKING:
            return False
        self._asking += 1
        self._passages[flight] = _Passage()
        self._tasks.spawn(self._conduct(flight))
        return True

    async def _conduct(self, flight: Flight) -> None:
        entry = None
        try:
            async with asyncio.timeout(self._engine.settings.limits.origin_timeout / 2):
                entry = await self._ask(flight, self._passages[flight])
        except (Alone, TimeoutError):
            pass
        except Exception:
            _log.exception("Asking the fleet failed. The origin is asked instead.")
        self._asking -= 1
        flight.started = flight.answered = time()
        if entry is None:
            self._dispatcher.send(flight)
        else:
            self.counts["adopted"] += 1
            self._engine.landings.adopt(flight, entry, time())
        self._dispatcher.obey()

    async def _ask(self, flight: Flight, passage: _Passage) -> Entry | None:
        """Another node's response, or None when it is this node's turn to ask the origin."""
        request, waits = flight.request, 0
        for _ in range(_MOST_LOOKS):
            version, copies = await self._shelf.look(request)
            passage.statuses = {copy.entry.status for copy in copies}
            if entry := await self._best(flight, copies):
                return entry
            if waits == _MOST_WAITS or _is_reload(flight):
                break
            lease = self._shelf.lease_for(request, copies)
            with self._leases.watching(lease) as watch:
                answer = await self._leases.claim(lease, passage.holder, name_of(request.key), version)
                if answer == "taken":
                    passage.lease = lease
                    break
                if answer == "held":
                    waits += 1
                    self.counts["waited"] += 1
                    landing = await self._leases.wait(lease, watch)
                    if landing and not landing.storable:
                        self._release_waiters(flight, landing)
                        break
        return None

    async def _best(self, flight: Flight, copies: list[Copy]) -> Entry | None:
        """A fresh response that ends the flight. A stale one is stored, to revalidate or fall back on."""
        request, stale = flight.request, flight.stale
        # A page guessed for another address sets off the same check as an outsider that a local one would.
        is_unchecked = self._engine.memory.open_to_outsiders(request.subject, time()) is None
        any_address = is_unchecked and not (flight.outsider or flight.failures or stale)
        suitable = [copy for copy in copies if copy.entry.suits(request)]
        others = [copy for copy in copies if any_address and copy.entry.suits(request, any_address=True)]
        copy = next(iter(suitable or others), None)
        if copy is None:
            return None
        if stale and (_is_reload(flight) or copy.entry.expires < max(time(), stale.expires + 0.01)):
            return None
        entry = await self._shelf.take(copy, request)
        if entry is None or flight.purges:
            return None
        if not _is_reload(flight) and (time() < entry.expires or (not suitable and flight.leader)):
            return entry
        if suitable and not stale and self._engine.store.find(request) is None:
            self._engine.store.add(entry, request)
            flight.stale, flight.forward = entry, "stale"
        return None

    def _release_waiters(self, flight: Flight, landing: Landing) -> None:
        """Another node has found the URL unshareable, so those who wait here need not find it out again."""
        if reason := Reason.__members__.get(landing.unshareable or ""):
            engine = self._engine
            engine.memory.mark_unshareable(flight.request.subject, reason)
            engine.departures.close_to_newcomers(flight)
            waiters, flight.waiters = flight.waiters, []
            for waiter in waiters:
                engine.resume(waiter._replace(rounds=waiter.rounds + 2), time())

    def ended(self, flight: Flight, entry: Entry | None) -> None:
        """Any flight has ended, storing `entry` or nothing."""
        passage = self._passages.pop(flight, None)
        if flight.kind is Kind.PASS or flight.adopted:
            return
        if self._withdraws(flight, entry, passage.statuses if passage else set()):
            self._purges.announce(Purge.of_page(flight.request.profile.host, flight.request.line.page))
        unshareable = self._engine.memory.why_unshareable(flight.request.subject)
        label = None
        if entry and not unshareable and self._valkey.joined and self._unsent_bytes < _MOST_UNSENT_BYTES:
            # Labelled now: each purge up to this position has been held against the flight.
            label = self._shelf.label(entry, self._purges.journal.position)
            self._unsent_bytes += label.length
        landing = None
        if passage and passage.lease:
            may_retry = flight.response is None or flight.reason in (Reason.ORIGIN_ERROR, Reason.PURGED)
            landing = Landing(
                lease=passage.lease,
                storable=label is not None or may_retry,
                unshareable=unshareable.name if unshareable else None,
            )
        if label or landing:
            holder = passage.holder if passage else ""
            self._tasks.spawn(self._hand_over(label, entry, self._shelf.rules, landing, holder))

    def _withdraws(self, flight: Flight, entry: Entry | None, shared_statuses: set[int]) -> bool:
        """Whether a page that other nodes may hold is gone or private now."""
        response, stale = flight.response, flight.stale
        if response is None or flight.reason in (Reason.ORIGIN_ERROR, Reason.PURGED):
            return False
        if response.status in (404, 410) and shared_statuses - {response.status}:
            return True
        if flight.outsider and flight.reason is Reason.PRIVATE and shared_statuses:
            return True
        if stale is None or stale in self._engine.store:
            return False
        return entry is None or entry.status != stale.status

    async def _hand_over(
        self, label: Label | None, entry: Entry | None, rules: str, landing: Landing | None, holder: str
    ) -> None:
        if label and entry:
            with suppress(Alone):
                await self._shelf.put(label, entry, rules)
                self.counts["shared"] += 1
            self._unsent_bytes -= label.length
        if landing:
            with suppress(Alone):
                await self._leases.free(landing, holder)

    async def stop(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._valkey.timeout)
        for task in self._tasks:
            task.cancel()


def _is_reload(flight: Flight) -> bool:
    """Its visitor may want something newer than the fleet has, so the origin is asked."""
    return any(wish in flight.request.profile.directives for wish in _WANTS_NEWER)
