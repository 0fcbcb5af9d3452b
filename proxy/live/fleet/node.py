"""This process as a member of the fleet: the parts, and how they are tied to the server."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from secrets import token_hex
from time import monotonic, time
from typing import TYPE_CHECKING, Any

from ....config.errors import UserError
from ...core.purge import Purge
from .cookies import CookieSync
from .flights import Flights
from .follower import Follower
from .hinting import Hinting
from .keeper import Keeper
from .leases import RENEW_EVERY, Leases
from .messages import Presence
from .outbox import Outbox
from .purges import Purges
from .roster import Roster, summable
from .shelf import Shelf, digest
from .valkey import Alone, Valkey
from .warming import Warming

if TYPE_CHECKING:
    from ..server import Server

_ROUND = 0.5
_COOKIES_EVERY = 0.01
_RECOUNT_EVERY = 120


class Node:
    def __init__(self, server: "Server", port: int, worker: int | None) -> None:
        self.name = f"{socket.gethostname()}:{port}" + ("" if worker is None else f"/{worker}")
        self._id, self._server, engine = token_hex(8), server, server.engine
        self._began = monotonic()
        self._valkey = valkey = Valkey(server.settings.fleet, self._standing_changed)
        self._roster = Roster(self._id, valkey)
        try:
            server.state.fleet.mkdir(mode=0o700, exist_ok=True)
            self._purges = Purges(self._id, valkey, engine, Outbox(server.state.fleet))
            self._keeper = Keeper(self._id, valkey, self._roster, server)
        except OSError as error:
            raise UserError(f"{server.state.fleet}: {error.strerror}. Choose another --state.") from None
        self._shelf = Shelf(valkey, engine, self._purges.spares)
        self._leases = Leases(valkey)
        self._flights = Flights(valkey, server.dispatcher, self._shelf, self._leases, self._purges)
        self._warming = Warming(self._id, valkey, self._roster, engine.warmer, server.traffic)
        self._hinting = Hinting(self._id, valkey, server.dispatcher, self._shelf, self._leases)
        self._cookies = CookieSync(valkey, engine)
        self._follower = Follower(valkey, self._purges, server.dispatcher.obey)
        self._follower.listen("landings", self._leases.landed)
        self._follower.listen("visits", self._warming.hear)
        self._follower.listen("hints", self._hinting.hear)
        self._follower.listen("cookies", self._cookies.hear)

    async def start(self) -> None:
        """Tries once to join before it returns, so that the first visitors are not served alone."""
        server = self._server
        server.dispatcher.divert = self._flights.takes
        server.dispatcher.on_announce = self._purges.announce
        server.engine.landings.on_end = self._flights.ended
        server.trainer.may_train = lambda: self._keeper.trains
        server.trainer.news = lambda: server.traffic.pages + self._news_from_others()
        self._purges.take_over_abandoned()
        with suppress(Alone):
            await self._follower.join()
            await self._cookies.exchange()
            await self._beat()
        self._every(0, self._follower.follow)
        self._every(0, self._purges.send)
        self._every(0, self._warming.tell)
        self._every(0, self._hinting.tell)
        self._every(_COOKIES_EVERY, self._cookies.exchange)
        self._every(RENEW_EVERY, self._leases.renew)
        self._every(_ROUND, self._keep_standing)
        self._every(_ROUND, self._keeper.keep)
        self._every(0, self._count_others_crawlers)

    def _every(self, seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        async def unless_alone() -> None:
            with suppress(Alone):
                await work()

        self._server.every(seconds, unless_alone)

    def configure(self, rules: object) -> None:
        """At the start and on each reload. Nodes share pages only if their `rules` are equal."""
        self._shelf.rules = digest(rules)
        self._hinting.attach()

    def _standing_changed(self, joined: bool) -> None:
        self._server.engine.cut_off = not joined
        if not joined:
            self._leases.wake_all()
            self._cookies.cut_off()

    async def _keep_standing(self) -> None:
        self._purges.take_over_abandoned()
        await self._keeper.hold_lease()
        await self._beat()
        await self._warming.settle()

    async def _beat(self) -> None:
        server, now = self._server, time() + self._valkey.clock_ahead
        presence = Presence(
            name=self.name,
            started=now - (monotonic() - self._began),
            time=now,
            rules=self._shelf.rules,
            trains=self._keeper.trains,
            pages=server.traffic.pages,
            cache=summable("cache", server.cache_figures()),
            prefetch=summable("prefetch", server.engine.warmer.figures()),
        )
        await self._roster.beat(presence)

    def _news_from_others(self) -> int:
        elsewhere = sum(self._roster.living[id].pages for id in self._roster.others)
        return elsewhere + self._keeper.mirror.received

    async def _count_others_crawlers(self) -> None:
        before = self._news_from_others()
        await asyncio.sleep(min(_RECOUNT_EVERY, self._server.settings.training.interval))
        if self._keeper.keeps and self._news_from_others() != before:
            self._server.crawling.recount_soon()

    def announce(self, purge: Purge) -> Awaitable[dict[str, Any]]:
        """Call it as the purge is applied here. What it returns tells how far the purge got."""
        return self._report(self._purges.announce(purge, wants_receipts=True).id)

    async def _report(self, notice: str) -> dict[str, Any]:
        with suppress(Alone):
            await self._beat()  # a node may have joined since the last
        delivered, counts = await self._purges.receipts(notice, set(self._roster.others))
        members = self._roster.living | self._roster.silent
        others = {id: each.name for id, each in members.items() if id != self._id}
        return {
            "delivered": delivered,
            "purged_elsewhere": sum(counts.values()),
            "confirmed": sorted([self.name, *(name for id, name in others.items() if id in counts)]),
            "unconfirmed": sorted(name for id, name in others.items() if id not in counts),
            "fault": None if delivered else self._valkey.fault or "it is slow",
        }

    async def leave(self) -> None:
        """Call it once no more requests will come, while the periodic work still runs."""
        await self._flights.stop()
        await self._purges.drain()

    async def close(self) -> None:
        """Call it once the periodic work has ended."""
        with suppress(Alone):
            await self._keeper.resign()
            await self._roster.leave()
        self._purges.outbox.close()
        await self._valkey.client.aclose()

    async def figures(self) -> dict[str, Any]:
        with suppress(Alone):
            await self._beat()
        valkey, roster = self._valkey, self._roster
        return {
            "node": self.name,
            "connected": valkey.joined,
            "fault": valkey.fault or self._keeper.fault,
            "outages": valkey.outages,
            "trains": self._keeper.trains,
            "nodes_with_other_rules": sum(each.rules != self._shelf.rules for each in roster.living.values()),
            **self._flights.counts,
            "refused": self._shelf.refused,
            "purges_received": self._purges.received,
            "purges_undelivered": len(self._purges.outbox),
            "store_drops": self._purges.drops,
            "visits_heard": self._warming.visits_heard,
            "log_bytes_behind": self._keeper.mirror.behind,
            "warming_balance": self._warming.balance,
            **roster.figures(),
        }
