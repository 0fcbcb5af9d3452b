"""Chooses the pages that a rules file names, waiting briefly for those that are being warmed."""

import json
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .profile import HINT_TAG
from .reply import Reply, own_reply
from .request import NO_REFERRER, Key, Line, Request
from .warming.guard import links_to

if TYPE_CHECKING:
    from .engine import Engine

MOST_HINTS = 3
MOST_WAITING = 256
LONGEST_WAIT = 1.0

_LEAST_CHANCE = 0.1  # below it, a prefetch mostly wastes the visitor's bandwidth
_CANDIDATES = 10
_PREDICTIONS_A_STEP = 3
_WARMER_LAG = 0.05  # it learns of the view in its own time
_FRESH_FOR = 1.0  # the prefetch has yet to arrive


@dataclass
class _Order:
    request: Request  # for the rules
    view: Request  # for the page that they belong to
    candidates: list[str] | None = None


class HintDesk:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._orders: deque[_Order] = deque()
        self._answered = self._named = self._shed = 0

    def take(self, request: Request, view: Request, now: float) -> Reply | None:
        """No hints at once, or None if `step` will answer."""
        if self._engine.warmer.knowledge is None:
            return self._reply([], now)
        if len(self._orders) >= MOST_WAITING:
            self._shed += 1
            return self._reply([], now)
        self._orders.append(_Order(request, view))
        return None

    def step(self, now: float) -> None:
        if not self._orders:
            return
        under_way = {flight.request.key for flight in self._engine.departures.flights}
        predictions = _PREDICTIONS_A_STEP
        for _ in range(len(self._orders)):
            order = self._orders.popleft()
            late = now - order.request.time >= LONGEST_WAIT
            pages: list[str] | None = []
            try:
                if order.candidates is None and predictions and not self._is_unread(order.view, under_way):
                    predictions -= 1
                    order.candidates = self._candidates(order.view)
                pages = self._choose(order, under_way, late, now)
            finally:
                # After a fault in the model too, the browser gets its answer.
                if pages is None:
                    self._orders.append(order)
                else:
                    self._engine.answer(order.request, self._reply(pages, now))

    def dismiss(self, now: float) -> None:
        """Answers all that wait, with no hints."""
        while self._orders:
            self._engine.answer(self._orders.popleft().request, self._reply([], now))

    def figures(self) -> dict[str, int]:
        return {"rules": self._answered, "named": self._named, "shed": self._shed}

    def _is_unread(self, view: Request, under_way: set[Key]) -> bool:
        """Whether the page's links are yet to be known. A browser asks as soon as it has the head."""
        entry = self._engine.store.find(view)
        return view.key in under_way if entry is None else entry.links is None

    def _candidates(self, view: Request) -> list[str]:
        entry = self._engine.store.find(view)
        if entry is None or not entry.links:
            return []
        return [
            page
            for page, chance in self._engine.warmer.likely_next(view, _CANDIDATES)
            if chance >= _LEAST_CHANCE and links_to(entry.links, page)
            if not page.startswith(("//", "/\\"))  # to a browser, that names another host
        ]

    def _choose(self, order: _Order, under_way: set[Key], late: bool, now: float) -> list[str] | None:
        """None means that waiting may bring better hints."""
        if order.candidates is None:
            self._shed += late
            return [] if late else None
        view, best = order.view, order.candidates[:MOST_HINTS]
        if not late and any((view.profile.site, page) in under_way for page in best):
            return None
        ready = [page for page in order.candidates if self._is_ready(view, page, now)][:MOST_HINTS]
        return None if ready != best and now - order.request.time < _WARMER_LAG else ready

    def _is_ready(self, view: Request, page: str, now: float) -> bool:
        line = Line(b"GET %b HTTP/1.1" % page.encode())
        entry = self._engine.store.find(Request(line, view.profile, NO_REFERRER, view.client, now))
        return entry is not None and entry.is_page and entry.expires - now > _FRESH_FOR

    def _reply(self, pages: list[str], now: float) -> Reply:
        self._answered += 1
        self._named += len(pages)
        return rules_reply(pages, now)


def rules_reply(pages: list[str], now: float) -> Reply:
    rules = [{"source": "list", "urls": pages, "eagerness": "immediate", "tag": HINT_TAG}] if pages else []
    text = json.dumps({"prefetch": rules})
    return own_reply(200, None, now, text, media_type="application/speculationrules+json")
