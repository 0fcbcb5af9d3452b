"""Values each possible fetch, and makes the best of them while the budget and the origin allow."""

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING

from ..entry import Entry
from ..flight import Flight
from ..reasons import Reason
from ..request import Request
from .agenda import Agenda
from .guard import may_anticipate
from .health import NOISE, Health
from .ledger import Ledger
from .targets import Target, Targets, usable_until

if TYPE_CHECKING:
    from ....model.site import Site
    from ..engine import Engine

_LONGEST_REST = 60.0  # of a page whose fetch came to nothing


class Fetcher:
    def __init__(
        self, engine: "Engine", targets: Targets, ledger: Ledger, model_of: Callable[[str], "Site | None"]
    ) -> None:
        self.agenda = Agenda()
        self.health = Health()
        self.flights: dict[Flight, Target] = {}
        self.least_value = 0.0  # whatever the budget would allow
        self._engine = engine
        self._targets = targets
        self._ledger = ledger
        self._model_of = model_of

    @property
    def threshold(self) -> float:
        return max(self._ledger.budget.threshold, self.least_value)

    def consider(self, target: Target, now: float) -> None:
        if not self._is_watched(target, now) and (value := self._value(target, now)) >= self.threshold:
            self.agenda.offer(target, value)

    def watch(self, target: Target, entry: Entry) -> None:
        """Thinks of the page again in time to replace this copy before it expires."""
        self.agenda.remind(target, _renewal(target, entry))

    def next_fetch(self) -> float:
        """When `fetch` has something to do, if nothing changes."""
        if (
            not self.agenda
            or self._ledger.budget.balance < 1
            or len(self.flights) >= self._engine.settings.prefetch.concurrency
            or self.agenda.best < self.threshold
        ):
            return inf
        return self.health.paused_until

    def fetch(self, now: float) -> None:
        """Launches the best on offer, unless its value has fallen while it waited."""
        target = self.agenda.take()
        value = self._value(target, now)
        if value < max(self.threshold, 0.9 * self.agenda.best):
            if value >= self.threshold:
                self.agenda.offer(target, value)
        elif (request := self._request_if_needed(target, now)) and (
            flight := self._engine.warm(request, now)
        ):
            self.flights[flight] = target
            self._ledger.budget.spend()

    def landed(self, flight: Flight, entry: Entry | None, now: float) -> Target | None:
        """The target, if the flight was one of ours."""
        target = self.flights.pop(flight, None)
        if target is None:
            return None
        self._ledger.warmed(target, flight, entry)
        lifetime = target.likely_lifetime
        if flight.reason is Reason.PURGED:
            self.agenda.remind(target, now)
        elif entry is None or usable_until(entry) <= now:
            target.resting_until = now + min(lifetime / 2, _LONGEST_REST)
        elif flight.stale and usable_until(entry) < usable_until(flight.stale) + lifetime / 4:
            # The origin is a cache itself, or has a fixed Expires, so asking early gains nothing.
            target.resting_until = usable_until(entry)
        return target

    def _is_watched(self, target: Target, now: float) -> bool:
        """Whether a copy for everyone will last until its reminder. Most candidates end here."""
        due = target.due
        if due is None or due <= now:
            return False
        variants = self._engine.store.variants((target.host.site, target.page))
        return any(
            entry.address is None and target.variant in entry.variants and usable_until(entry) > due
            for entry in variants
        )

    def _value(self, target: Target, now: float) -> float:
        """The waiting that a fetch is expected to save, in fetches of the site's usual length."""
        host = target.host
        chance = host.demand.chance(target, now, target.likely_lifetime)
        return chance * (target.likely_cost + NOISE) / (host.cost + NOISE)

    def _request_if_needed(self, target: Target, now: float) -> Request | None:
        host = target.host
        if target.lifetime == 0:
            return None
        if now < target.resting_until:
            self.agenda.remind(target, target.resting_until)
            return None
        model, subject = self._model_of(host.name), ((host.site, target.page), target.variant)
        if model is None or not may_anticipate(
            self._engine, model, subject, now, target.people, target.linked
        ):
            return None
        request = self._targets.request(target, now)
        entry = request and self._engine.store.find(request)
        if entry and now < _renewal(target, entry):
            self.watch(target, entry)
            return None
        return request


def _renewal(target: Target, entry: Entry) -> float:
    lifetime = target.likely_lifetime
    return usable_until(entry) - min(2 * target.likely_cost + lifetime / 100, lifetime / 2)
