"""Purges applied here that the fleet has not yet been seen to have. They outlive the process."""

import fcntl
import logging
import os
from pathlib import Path
from secrets import token_hex

from ...core.cache.purge import MOST_PURGE_BYTES, Purge
from ...core.request.profile import Key
from .messages import Notice

MOST_UNDELIVERED = 2000

_log = logging.getLogger(__name__)


class Outbox:
    """Each process keeps its own file locked, so one that is not locked was left by a process that ended."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / f"purges-{token_hex(8)}.jsonl"
        self._notices: dict[str, tuple[Notice, Purge]] = {}
        self._unsent: dict[object, Notice] = {}
        self._lines = 0
        self._complained = False
        # Under another name until it is locked, or a sibling could take it for abandoned.
        draft = self._path.with_suffix(".new")
        self._file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        draft.rename(self._path)

    def __len__(self) -> int:
        return len(self._notices)

    def __contains__(self, id: str) -> bool:
        return id in self._notices

    def add(self, purge: Purge, wants_receipts: bool = False) -> Notice:
        """The notice that will carry it, which may be one that is waiting already."""
        # Only a list of tags has no bound of its own.
        held = sum(each.size for _, each in self._notices.values()) if purge.scope == "tag" else 0
        if len(self._notices) >= MOST_UNDELIVERED or held > 4 * MOST_PURGE_BYTES:
            self._notices, self._unsent = {}, {}
            self.add(Purge("all"))
            self._rewrite()
        notice = Notice.of(purge, token_hex(8), wants_receipts)
        waiting = self._unsent.setdefault(_gist(notice), notice)
        if waiting is notice:
            self._notices[notice.id] = notice, notice.purge()
            self._write([notice])
        return waiting

    def covers(self, key: Key, tags: bytes) -> bool:
        return any(purge.covers(key, tags) for _, purge in self._notices.values())

    @property
    def last_unsent(self) -> Notice | None:
        return next(reversed(self._unsent.values()), None)

    def take_unsent(self, most: int) -> list[Notice]:
        return [self._unsent.pop(gist) for gist in list(self._unsent)[:most]]

    def send_all_again(self) -> None:
        """The latest of like purges stands for them all. An earlier one may have arrived too soon to."""
        self._unsent = {_gist(notice): notice for notice, _ in self._notices.values()}
        self._notices = {notice.id: self._notices[notice.id] for notice in self._unsent.values()}

    def delivered(self, id: str) -> None:
        notice, _ = self._notices.pop(id)
        if self._unsent.get(_gist(notice)) is notice:
            del self._unsent[_gist(notice)]
        if not self._notices or self._lines > 2 * MOST_UNDELIVERED:
            self._rewrite()

    def take_over_abandoned(self) -> list[Purge]:
        """Makes its own, and returns, the purges that ended processes never delivered."""
        taken: list[Purge] = []
        for path in self._folder.glob("purges-*.jsonl"):
            try:
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    for notice in map(Notice.read, file):
                        taken.append(notice.purge() if notice else Purge("all"))
                        self.add(taken[-1])
                    path.unlink()
            except OSError:
                continue  # its process lives, or a sibling was quicker
        return taken

    def close(self) -> None:
        if not self._notices:
            self._path.unlink(missing_ok=True)
        os.close(self._file)

    def _rewrite(self) -> None:
        self._write([notice for notice, _ in self._notices.values()], afresh=True)

    def _write(self, notices: list[Notice], afresh: bool = False) -> None:
        try:
            if afresh:
                os.ftruncate(self._file, 0)
                self._lines = 0
            os.write(self._file, b"".join(notice.written() + b"\n" for notice in notices))
            self._lines += len(notices)
        except OSError as error:
            if not self._complained:
                self._complained = True
                _log.error("%s: %s. A restart would lose undelivered purges.", self._path, error.strerror)


def _gist(notice: Notice) -> object:
    return notice.scope, notice.value, notice.host, notice.soft, notice.wants_receipts and notice.id
