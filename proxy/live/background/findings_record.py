"""Keeps what checks and answers have shown in the state folder, so that a restart forgets none of it."""

import asyncio
import logging
import os
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ....config.state import StateFolder
from ...core.engine import Engine
from ...core.evidence.evidence import Finding

_log = logging.getLogger(__name__)


class _Saved(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1] = 1
    rules: str  # it holds only under the settings that it was found under
    findings: list[Finding]
    warmable: list[tuple[int, bool]]


class FindingsRecord:
    """Workers tell each other their findings, so the last to write the file loses next to nothing."""

    def __init__(self, state: StateFolder, engine: Engine) -> None:
        self._path, self._engine = state.path / "findings.json", engine
        try:
            saved = _Saved.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValidationError):
            _log.warning("%s cannot be read, so pages are compared anew.", self._path)
        else:
            if saved.rules == engine.policy.sharing:
                engine.hit_for_miss.warmable.update(saved.warmable)
                for finding in saved.findings:
                    engine.note(finding)
        self._saved = self._changes()

    def _changes(self) -> int:
        return self._engine.store.evidence.changes + self._engine.hit_for_miss.changes

    async def save(self) -> None:
        """After a failure, the next call tries again."""
        if (changes := self._changes()) != self._saved:
            engine = self._engine
            findings, warmable = list(engine.store.evidence.findings()), engine.hit_for_miss.warmable.copy()
            with suppress(OSError):
                await asyncio.to_thread(self._write, engine.policy.sharing, findings, warmable)
                self._saved = changes

    def _write(self, rules: str, findings: list[Finding], warmable: dict[int, bool]) -> None:
        saved = _Saved.model_construct(rules=rules, findings=findings, warmable=list(warmable.items()))
        new = self._path.with_suffix(f".{os.getpid()}")
        try:
            new.write_text(saved.model_dump_json())
            new.replace(self._path)
        finally:
            new.unlink(missing_ok=True)
