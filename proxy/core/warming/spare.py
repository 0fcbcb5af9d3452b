"""Spends spare budget on the pages of a kept site's sitemap."""

from collections import deque
from dataclasses import dataclass, field
from math import inf

from cachetools import LRUCache

from ..cache.store import Store
from ..checks.runner import Runner
from ..evidence.evidence import ADDRESS
from ..request.request import Request
from .budget import Budget
from .fetcher import Fetcher
from .guard import Guard
from .sitemap import read_sitemaps
from .targets import Host, Targets

_MOST_SITES = 8
_PAUSE, _NO_SPARE_PAUSE = 0.2, 5.0
_LOOKS_A_STEP = 16
_WALKS_A_KEEP = 8


@dataclass
class _Walk:
    visitor: Request  # the latest, whose kind of copy is fetched
    pages: deque[str] = field(default_factory=deque)
    next_reading: float = 0.0


class Spare:
    def __init__(
        self, store: Store, runner: Runner, targets: Targets, fetcher: Fetcher, budget: Budget
    ) -> None:
        self.next_due = inf
        self._store, self._runner, self._targets, self._fetcher, self._budget = (
            store,
            runner,
            targets,
            fetcher,
            budget,
        )
        self._walks: LRUCache[Host, _Walk] = LRUCache(_MOST_SITES)

    def on_view(self, host: Host, request: Request) -> None:
        if host.allowance and host.allowance.seconds:
            self._walks.setdefault(host, _Walk(request)).visitor = request
            self.next_due = min(self.next_due, request.time)

    def step(self, guard: Guard, now: float) -> list[object]:
        """It rests until the next view once there is nothing to do."""
        self.next_due = inf
        # Pages that nobody has asked for must not push out those that somebody has.
        if not self._budget.has_spare or self._store.bytes > self._store.bound // 2:
            return []
        for host, walk in self._walks.items():
            site = self._store.evidence.known(walk.visitor)
            if not (site and ADDRESS in site.settled and host.allowance):
                continue
            if walk.pages or self._runner.is_running(host):
                is_idle = self._fetcher.is_idle(now)
                self.next_due = now + (_PAUSE if is_idle or self._fetcher.is_fetching else _NO_SPARE_PAUSE)
                return self._next_fetch(host, walk, guard, now) if is_idle else []
            target = self._targets.of(host, walk.visitor, walk.visitor.line.page)
            if walk.visitor.time >= walk.next_reading and (outsider := self._targets.request(target, now)):
                walk.next_reading, self.next_due = now + host.allowance.seconds / _WALKS_A_KEEP, now + _PAUSE
                return list(self._runner.start(host, read_sitemaps(outsider, walk.pages), 0, now))
        return []

    def _next_fetch(self, host: Host, walk: _Walk, guard: Guard, now: float) -> list[object]:
        for _ in range(min(_LOOKS_A_STEP, len(walk.pages))):
            target = self._targets.of(host, walk.visitor, walk.pages.popleft())
            if guard.allows_listed((target.key, target.variant)) and (
                steps := self._fetcher.fetch_listed(target, now)
            ):
                return [*steps]
        return []
