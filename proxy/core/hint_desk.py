"""Chooses the pages that a rules file names, waiting briefly for those that are being warmed."""

import json
from collections import deque
from collections.abc import Callable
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

Then = Callable[[float], None]
"""Called with the time."""


@dataclass
class _Order:
    request: Request  # for the rules
    view: Request  # for the page that they belong to
    candidates: list[str] | None = None
    has_asked_fleet: bool = False  # for the candidates
    loans: int = 0  # pages that it awaits from the fleet

    def lent(self, now: float) -> None:
        self.loans -= 1


class HintDesk:
    def __init__(self, engine: "Engine") -> None:
        # A fleet's: puts its fresh response in the store if it has one, and calls back. False if it will not.
        self.lender: Callable[[Request, Then], bool] | None = None
        self._engine = engine
        self._orders: deque[_Order] = deque()
        self._answered = self._named = self._shed = 0

    def take(self, request: Request, view: Request, now: float) -> Reply | None:
        """No hints at once, or None if `step` will answer."""
        if self._engine.warmer.model is None:
            return self._reply([], now)
        if len(self._orders) >= MOST_WAITING:
            self._shed += 1
            return self._reply([], now)
        self._orders.append(order := _Order(request, view))
        self._borrow_for(order, [view], now)
        return None

    def may_borrow(self, request: Request) -> bool:
        """Whether a fleet may have a response to it, and this node has no fresh one."""
        profile, engine = request.profile, self._engine
        if self.lender is None or profile.personal or profile.passes or not request.line.is_get:
            return False
        entry = engine.store.find(request)
        is_fresh = entry is not None and request.time < entry.expires
        return not is_fresh and engine.memory.why_unshareable(request.subject) is None

    def borrow(self, request: Request, then: Then, now: float) -> None:
        """Calls `then` once the store has the best response that costs the origin nothing."""
        if not (self.lender and self.may_borrow(request) and self.lender(request, then)):
            then(now)

    def _borrow_for(self, order: _Order, views: list[Request], now: float) -> None:
        order.loans += len(views)
        for view in views:
            self.borrow(view, order.lent, now)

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
                if order.candidates is None and predictions and not self._is_unread(order, under_way):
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

    def _is_unread(self, order: _Order, under_way: set[Key]) -> bool:
        """Whether the page's links are yet to be known. A browser asks as soon as it has the head."""
        entry = self._engine.store.find(order.view)
        return order.loans > 0 or (order.view.key in under_way if entry is None else entry.links is None)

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
        if ready == best or late:
            return ready
        if now - order.request.time < _WARMER_LAG:
            return None
        if self.lender and not order.has_asked_fleet:
            order.has_asked_fleet = True
            self._borrow_for(order, [_click(view, page, now) for page in best], now)
        return None if order.loans else ready

    def _is_ready(self, view: Request, page: str, now: float) -> bool:
        entry = self._engine.store.find(_click(view, page, now))
        return entry is not None and entry.is_page and entry.expires - now > _FRESH_FOR

    def _reply(self, pages: list[str], now: float) -> Reply:
        self._answered += 1
        self._named += len(pages)
        return rules_reply(pages, now)


def _click(view: Request, page: str, now: float) -> Request:
    return Request(Line.for_page(page), view.profile, NO_REFERRER, view.client, now, (), view.cookies)


def rules_reply(pages: list[str], now: float) -> Reply:
    rules = [{"source": "list", "urls": pages, "eagerness": "immediate", "tag": HINT_TAG}] if pages else []
    text = json.dumps({"prefetch": rules})
    return own_reply(200, None, now, text, media_type="application/speculationrules+json")
