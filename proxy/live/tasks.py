"""Work that runs on while its caller returns."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

_log = logging.getLogger(__name__)


class Tasks(set[asyncio.Task[None]]):
    """Those that have not ended. The event loop itself holds a task only weakly."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.add(task)
        task.add_done_callback(self.discard)
        return task

    def every(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Runs `work` now and after each pause. Its faults are logged, and never reach a visitor."""

        async def repeat() -> None:
            while True:
                try:
                    await work()
                except Exception:
                    _log.exception("Background work failed. Serving goes on.")
                    await asyncio.sleep(1)
                await asyncio.sleep(seconds)

        self.spawn(repeat())

    async def cancel(self) -> None:
        for task in self:
            task.cancel()
        await asyncio.gather(*self, return_exceptions=True)
