"""History that no log holds any more, imported or old, reaches other folders as a copy of history.db."""

import logging
import os
from calendar import timegm
from collections.abc import Iterable
from math import inf
from pathlib import Path
from secrets import token_hex
from time import strptime

from .....config.errors import UserError
from .....config.state import StateFolder
from .....model.history.database import connected
from .....model.history.locks import sole_use
from ..messages import Reach
from .mirror import Files

_MARGIN = 120
_NEARLY = 0.9

_log = logging.getLogger(__name__)


def logs_begin(names: Iterable[str]) -> float:
    oldest = min((name for name in names if name.endswith(".log")), default=None)
    try:
        return timegm(strptime(oldest[:22], "access-%Y%m%d-%H%M%S")) if oldest else inf
    except ValueError:
        return inf


def outweighs(one: Reach, other: Reach, logs_since: float) -> bool:
    """Whether `one` goes back further than `other` and all the logs do, and is no poorer for it."""
    if one.since is None or one.views < _NEARLY * other.views:
        return False
    return one.since + _MARGIN < min(logs_since, inf if other.since is None else other.since)


class HistorySync:
    """Its methods use the disk, so call them in a thread."""

    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._reach = Reach()
        self._measured: object = None

    def reach(self) -> Reach:
        history = self._state.history
        files = (history, history.with_name(history.name + "-wal"))
        marks = [(status.st_mtime_ns, status.st_size) for status in map(_status, files) if status]
        if history.exists() and marks != self._measured:
            self._reach, self._measured = _reach_of(history) or self._reach, marks
        return self._reach

    def copies(self) -> Files:
        """The copy that is on offer here, or on its way here."""
        found = {path.name: _status(path) for path in self._state.fleet.glob("history-*.db")}
        return {name: (status.st_size, status.st_mtime) for name, status in found.items() if status}

    def keep_only(self, name: str | None) -> None:
        for other in self.copies().keys() - {name}:
            (self._state.fleet / other).unlink(missing_ok=True)

    def make_copy(self) -> str:
        name = f"history-{token_hex(8)}.db"
        _copy(self._state.history, self._state.fleet / name)
        return name

    def take(self, name: str) -> None:
        """The logs are then read again, and the lines that the copy has seen are not counted twice."""
        path = self._state.fleet / name
        try:
            with connected(path) as db:
                is_sound = db.execute("PRAGMA quick_check").fetchone() == ("ok",) and _reach_of(path)
            if not is_sound:
                raise UserError("the copy of another node's history is damaged")
            with sole_use(self._state, "digest.lock"):
                if self.reach().views:
                    _copy(self._state.history, self._state.fleet / "replaced-history.db")
                _copy(path, self._state.history)
        finally:
            path.unlink()
        _log.info("Took over another node's longer history.")


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _reach_of(path: Path) -> Reach | None:
    query = """SELECT min(since), (SELECT total(count) FROM requests) FROM (
        SELECT min(first) AS since FROM lines UNION ALL SELECT min(start) + 3600 FROM crawler_logged)"""
    try:
        with connected(path) as db:
            since, views = db.execute(query).fetchone()
    except UserError:
        return None  # nothing has been counted yet; if it is damaged, the trainer says so
    return Reach(since=since, views=int(views))


def _copy(source: Path, target: Path) -> None:
    """Safe while other processes use either file."""
    with connected(source) as old, connected(target) as new:
        old.backup(new)
