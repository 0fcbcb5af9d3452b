"""What counting crawlers needs and the log cannot tell: when the proxy was up, and the site's robots.txt."""

import asyncio
from time import time

from ....config.errors import UserError
from ....config.state import StateFolder
from ....model.crawlers.counts import mark_up
from ....model.crawlers.robots import LARGEST_TEXT, store_robots
from ...core.http.codings import decode
from ...core.http.response import Response

_UPTIME_EVERY = 60
_MOST_UNWRITTEN = 6  # hosts; crawlers soon ask again for a robots.txt that is passed over


class CrawlerNotes:
    def __init__(self, state: StateFolder, started: float) -> None:
        self.fault: str | None = None
        self._state = state
        self._started = started
        self._marked = started
        self._robots: dict[str, tuple[bytes, bytes]] = {}  # body and coding by host, until written
        self._writing = asyncio.Lock()

    def saw_robots(self, host: str, response: Response, content: bytes) -> None:
        if host in self._robots or len(self._robots) < _MOST_UNWRITTEN:
            if response.status == 200:
                self._robots[host] = content, response.coding
            elif response.status in (404, 410):
                self._robots[host] = b"", b""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.write(uptime=time() - self._marked >= _UPTIME_EVERY)

    async def write(self, uptime: bool) -> None:
        """What cannot be written now, as during an import, is kept for the next time."""
        async with self._writing:
            robots, self._robots = self._robots, {}
            if not robots and not uptime:
                return
            try:
                await asyncio.to_thread(self._store, robots, time())
                self.fault = None
            except UserError as error:
                self.fault = str(error)
                self._robots = self._robots or robots

    def _store(self, robots: dict[str, tuple[bytes, bytes]], now: float) -> None:
        self._marked = now
        mark_up(self._state, self._started, now)
        for host, (content, coding) in robots.items():
            if (text := decode(content, coding, 4 * LARGEST_TEXT)) is not None:
                store_robots(self._state, host, text, now)
