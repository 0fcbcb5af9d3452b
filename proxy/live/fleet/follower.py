"""Follows the fleet's streams. A node is in the fleet only while this keeps up."""

import asyncio
from collections.abc import Callable, Mapping
from secrets import token_hex

from ..clock import time
from .purges import Purges
from .valkey import PRELUDE, Alone, Valkey

_BLOCK = 0.5
_SLICE = 500
_RETRY_AFTER = 0.25

# A head behind this node's position means that the stream was rolled back. A clock over a second
# behind this node's reckoning has been set back.
_STANDING = """
if string.find(redis.call('INFO', 'replication'), 'role:slave') then
    return redis.error_reply('ERR it is a replica, and fleet.url must lead to the primary')
end
local lost = epoch == ARGV[2] and ARGV[5] - clock() or 0
if lost > 1000000 then redis.pcall('HINCRBY', meta, 'shift', string.format('%d', lost)) end
if not epoch or not tonumber(head) or (epoch == ARGV[2] and tonumber(head) < tonumber(ARGV[3])) then
    epoch, head = ARGV[4], 0
    redis.call('DEL', prefix .. 'purges')
    redis.call('HSET', meta, 'epoch', epoch, 'head', head, 'server', server)
end
local oldest = redis.call('XRANGE', prefix .. 'purges', '-', '+', 'COUNT', 1)[1]
local floor = oldest and tonumber(string.match(oldest[1], '%d+')) - 1 or tonumber(head)
return {epoch, floor, tonumber(head), clock()}
"""


class Follower:
    def __init__(
        self,
        valkey: Valkey,
        purges: Purges,
        run_commands: Callable[[], None],
        readers: Mapping[str, Callable[[bytes | None], None]],
    ) -> None:
        """`readers` are of the streams whose items matter only as they happen, and may be missed."""
        self._valkey = valkey
        self._purges = purges
        self._run_commands = run_commands
        self._readers = {(valkey.prefix + stream).encode(): read for stream, read in readers.items()}
        self._read_to: dict[bytes, bytes | str] = {}

    async def follow(self) -> None:
        try:
            await (self._read(block=True) if self._valkey.joined else self.join())
        except Alone:
            if self._valkey.fault:
                await asyncio.sleep(_RETRY_AFTER)

    async def join(self) -> None:
        """Catches up with the purges, or drops the store. Raises Alone."""
        await self._valkey.reconnect()
        while not await self._read(block=False):
            pass
        # A Valkey that is slow, or too full to be written to, stays unused. Its purges are still read.
        async with self._valkey.within(self._valkey.timeout):
            await self._valkey.client.set(f"{self._valkey.prefix}probe", b"", ex=1)
        self._purges.send_all_again()
        self._valkey.join()

    async def _read(self, block: bool) -> bool:
        """Returns whether this node has caught up."""
        valkey, purges = self._valkey, self._purges
        stream, position = f"{valkey.prefix}purges".encode(), purges.journal.position
        streams = {stream: f"{position}-0"} | (self._read_to if block else {})
        # On one connection, so that what is read comes from the server that was checked.
        pipeline = valkey.client.pipeline(transaction=False)
        began = time()
        reckoned = int(1e6 * (began + valkey.clock_ahead))
        pipeline.eval(PRELUDE + _STANDING, 0, valkey.prefix, valkey.epoch, position, token_hex(8), reckoned)
        pipeline.xread(streams, _SLICE, int(1000 * _BLOCK) if block else None)
        async with valkey.within(2 * valkey.timeout + _BLOCK):
            (epoch, floor, head, micros), read = await pipeline.execute()
        if not block:
            self._read_to = dict.fromkeys(self._readers, f"{micros // 1000 - 1}-0")
        # Valkey read its clock at some moment of the call. The estimate moves only as far as that proves.
        theirs = micros / 1e6
        valkey.clock_ahead = min(max(valkey.clock_ahead, theirs - time()), theirs - began)

        items = dict(read or ())
        if (epoch := epoch.decode(errors="replace")) != valkey.epoch:
            why = "Valkey restarted or lost its data" if valkey.epoch else "it had never been in the fleet"
            valkey.epoch = epoch
            purges.start_over(floor, why)
        else:
            for id, fields in (news := items.pop(stream, ())):
                purges.read(int(id.partition(b"-")[0]), fields.get(b"notice"))
            if head > position and not news:
                purges.start_over(head, "purges were lost from the stream before it read them")
            for name, others in items.items():
                for id, fields in others:
                    self._read_to[name] = id
                    self._readers[name](fields.get(b"item"))
        self._run_commands()
        return purges.journal.position >= head
