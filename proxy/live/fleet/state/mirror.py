"""Copies files that only ever grow from one state folder to the others, a chunk at a time.

A chunk is named by its file and offset, and is appended only at that offset. So every line arrives once,
whatever is repeated or lost on the way, and Valkey holds nothing that is not also on a disk."""

import asyncio
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from .....config.state import StateFolder
from ..messages import LOG_NAME, Holdings
from ..valkey import Valkey

Files = dict[str, tuple[int, float]]

_CHUNK = 1 << 20  # and the most that one round sends, which bounds the processor time that this takes
_MOST_WANTS = 16
_CHUNK_LASTS = 20
_COPY = ".peer.log"


class Mirror:
    def __init__(self, valkey: Valkey, state: StateFolder) -> None:
        self.received = 0  # bytes
        self.behind = 0
        self._valkey = valkey
        self._state = state

    def logs(self) -> Files:
        """This folder's own and its copies, each by the name that its writer gave it."""
        files: Files = {}
        for path in self._state.logs.glob("access-*.log"):
            name = path.name.replace(_COPY, ".log")
            if re.fullmatch(LOG_NAME, name):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    files[name] = status.st_size, status.st_mtime
        return files

    def lacking(self, mine: Files, offered: Files) -> dict[str, int]:
        """The offset from which each file is wanted, newest file first."""
        sizes = {name: mine.get(name, (0, 0))[0] for name in offered}
        short = [name for name in offered if sizes[name] < offered[name][0] and not self._is_own(name)]
        self.behind = sum(offered[name][0] - sizes[name] for name in short)
        return {name: sizes[name] for name in sorted(short, reverse=True)[:_MOST_WANTS]}

    async def receive(self, wants: dict[str, int], offered: Files) -> None:
        if wants:
            async with self._valkey.calling(len(wants) * _CHUNK // 4) as client:
                chunks = await client.mget([self._key(name, offset) for name, offset in wants.items()])
            for (name, offset), chunk in zip(wants.items(), chunks, strict=True):
                if chunk and name in offered:
                    self.received += await asyncio.to_thread(
                        self.append, name, offset, chunk, offered[name][1]
                    )

    async def send(self, mine: Files, peers: list[Holdings]) -> None:
        wanted = dict.fromkeys(want for peer in peers for want in peer.wants.items())
        possible = [(name, offset) for name, offset in wanted if offset < mine.get(name, (0, 0))[0]]
        room = _CHUNK
        # The least that is lacking goes first, so that a long backlog does not hold up today's lines.
        for name, offset in sorted(possible, key=lambda want: mine[want[0]][0] - want[1]):
            async with self._valkey.calling() as client:
                if not await client.set(self._key(name, offset), b"", nx=True, ex=2):
                    continue  # it is there, or another node is seeing to it
            size, chunk = await asyncio.to_thread(self.read, name, offset, room)
            async with self._valkey.calling(len(chunk)) as client:
                await client.set(self._key(name, offset), chunk, ex=_CHUNK_LASTS)
            if not (room := room - size):
                return

    def _key(self, name: str, offset: int) -> str:
        return f"{self._valkey.prefix}chunk:{name}:{offset}"

    def _is_own(self, name: str) -> bool:
        return (self._state.logs / name).exists()

    def _path(self, name: str) -> Path:
        if not name.endswith(".log"):
            return self._state.fleet / name
        return self._state.logs / (name if self._is_own(name) else name.replace(".log", _COPY))

    def read(self, name: str, offset: int, most: int) -> tuple[int, bytes]:
        with self._path(name).open("rb") as file:
            file.seek(offset)
            data = file.read(most)
        return len(data), zlib.compress(data, 1)

    def append(self, name: str, offset: int, chunk: bytes, modified: float) -> int:
        unpacker = zlib.decompressobj()
        try:
            data = unpacker.decompress(chunk, _CHUNK + 1)
        except zlib.error:
            return 0
        path = self._path(name)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
            if file.tell() != offset or not unpacker.eof:
                return 0
            file.write(data)
        os.utime(path, (modified, modified))  # a copy expires when its original does
        return len(data)
