"""Keeps the newest model in every state folder. A model is as new as its file."""

import asyncio
import logging
import os

from .....config.errors import UserError
from .....config.state import StateFolder
from ..valkey import Valkey

_KEPT = 86400

_PUBLISH = """
local key = prefix .. 'model'
if tonumber(args[1]) > (tonumber(redis.call('HGET', key, 'made')) or 0) then
    redis.call('HSET', key, 'made', args[1], 'file', args[2])
    redis.call('EXPIRE', key, args[3])
end
"""

_log = logging.getLogger(__name__)


class SharedModel:
    def __init__(self, valkey: Valkey, state: StateFolder) -> None:
        self._valkey = valkey
        self._state = state
        self._key = f"{valkey.prefix}model"
        self._publish = valkey.script(_PUBLISH)
        self._tried = 0  # the latest that was taken or refused

    async def exchange(self, may_publish: bool) -> bool:
        """Returns whether a newer model was put in the folder."""
        async with self._valkey.calling() as client:
            pipeline = client.pipeline(transaction=False).hget(self._key, "made").hstrlen(self._key, "file")
            made, size = await pipeline.execute()
        shared, mine = _number(made), self._made()
        if mine > shared and may_publish:
            data = await asyncio.to_thread(self._state.model.read_bytes)
            await self._publish(mine, data, _KEPT, size=len(data))
        elif shared > mine and shared != self._tried:
            async with self._valkey.calling(size) as client:
                made, data = await client.hmget(self._key, "made", "file")
            self._tried = shared
            return await asyncio.to_thread(self._install, data or b"", _number(made))
        return False

    def _made(self) -> int:
        """In milliseconds."""
        try:
            return self._state.model.stat().st_mtime_ns // 1_000_000
        except FileNotFoundError:
            return 0

    def _install(self, data: bytes, made: int) -> bool:
        from .....model.trained import Model

        try:
            Model.from_bytes(data)
        except UserError as error:
            _log.error("%s This node keeps the model that it has.", error)
            return False
        draft = self._state.fleet / "model.new"
        draft.touch(0o600)
        draft.write_bytes(data)
        os.utime(draft, ns=(made * 1_000_000, made * 1_000_000))
        draft.replace(self._state.model)
        return True


def _number(text: bytes | None) -> int:
    return int(text) if text and text.isdigit() and len(text) < 14 else 0
