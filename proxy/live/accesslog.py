"""The access log: lines gathered on the event loop, written in batches by a thread."""

import asyncio
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...config.settings import Log
from ..core.logline import stamp
from ..core.reply import Reply
from ..core.request import Request

_DAY = 86400
_MOST_UNWRITTEN = 32 << 20

_log = logging.getLogger(__name__)


class AccessLog:
    def __init__(self, folder: Path, settings: Log) -> None:
        self.files = LogFiles(folder, settings)
        self.lines_written = 0
        self.lines_lost = 0
        self.offset = 0  # where the next batch starts, in all that this process has logged
        self._lines: list[str] = []
        self._unwritten = b""
        self._writing = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "forecache-log")
        self._second = -1
        self._stamp = ""

    def add(self, request: Request, reply: Reply, summary: str, purpose: str) -> None:
        if (second := int(request.time)) != self._second:
            self._second, self._stamp = second, stamp(second)
        self._lines.append(
            f'{request.client} - - [{self._stamp}] "{request.line.text}" {summary} "{request.referrer.text}"'
            f" {request.profile.text} {reply.note} purpose={purpose}\n"
        )

    def add_unread(self, client: str, now: float, line: str, reply: Reply) -> None:
        """For bytes that never became a request."""
        self._lines.append(
            f'{client} - - [{stamp(int(now))}] "{line}" {reply.summary} "-" "-" host=- scheme=-'
            f" {reply.note} purpose=-\n"
        )

    def gather(self) -> None:
        """Moves the lines so far to the batch, or drops them if the disk has fallen too far behind."""
        lines, self._lines = self._lines, []
        if len(self._unwritten) > _MOST_UNWRITTEN:
            self.lines_lost += len(lines)
        elif lines:
            self.lines_written += len(lines)
            text = "".join(lines).encode()
            self._unwritten += text
            self.offset += len(text)

    async def flush(self) -> None:
        async with self._writing:
            self.gather()
            if batch := self._unwritten:
                written = await asyncio.get_running_loop().run_in_executor(
                    self._thread, self.files.write, batch
                )
                self._unwritten = self._unwritten[written:]

    async def close(self) -> None:
        """Writes the last lines, and keeps the lock so that no later flush can be cancelled half done."""
        await self.flush()
        await self._writing.acquire()


class LogFiles:
    """A new file each day, and when one is full. No file is ever renamed, so readers can follow by name."""

    def __init__(self, folder: Path, settings: Log) -> None:
        self.settings = settings
        self.fault: str | None = None
        self.starts: dict[str, int] = {}  # the AccessLog.offset at which each of our files begins
        self.may_expire = True
        self._offset = 0
        self._folder = folder
        self._file: int | None = None
        self._day = 0
        self._size = 0
        self._mid_line = False

    def write(self, batch: bytes) -> int:
        """Returns how many bytes were written. The rest can be offered again."""
        try:
            written = os.write(self._current(), batch)
        except OSError as error:
            if self.fault is None:
                _log.error("The access log cannot be written (%s). Serving goes on.", error.strerror)
            self.fault = error.strerror
            return 0
        if self.fault is not None:
            _log.info("The access log is being written again.")
        self.fault = None
        self._size += written
        self._offset += written
        self._mid_line = batch[written - 1 : written] != b"\n"
        return written

    def _current(self) -> int:
        now = time.time()
        if self._file is not None:
            due = now // _DAY != self._day or self._size >= self.settings.max_file
            if (not due or self._mid_line) and os.fstat(self._file).st_nlink:
                return self._file
            os.close(self._file)
            self._file = None
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.expire(now)
        name = time.strftime("access-%Y%m%d-%H%M%S", time.gmtime(now)) + f"-{os.urandom(3).hex()}.log"
        self._file = os.open(self._folder / name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._day, self._size = int(now // _DAY), 0
        self.starts[name] = self._offset
        return self._file

    def expire(self, now: float) -> None:
        if not self.may_expire:
            return
        for path in self._folder.glob("access-*.log"):
            try:
                if now - path.stat().st_mtime > self.settings.keep_days * _DAY:
                    self.starts.pop(path.name, None)
                    path.unlink()
            except FileNotFoundError:
                continue  # another worker was quicker
