"""Who is in the fleet, and their figures."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..clock import time
from .messages import Presence
from .valkey import Valkey

_SILENT_AFTER = 5
_FORGOTTEN_AFTER = 600
_SUMMED = {
    "cache": "requests hits misses passes origin_fetches origin_seconds entries bytes connections".split(),
    "prefetch": "warmed used wasted waits_saved plain_fetches predictions shed".split(),
}


def summable(part: str, figures: Mapping[str, Any]) -> dict[str, int | float]:
    return {name: figures[name] for name in _SUMMED[part] if name in figures}


class Membership:
    def __init__(self, node: str, valkey: Valkey) -> None:
        self.living: dict[str, Presence] = {}  # by id, this node too
        self.silent: dict[str, Presence] = {}  # killed or cut off lately
        self._node = node
        self._valkey = valkey
        self._key = f"{valkey.prefix}nodes"

    async def beat(self, presence: Presence) -> None:
        async with self._valkey.calling() as client:
            pipeline = client.pipeline(transaction=False).hset(self._key, self._node, presence.written())
            *_, found = await pipeline.expire(self._key, _FORGOTTEN_AFTER).hgetall(self._key).execute()
            if gone := self._sort(found):
                await client.hdel(self._key, *gone)

    def _sort(self, found: dict[bytes, bytes]) -> list[bytes]:
        """Returns the ids that are to be forgotten."""
        now = time() + self._valkey.clock_ahead
        read = [(presence, id) for id, data in found.items() if (presence := Presence.read(data))]
        # Two machines can share a name, so a process replaces only one that fell silent before it began.
        starts = {
            presence.name: presence.started for presence, _ in sorted(read, key=lambda pair: pair[0].started)
        }
        self.living, self.silent, kept = {}, {}, set()
        for presence, id in read:
            age = now - presence.time
            if age < _FORGOTTEN_AFTER and starts[presence.name] <= presence.time:
                (self.living if age < _SILENT_AFTER else self.silent)[id.decode(errors="replace")] = presence
                kept.add(id)
        return list(found.keys() - kept)

    async def leave(self) -> None:
        async with self._valkey.calling() as client:
            await client.hdel(self._key, self._node)

    @property
    def others(self) -> list[str]:
        return [id for id in self.living if id != self._node]

    def figures(self) -> dict[str, Any]:
        totals: dict[str, Counter[str]] = {part: Counter() for part in _SUMMED}
        for presence in self.living.values():
            totals["cache"].update(presence.cache)
            totals["prefetch"].update(presence.prefetch)
        members = [
            each.model_dump(include={"name", "trains", "cache", "prefetch"}) | {"silent": id in self.silent}
            for id, each in (self.living | self.silent).items()
        ]
        return {
            "nodes": len(self.living),
            "silent_nodes": len(self.silent),
            "trainer": next((each.name for each in self.living.values() if each.trains), None),
            **totals,
            "members": sorted(members, key=lambda member: member["name"]),
        }
