"""A simulated site with a log's pages, which change by edits, by deploys and out of sight."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from random import Random
from typing import NamedTuple

from forecache.model.visits.views import Views
from forecache.model.visits.writes import Write

HOME = "/"

_DAY = 86400
_PAGES_AN_EDIT = 3  # besides the home page: a post, say, and two lists that show it
_MENU_SHARE = 0.05  # of edits, which change every page
_CHANGES_NOTHING = re.compile(r"login|/admin-ajax\.php")  # WordPress's open editor tabs post there all day
_BODY = b"<html><body><nav>Design %08d</nav><p>Text %08d</p></body></html>"
BODY_LENGTH = len(_BODY % (0, 0))


class Cause(Enum):
    EDIT = "edit"
    DEPLOY = "deploy"
    UNSEEN = "out of sight"


class Change(NamedTuple):
    time: float
    cause: Cause
    page: str | None  # None for every page


class Rates(NamedTuple):
    """Each is the mean a day, at random times."""

    edits: float = 8  # where the log has none
    deploys: float = 1
    unseen: float = 1 / 30  # for each page


class Site:
    def __init__(self, views: Views, logged: Iterable[Write], rates: Rates, seed: int) -> None:
        self._chance = Random(seed)
        self._start, self._end = float(views.time[0]), float(views.time[-1])
        # A log gives whole seconds, and replay plays a second's views before its writes.
        self.writes = [write._replace(time=write.time + 0.5) for write in logged]
        if not any(map(_is_edit, self.writes)):
            self.writes += [
                Write(time, "POST", "", "/admin/save", "", True) for time in self._times(rates.edits)
            ]
            self.writes.sort()
        viewed = [view.page for view in views]
        changes = [
            *(change for write in filter(_is_edit, self.writes) for change in self._edit(write.time, viewed)),
            *(Change(time, Cause.DEPLOY, None) for time in self._times(rates.deploys)),
            *(
                Change(time, Cause.UNSEEN, page)
                for page in dict.fromkeys(viewed)
                for time in self._times(rates.unseen)
            ),
        ]
        self.changes = sorted(changes, key=_time_of)
        self._history: dict[str | None, list[Change]] = defaultdict(list)
        for change in self.changes:
            self._history[change.page].append(change)

    def body(self, page: str, now: float) -> bytes:
        return _BODY % (self._version(None, now), self._version(page, now))

    def missing_from(self, body: bytes, page: str, now: float) -> list[Change]:
        """The changes made by now that this copy of the page does not show."""
        shown = zip((None, page), map(int, re.findall(rb"\d+", body)), strict=True)
        return [
            change for part, had in shown for change in self._history[part][had : self._version(part, now)]
        ]

    def counts_since(self, start: float) -> Counter[Cause]:
        events = {change[:2] for change in self.changes if start <= change.time <= self._end}
        return Counter(cause for _, cause in events)

    def _version(self, part: str | None, now: float) -> int:
        return bisect_right(self._history[part], now, key=_time_of)

    def _times(self, a_day: float) -> Iterator[float]:
        time = self._start
        while a_day and (time := time + self._chance.expovariate(a_day / _DAY)) < self._end:
            yield time

    def _edit(self, time: float, viewed: list[str]) -> list[Change]:
        if self._chance.random() < _MENU_SHARE:
            return [Change(time, Cause.EDIT, None)]
        pages = dict.fromkeys([HOME, *self._chance.choices(viewed, k=_PAGES_AN_EDIT)])
        return [Change(time, Cause.EDIT, page) for page in pages]


def _is_edit(write: Write) -> bool:
    return write.has_session and write.method != "GET" and not _CHANGES_NOTHING.search(write.target)


def _time_of(change: Change) -> float:
    return change.time
