"""Decides how a request that the store cannot answer reaches the origin: alone, shared, or as it came."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .budgets import CrawlerBudgets
from .commands import Fetch
from .entry import Entry
from .flight import Flight, Kind, Waiter
from .outsider import outsider_profile, outsider_request
from .paths import has_token, is_action, may_act, may_work_once
from .purge import Purge
from .reasons import Reason
from .reply import Reply, own_reply
from .request import Request
from .response import Response

if TYPE_CHECKING:
    from .engine import Engine

ALONE_AFTER = 2  # flights waited for in vain
_MOST_COOKIE_VARIANTS = 24  # of one URL, so that made-up values cannot push out the real ones


class Departures:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self.flights: set[Flight] = set()  # those whose answer may be stored
        self.budgets = CrawlerBudgets({})
        self._joinable: dict[object, Flight] = {}

    def miss(self, waiter: Waiter, entry: Entry | None, now: float) -> Reply | None:
        """`entry` is a copy that suits the request but cannot answer it as it is."""
        engine, request, profile = self._engine, waiter.request, waiter.request.profile
        unshareable = engine.memory.why_unshareable(request.subject)
        if reason := self._why_pass(request, entry, unshareable, now):
            return self.pass_on(request, now, reason)
        if "only-if-cached" in profile.directives:
            return self._refuse(request, now)
        if waiter.rounds > ALONE_AFTER + 1:
            return self.pass_on(request, now, unshareable or Reason.PURGED)

        alone = profile.personal is not None or waiter.rounds >= ALONE_AFTER
        outsider = not alone and not waiter.failures and self._needs_outsider(request, entry, now)
        if not outsider and (unshareable or (entry is None and b"range" in profile.changing)):
            alone = True
        if alone and request.cookies.left_out:
            return self.pass_on(request, now, unshareable or Reason.NEEDS_COOKIES)
        stale = entry if not alone and _serves_while_revalidating(entry, request, now) else None
        flight = None if alone else self._under_way(request, outsider, or_warming=not waiter.rounds)
        if flight is None:
            if refusal := self._refuse(request, now):
                return refusal
            flight = self._send(request, entry, now, alone, outsider)
            flight.rounds, flight.failures = waiter.rounds, waiter.failures
            if stale is not None:
                flight.leader = None
            if flight.leader is request:
                return None
        if stale is not None:
            return engine.serve_as_it_is(waiter, stale, now)
        flight.waiters.append(waiter)
        return None

    def warm(self, request: Request, now: float) -> Flight | None:
        if self._under_way(request, outsider=False, or_warming=True):
            return None
        flight = self._launch_as_outsider(request, self._slot(request, outsider=True), now)
        flight.warming = True
        return flight

    def fetch_behind(self, request: Request, answer: Response, now: float) -> None:
        """Has an outsider ask for the asset that a signed-in visitor has just had."""
        memory = self._engine.memory
        if memory.why_unshareable(request.subject) or memory.open_to_outsiders(request.subject, now) is False:
            return
        outsider = self._as_outsider(request, answer.vary, now)
        stored = self._engine.store.find(outsider)
        if (
            self._may_repeat(request)
            and not (stored and now < stored.expires)
            and (flight := self.warm(outsider, now))
        ):
            flight.like = answer

    def _may_repeat(self, request: Request) -> bool:
        """Whether a GET may be sent again in another form, with no risk that it worked only once."""
        page = request.line.page
        return not may_act(page) and (
            self._engine.memory.has_answered(request.subject) or not may_work_once(page)
        )

    def purged(self, purge: Purge) -> None:
        """An answer's tags are not known until it lands."""
        for flight in self.flights:
            if purge.scope == "tag":
                flight.purges.append(purge)
            elif purge.covers(flight.request.key):
                flight.purges = [purge]
                self.close_to_newcomers(flight)

    def ended(self, flight: Flight) -> None:
        self.close_to_newcomers(flight)
        self.flights.discard(flight)

    def close_to_newcomers(self, flight: Flight) -> None:
        if self._joinable.get(flight.slot) is flight:
            del self._joinable[flight.slot]

    def _under_way(self, request: Request, outsider: bool, or_warming: bool) -> Flight | None:
        flight = self._joinable.get(self._slot(request, outsider))
        return flight or (self._joinable.get(self._slot(request, outsider=True)) if or_warming else None)

    def _send(self, request: Request, entry: Entry | None, now: float, alone: bool, outsider: bool) -> Flight:
        if alone:
            return self._launch(Kind.SOLO, request, entry, now, None)
        slot = self._slot(request, outsider)
        if not outsider:
            return self._launch(Kind.SHARED, request, entry, now, slot)
        return self._launch_as_outsider(self._as_outsider(request, (), now), slot, now)

    def _as_outsider(self, request: Request, vary: Iterable[bytes], now: float) -> Request:
        stored = [name for variant in self._engine.store.variants(request.key) for name in variant.vary]
        profile = outsider_profile(request.profile, [*vary, *stored], self._engine.vocabulary)
        return outsider_request(profile, request.line.page, now, request.cookies.variant)

    def _launch_as_outsider(self, request: Request, slot: object, now: float) -> Flight:
        flight = self._launch(Kind.SHARED, request, self._engine.store.find(request), now, slot)
        flight.leader, flight.outsider = None, True
        return flight

    def _why_pass(
        self, request: Request, entry: Entry | None, unshareable: Reason | None, now: float
    ) -> Reason | None:
        line, profile = request.line, request.profile
        if self._engine.rules.of(profile.host, line.page).bypass:
            return Reason.RULE
        if profile.personal not in (None, Reason.AUTHORIZATION):
            return profile.personal
        if "no-store" in profile.directives:
            return Reason.REQUEST_NO_STORE
        if entry is None and not line.is_get:
            return Reason.METHOD
        if line.tracked and entry is None:
            # Trying a one-time link without its parameters first would use it up.
            single_use = is_action(line.page) or has_token(line.page)
            if unshareable or profile.personal or single_use:
                return Reason.TRACKED
        if request.cookies.left_out and entry is None and not self._may_repeat(request):
            return Reason.NEEDS_COOKIES
        if request.cookies.variant and entry is None:
            others = {
                each.variants for each in self._engine.store.variants(request.key) if now < each.expires
            }
            if len(others) >= _MOST_COOKIE_VARIANTS and not any(
                request.cookies.variant in each for each in others
            ):
                return Reason.VARIANTS
        return None

    def _needs_outsider(self, request: Request, entry: Entry | None, now: float) -> bool:
        """A guess is shared between addresses only in the form that the origin gave to an outsider."""
        is_open = self._engine.memory.open_to_outsiders(request.subject, now)
        if is_open is not None:
            return is_open
        entry = entry or self._engine.store.find(request, any_address=True)
        return entry is not None and entry.terms.guessed and entry.address != request.whence

    def _slot(self, request: Request, outsider: bool) -> object:
        """Requests with equal slots expect the same response, as far as the stored variants tell."""
        variants = self._engine.store.variants(request.key)
        selector = request.select(variants[0].vary) if variants else None
        return request.subject, request.profile.partition, selector, outsider

    def _launch(self, kind: Kind, request: Request, entry: Entry | None, now: float, slot: object) -> Flight:
        if entry is None:
            forward = "vary-miss" if self._engine.store.variants(request.key) else "uri-miss"
        else:
            forward = "stale" if now >= entry.expires else "request"
        flight = Flight(kind, request, now, forward)
        flight.stale, flight.slot = entry, slot
        self.flights.add(flight)
        if slot is not None:
            self._joinable[slot] = flight
        self._engine.commands.append(Fetch(flight))
        return flight

    def pass_on(self, request: Request, now: float, reason: Reason | None = None) -> Reply | None:
        if refusal := self._refuse(request, now):
            return refusal
        reason = reason or (request.profile.passes if request.line.reads else None) or Reason.METHOD
        forward = "method" if reason is Reason.METHOD else "bypass"
        self._engine.commands.append(Fetch(Flight(Kind.PASS, request, now, forward, reason)))
        return None

    def _refuse(self, request: Request, now: float) -> Reply | None:
        """The answer to a request that may not cost the origin a fetch."""
        profile = request.profile
        if (
            "only-if-cached" in profile.directives
            and request.line.reads
            and self._engine.settings.cache.enabled
        ):
            return own_reply(503 if profile.hinted else 504, Reason.NOT_STORED, now)
        crawler = profile.agent.crawler
        if (
            crawler
            and request.line.page != "/robots.txt"
            and (wait := self.budgets.spend(self._engine.kind_of(crawler, request.client), now))
        ):
            return own_reply(429, Reason.CRAWLER_BUDGET, now, lines=b"Retry-After: %d\r\n" % wait)
        return None


def _serves_while_revalidating(entry: Entry | None, request: Request, now: float) -> bool:
    """RFC 5861 §3."""
    if entry is None or request.profile.directives:
        return False
    return 0 <= now - entry.expires < entry.terms.while_revalidating
