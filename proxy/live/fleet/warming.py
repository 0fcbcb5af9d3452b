"""What the nodes' warmers share: each visitor's recent pages, and one budget."""

import asyncio

from ...core.warming.visitors import Moved
from ...core.warming.warmer import Warmer
from ..clock import time
from ..traffic import Traffic
from .membership import Membership
from .messages import Visits
from .valkey import Valkey

_MOST_IN_BATCH, _LONGEST_BATCH = 100, 32 * 1024
_LEAST_PAUSE, _PAUSE_A_REQUEST, _LONGEST_PAUSE = 0.005, 0.001, 0.4
_MOST_SAVED_A_NODE = 1000

_SETTLE = """
local balance = (tonumber(redis.call('HGET', meta, 'budget')) or tonumber(args[1])) + tonumber(args[2])
balance = tostring(math.min(balance, tonumber(args[3])))
redis.call('HSET', meta, 'budget', balance)
return balance
"""


class Warming:
    def __init__(
        self, node: str, valkey: Valkey, membership: Membership, warmer: Warmer, traffic: Traffic
    ) -> None:
        self.balance: float | None = None  # the whole fleet's
        self.visits_heard = 0
        self._node = node
        self._valkey = valkey
        self._membership = membership
        self._warmer = warmer
        self._traffic = traffic
        self._requests = 0
        self._settle = valkey.script(_SETTLE)
        self._allowance = warmer.budget.balance
        self._settled = 0.0
        self._untold: dict[str, tuple[tuple[str, ...], float]] = {}
        self._untold_length = 0
        self._news = asyncio.Event()

    def moved(self, command: Moved) -> None:
        visitor, pages, when = command
        if len(self._untold) < _MOST_IN_BATCH and self._untold_length < _LONGEST_BATCH:
            self._untold_length += sum(map(len, pages))
            self._untold[visitor] = pages, when
            self._news.set()

    async def tell(self) -> None:
        """A quiet node tells of each view at once. A busy one gathers them, to keep its time for hits."""
        await self._news.wait()
        self._news.clear()
        untold, self._untold, self._untold_length = self._untold, {}, 0
        ahead = self._valkey.clock_ahead
        visits = [(visitor, pages, when + ahead) for visitor, (pages, when) in untold.items()]
        await self._valkey.tell("visits", Visits.model_construct(node=self._node, visits=visits).written())
        before, self._requests = self._requests, sum(self._traffic.outcomes.values())
        await asyncio.sleep(min(_LONGEST_PAUSE, _LEAST_PAUSE + _PAUSE_A_REQUEST * (self._requests - before)))

    def hear(self, data: bytes | None) -> None:
        told = Visits.read(data)
        if told and told.node != self._node:
            self.visits_heard += len(told.visits)
            for visitor, pages, when in told.visits:
                self._warmer.visitors.replace(visitor, pages, min(time(), when - self._valkey.clock_ahead))

    async def settle(self) -> None:
        """Pays in what was earned and spent here, and takes an equal part of the fleet's balance."""
        budget, nodes = self._warmer.budget, max(1, len(self._membership.living))
        before, self._settled = self._settled, budget.earned - budget.spent
        self.balance = float(
            await self._settle(self._allowance, self._settled - before, _MOST_SAVED_A_NODE * nodes)
        )
        meanwhile = budget.earned - budget.spent - self._settled
        budget.allow(self.balance / nodes + meanwhile)
