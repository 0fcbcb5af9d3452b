"""Nodes acknowledge each other's purges, so that a write is answered only once no node has the old page."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from cachetools import LRUCache, TTLCache

from .membership import Membership
from .messages import Acknowledgement, Notice
from .valkey import Valkey

_LONGEST_WAIT = 2
_IN_MEMBERSHIP_AFTER = 2  # seconds, by which a heartbeat has shown a node that was heard from
_MOST_NODES = 1000
_ROLL = "roll"


@dataclass(eq=False)
class _Wait:
    heard: set[str] = field(default_factory=set)
    news: asyncio.Event = field(default_factory=asyncio.Event)


class Acknowledgements:
    """A node that keeps one write waiting too long is not waited for until it is heard from again."""

    def __init__(self, node: str, valkey: Valkey, membership: Membership) -> None:
        self.readers = {_ROLL: self._hear, _stream_of(node): self._hear}
        self._node, self._valkey, self._membership = node, valkey, membership
        self.counts = Counter(writes_waiting=0, writes_unconfirmed=0)
        self._waits: dict[str, set[_Wait]] = {}  # by notice
        self._lately_heard: TTLCache[str, None] = TTLCache(_MOST_NODES, _IN_MEMBERSHIP_AFTER)
        self._excused: LRUCache[str, None] = LRUCache(_MOST_NODES)
        self._untold: dict[str, list[str]] = defaultdict(list)  # notices, by stream
        self._work = asyncio.Event()

    async def wait(self, notice: str) -> None:
        """Until each node has applied one of this node's notices, or for as long as Valkey is given."""
        self._waits.setdefault(notice, set()).add(wait := _Wait())
        self.counts["writes_waiting"] += 1
        try:
            async with asyncio.timeout(min(self._valkey.timeout, _LONGEST_WAIT)):
                while self._valkey.joined and not self._expected() <= wait.heard:
                    await wait.news.wait()
                    wait.news.clear()
        except TimeoutError:
            self.counts["writes_unconfirmed"] += 1
            if self._node in wait.heard:  # or else it is Valkey that is slow
                self._excused.update(dict.fromkeys(self._expected() - wait.heard))
        finally:
            self.counts["writes_waiting"] -= 1
            self._waits[notice].remove(wait)
            if not self._waits[notice]:
                del self._waits[notice]

    def _expected(self) -> set[str]:
        return {self._node, *self._membership.others, *self._lately_heard} - self._excused.keys()

    def applied(self, notice: Notice) -> None:
        """This node has read the notice from the stream."""
        if notice.sender == self._node:
            self._note(self._node, [notice.id])
        elif notice.sender and self._valkey.joined:
            self._untold[_stream_of(notice.sender)].append(notice.id)
            self._work.set()

    def _hear(self, data: bytes | None) -> None:
        if not (said := Acknowledgement.read(data)) or said.node == self._node:
            return
        if said.leaves:
            self._excused[said.node] = None
            self._wake_all()
        else:
            self._excused.pop(said.node, None)
            self._lately_heard[said.node] = None
            self._note(said.node, said.notices)

    def _note(self, node: str, notices: list[str]) -> None:
        for wait in (wait for notice in notices for wait in self._waits.get(notice, ())):
            wait.heard.add(node)
            wait.news.set()

    def _wake_all(self) -> None:
        for wait in (wait for waits in self._waits.values() for wait in waits):
            wait.news.set()

    def standing_changed(self, joined: bool) -> None:
        self._wake_all()
        if joined:
            self._untold[_ROLL] = []
            self._work.set()

    async def tell(self) -> None:
        """Waits until there is something to tell: that this node has joined, or has applied notices."""
        await self._work.wait()
        self._work.clear()
        untold, self._untold = self._untold, defaultdict(list)
        for stream, notices in untold.items():
            await self._valkey.tell(stream, Acknowledgement(node=self._node, notices=notices).written())

    async def leave(self) -> None:
        await self._valkey.tell(_ROLL, Acknowledgement(node=self._node, leaves=True).written())


def _stream_of(node: str) -> str:
    return f"applied:{node}"
