"""The ways of spending less time waiting that a replay compares with a plain cache."""

from typing import Any

import numpy as np

from ...config.settings import Settings
from ...model.site import Site
from ..core.http.reasons import Outcome
from ..core.http.reply import Reply
from ..core.request.profile import Key
from ..core.request.request import Request
from ..core.warming.targets import request_for
from ..core.warming.visitors import visitor_id
from .stage import FetchTime, Stage


class Warming(Stage):
    """forecache itself."""

    _now = 0.0

    def begin_scoring(self) -> None:
        super().begin_scoring()
        # Otherwise fetches earned before the scored period could be spent in it.
        self.engine.warmer.ledger.start_afresh()

    def _next_due(self) -> float:
        return max(self.engine.warmer.next_due(), self._now)

    def _work(self, now: float) -> None:
        self._now = now
        self._run_commands(now)
        while self.engine.step_warming(now):
            self._run_commands(now)


class Revalidating(Stage):
    """The origin allows stale answers while a page is fetched again."""

    def __init__(self, settings: Settings, cache_control: str, fetch_time: FetchTime) -> None:
        super().__init__(settings, cache_control, fetch_time)
        self._staleness: list[float] = []

    def begin_scoring(self) -> None:
        super().begin_scoring()
        self._staleness.clear()

    def view(self, request: Request) -> Reply | None:
        entry = self.engine.store.find(request)
        reply = super().view(request)
        if entry and reply and reply.outcome is Outcome.STALE:
            self._staleness.append(request.time - entry.expires)
        return reply

    def figures(self) -> dict[str, Any]:
        median, high = np.percentile(self._staleness or [0], [50, 95]).round(1).tolist()
        stale = {"stale_answers": len(self._staleness), "stale_seconds": {"median": median, "p95": high}}
        return super().figures() | stale


class _Guarded(Stage):
    """Bound by the warmer's own rules on what may be asked for."""

    def __init__(self, settings: Settings, cache_control: str, fetch_time: FetchTime) -> None:
        super().__init__(settings, cache_control, fetch_time)
        self._openers: dict[Key, set[str]] = {}  # the first two of each page

    def _model(self, request: Request) -> Site | None:
        model = self.engine.warmer.model
        return model.site(request.profile.host) if model else None

    def _may_ask(self, request: Request, key: Key) -> bool:
        model, people = self._model(request), len(self._openers.get(key, ()))
        return model is not None and self.engine.warmer.guard.allows(model, (key, b""), people)

    def view(self, request: Request) -> Reply | None:
        reply = super().view(request)
        openers = self._openers.setdefault(request.key, set())
        if len(openers) < 2:
            openers.add(request.client)
        return reply


class Published(_Guarded):
    """After each view, fetches the one page that the published method names."""

    def view(self, request: Request) -> Reply | None:
        reply = super().view(request)
        engine, now, visitor = self.engine, request.time, visitor_id(request)
        visit = engine.warmer.visitors.visit(visitor, now)
        engine.warmer.visitors.moved(visitor, visit, request.line.page, now)
        model = self._model(request)
        for page, _ in model.predict(visit.pages, 1, "published") if model else ():
            ahead = self._may_ask(request, request.profile.key(page)) and request_for(
                request.profile, page, now
            )
            entry = ahead and engine.store.find(ahead)
            if ahead and not (entry and now < entry.expires):
                engine.warm(ahead, now)
        self._work(now)
        return reply


class Clairvoyant(_Guarded):
    """Knows every view in advance, so it makes each of the plain cache's fetches just in time."""

    def _foresaw(self, request: Request) -> bool:
        return self._may_ask(request, request.key)
