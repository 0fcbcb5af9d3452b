"""Tells the other nodes what checks have shown here. One that misses it finds out for itself."""

import asyncio
from collections import deque

from ...core.engine import Engine
from ...core.evidence.evidence import Finding
from .messages import Findings
from .valkey import Valkey

_MOST_IN_BATCH = 1000


class FindingSync:
    def __init__(self, node: str, valkey: Valkey, engine: Engine) -> None:
        self._node, self._valkey, self._engine = node, valkey, engine
        self._untold: deque[Finding] = deque(maxlen=_MOST_IN_BATCH)
        self._news = asyncio.Event()

    def found(self, finding: Finding) -> None:
        self._untold.append(finding)
        self._news.set()

    async def tell(self) -> None:
        await self._news.wait()
        self._news.clear()
        told = Findings.model_construct(
            node=self._node, rules=self._engine.policy.sharing, findings=list(self._untold)
        )
        self._untold.clear()
        await self._valkey.tell("findings", told.written())

    def hear(self, data: bytes | None) -> None:
        told = Findings.read(data)
        if told and told.node != self._node and told.rules == self._engine.policy.sharing:
            for finding in told.findings:
                self._engine.note(finding)
