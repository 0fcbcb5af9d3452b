"""A lookup's way through the fleet: take another node's record, wait for its fetch, or fetch for all."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from secrets import token_hex

from ...core.engine import Engine
from ...core.events import TierMiss, TierResult
from ...core.fetch.steps import Lookup, Share
from ...core.http.reasons import Reason
from ..clock import time
from ..tasks import Tasks
from .keys import name_of
from .leases import Leases
from .messages import Landing, RecordHead
from .tier import ValkeyTier
from .valkey import Alone, Valkey

_MOST_ASKING = 1024
_MOST_UNSENT_BYTES = 64 << 20
_MOST_LOOKS = 6
_MOST_WAITS = 2

_log = logging.getLogger(__name__)


class Lookups:
    def __init__(
        self,
        valkey: Valkey,
        engine: Engine,
        run_commands: Callable[[], None],
        tier: ValkeyTier,
        leases: Leases,
    ) -> None:
        self.counts = Counter(adopted=0, waited=0, shared=0)
        self._valkey, self._engine, self._run_commands = valkey, engine, run_commands
        self._tier, self._leases = tier, leases
        self._held: dict[Lookup, tuple[str, str]] = {}  # the lease of each, and its name as the holder
        self._asking = self._unsent_bytes = 0
        self._tasks = Tasks()

    def look_up(self, lookup: Lookup) -> None:
        if self._valkey.joined and self._asking < _MOST_ASKING:
            self._asking += 1
            self._tasks.spawn(self._conduct(lookup))
        else:
            self._engine.receive(TierMiss(lookup), time())

    async def _conduct(self, lookup: Lookup) -> None:
        unshareable = None
        try:
            async with asyncio.timeout(self._engine.settings.limits.origin_timeout / 2):
                unshareable = await self._ask(lookup)
        except (Alone, TimeoutError):
            pass
        except Exception:
            _log.exception("Asking the fleet failed. The origin is asked instead.")
        self._asking -= 1
        if lookup in self._engine.flights:
            self._engine.receive(TierMiss(lookup, unshareable), time())
        else:
            self.counts["adopted"] += 1
        self._run_commands()

    async def _ask(self, lookup: Lookup) -> Reason | None:
        """Ends when a record has answered, or it is this node's turn to ask the origin. Returns why the URL
        is unshareable, if another node has just found that."""
        engine, request, holder, waits = self._engine, lookup.request, token_hex(8), 0
        for _ in range(_MOST_LOOKS):
            listing = await self._tier.look(request)
            chosen = engine.tiers.choose(lookup, listing.records, time())
            if record := chosen and await self._tier.take(listing, chosen):
                engine.receive(TierResult(lookup, record), time())
            elif chosen and lookup.is_reload:
                continue  # it was replaced meanwhile, and a reload can withdraw only a copy that it has seen
            if lookup not in engine.flights or waits == _MOST_WAITS or lookup.is_reload:
                break
            lease = self._tier.lease_for(request, listing)
            with self._leases.watching(lease) as watch:
                answer = await self._leases.claim(lease, holder, name_of(request.key), listing.version)
                if answer == "taken":
                    self._held[lookup] = lease, holder
                    break
                if answer == "held":
                    waits += 1
                    self.counts["waited"] += 1
                    landing = await self._leases.wait(lease, watch)
                    if landing and not landing.storable:
                        return Reason.__members__.get(landing.unshareable or "")
        return None

    def share(self, share: Share) -> None:
        head = None
        if share.entry and self._valkey.joined and self._unsent_bytes < _MOST_UNSENT_BYTES:
            head = self._tier.head_of(share.entry.record())
            self._unsent_bytes += head.length
        self._tasks.spawn(self._hand_over(share, head, self._tier.rules))

    async def _hand_over(self, share: Share, head: RecordHead | None, rules: str) -> None:
        if head and share.entry:
            with suppress(Alone):
                await self._tier.put(head, share.entry, rules, self._engine.settings.fleet.max_size)
                self.counts["shared"] += 1
            self._unsent_bytes -= head.length
        if held := share.lookup and self._held.pop(share.lookup, None):
            storable, why = head is not None or share.may_retry, share.unshareable and share.unshareable.name
            with suppress(Alone):
                await self._leases.free(Landing(lease=held[0], storable=storable, unshareable=why), held[1])

    async def stop(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._valkey.timeout)
        await self._tasks.cancel()
