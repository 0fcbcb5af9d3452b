"""Retrains in another process, and swaps in each new model file, whoever wrote it."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from time import time
from typing import Any

from ...config.errors import UserError
from ...config.state import StateFolder
from ..core.engine import Engine
from .traffic import Traffic

_LONGEST_RUN = 3600
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")

_log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, engine: Engine, traffic: Traffic, write_out: Callable[[], Awaitable[None]]) -> None:
        """`write_out` puts on disk all that the trainer is to read."""
        self.runs = 0
        self.last_report: dict[str, Any] | None = None
        self._engine = engine
        self._traffic = traffic
        self._write_out = write_out
        self._state = StateFolder(engine.settings.state)
        self._loaded: tuple[int, int] | None = None
        self._training_fault: str | None = None
        self._loading_fault: str | None = None

    async def run(self) -> None:
        """Waits double from `training.first_after` to `training.interval`, but only as pages are viewed."""
        pages_learned = rounds = 0
        last = time()
        while True:
            await asyncio.sleep(min(1, self._engine.settings.training.first_after))
            training = self._engine.settings.training
            wait = min(training.interval, training.first_after * 2 ** max(0, rounds - 1))
            has_news = self._traffic.pages > pages_learned
            if time() - last >= (wait if has_news else training.interval):
                pages_learned = self._traffic.pages
                rounds += has_news and wait < training.interval
                await self.train()
                last = time()

    async def train(self) -> None:
        await self._write_out()
        settings = self._engine.settings.model_dump_json(include={"state", "crawlers", "training", "log"})
        try:
            status, output, errors = await _run_job(settings.encode())
        except OSError as error:
            status, output, errors = 1, b"", str(error).encode() or b"it took too long"
        if status == 0:
            self.runs += 1
            self.last_report, self._training_fault = json.loads(output), None
            await self.load()
            return
        lines = errors.decode(errors="replace").strip().splitlines()
        self._training_fault = lines[-1] if lines else f"the trainer ended with status {status}"
        _log.error("Training failed, and the model stays as it is: %s", self._training_fault)

    async def load(self) -> None:
        """Takes up the model file if it has changed."""
        try:
            status = self._state.model.stat()
        except OSError:
            return
        if self._loaded == (status.st_ino, status.st_mtime_ns):
            return
        self._loaded = status.st_ino, status.st_mtime_ns
        try:
            self._engine.warmer.knowledge = await asyncio.to_thread(_load, self._state)
            self._loading_fault = None
        except UserError as error:
            self._loading_fault = str(error)
            _log.error("%s Serving goes on.", error)

    def figures(self) -> dict[str, Any]:
        knowledge = self._engine.warmer.knowledge
        return {
            "loaded": knowledge is not None,
            **(knowledge.summary() if knowledge else {}),
            "trainings": self.runs,
            "last_training": self.last_report,
            "fault": self._loading_fault or self._training_fault,
        }


def _load(state: StateFolder) -> Any:
    # numpy is imported here, in a thread, so that it never delays the first answer.
    from ...model.knowledge import Knowledge

    return Knowledge.load(state.model)


async def _run_job(settings: bytes) -> tuple[int | None, bytes, bytes]:
    pipe = asyncio.subprocess.PIPE
    command = sys.executable, "-P", "-m", f"{__package__}.training_job"
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | _ONE_THREAD
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(settings), _LONGEST_RUN)
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, output, errors
