"""Tells the other nodes what checks have shown here. One that misses it finds out for itself."""

import asyncio
from collections import deque

from ...core.checks.site_checks import Unchanged
from ...core.engine import Engine
from ...core.evidence.evidence import Finding
from .messages import Findings
from .valkey import Valkey

_MOST_IN_BATCH = 1000


class FindingSync:
    def __init__(self, node: str, valkey: Valkey, engine: Engine) -> None:
        self._node, self._valkey, self._engine = node, valkey, engine
        self._untold: deque[Finding | Unchanged] = deque(maxlen=_MOST_IN_BATCH)
        self._news = asyncio.Event()

    def found(self, finding: Finding | Unchanged) -> None:
        self._untold.append(finding)
        self._news.set()

    async def tell(self) -> None:
        await self._news.wait()
        self._news.clear()
        told = Findings.model_construct(
            node=self._node,
            rules=self._engine.policy.sharing,
            findings=[each for each in self._untold if type(each) is Finding],
            unchanged=[
                _moved(each, self._valkey.clock_ahead) for each in self._untold if type(each) is Unchanged
            ],
        )
        self._untold.clear()
        await self._valkey.tell("findings", told.written())

    def hear(self, data: bytes | None) -> None:
        told = Findings.read(data)
        if told and told.node != self._node and told.rules == self._engine.policy.sharing:
            for finding in told.findings:
                self._engine.note(finding)
            for unchanged in told.unchanged:
                self._engine.keeping.note(_moved(unchanged, -self._valkey.clock_ahead))


def _moved(unchanged: Unchanged, seconds: float) -> Unchanged:
    return Unchanged(unchanged.host, unchanged.since + seconds, unchanged.until + seconds)
