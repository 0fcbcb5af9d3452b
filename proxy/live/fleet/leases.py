"""One fetch of a page for the whole fleet: a node takes its lease, and the others wait for it to land."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from .messages import Landing
from .valkey import Valkey

RENEW_EVERY = 0.5
_LASTS_MS = 2500

_CLAIM = """
local lease, holder, page, version, lasts = prefix .. 'lease:' .. args[1], unpack(args, 2)
if (redis.call('HGET', prefix .. 'page:' .. page, 'version') or '') ~= version then return 'changed' end
if redis.call('HSETNX', lease, 'holder', holder) == 1 then
    redis.call('PEXPIRE', lease, lasts)
    return 'taken'
end
redis.call('HSET', lease, 'awaited', 1)
return 'held'
"""
_FREE = """
local lease = prefix .. 'lease:' .. args[1]
local holder, awaited = unpack(redis.call('HMGET', lease, 'holder', 'awaited'))
if holder == args[2] then
    redis.call('DEL', lease)
    if awaited then append('landings', 2000, args[3]) end
end
"""
_RENEW = """
for i = 2, #args, 2 do
    local lease = prefix .. 'lease:' .. args[i]
    if redis.call('HGET', lease, 'holder') == args[i + 1] then redis.call('PEXPIRE', lease, args[1]) end
end
"""


class Leases:
    def __init__(self, valkey: Valkey) -> None:
        self._valkey = valkey
        self._claim = valkey.script(_CLAIM)
        self._free = valkey.script(_FREE)
        self._renew = valkey.script(_RENEW)
        self._held: dict[str, str] = {}
        self._watches: dict[str, set[asyncio.Future[Landing | None]]] = {}

    async def claim(self, lease: str, holder: str, page: str, version: bytes) -> str:
        """Says "taken", "held" by another, or that the page has "changed" since `version`."""
        answer = (await self._claim(lease, holder, page, version, _LASTS_MS)).decode()
        if answer == "taken":
            self._held[lease] = holder
        return answer

    async def free(self, landing: Landing, holder: str) -> None:
        if self._held.get(landing.lease) == holder:
            del self._held[landing.lease]
        await self._free(landing.lease, holder, landing.written())

    async def renew(self) -> None:
        """A lease lasts only while its node lives to do this."""
        held = [part for pair in self._held.items() for part in pair]
        for start in range(0, len(held), 1000):
            await self._renew(_LASTS_MS, *held[start : start + 1000])

    @contextmanager
    def watching(self, lease: str) -> Iterator[asyncio.Future[Landing | None]]:
        """Begin before claiming, so that no landing is missed."""
        watch = asyncio.get_running_loop().create_future()
        self._watches.setdefault(lease, set()).add(watch)
        try:
            yield watch
        finally:
            self._watches[lease].remove(watch)
            if not self._watches[lease]:
                del self._watches[lease]

    async def wait(self, lease: str, watch: asyncio.Future[Landing | None]) -> Landing | None:
        """None if the holder went silent, or Valkey did."""
        while not (await asyncio.wait([watch], timeout=RENEW_EVERY))[0]:
            if not await self.is_held(lease):
                return watch.result() if watch.done() else None
        return watch.result()

    async def is_held(self, lease: str) -> bool:
        async with self._valkey.calling() as client:
            return bool(await client.exists(f"{self._valkey.prefix}lease:{lease}"))

    def landed(self, data: bytes | None) -> None:
        if landing := Landing.read(data):
            self._wake(landing.lease, landing)

    def wake_all(self) -> None:
        for lease in self._watches:
            self._wake(lease, None)

    def _wake(self, lease: str, landing: Landing | None) -> None:
        for watch in self._watches.get(lease, ()):
            if not watch.done():
                watch.set_result(landing)
