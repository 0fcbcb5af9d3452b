"""Decides what becomes of each request. Events and the time go in, commands come out."""

import logging
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from ...config.settings import Settings
from ...model.crawlers.identify import Crawler
from .budgets import CrawlerBudgets
from .codings import PLAIN
from .commands import Announce, Answer, Command, Fetch, Prepare
from .entry import Entry
from .flight import Flight, Kind, Waiter
from .forwarded import Networks
from .hints import Hints
from .landings import Landings
from .memory import Memory
from .outsider import outsider_profile, outsider_request
from .paths import PathRules, has_token, is_action
from .profile import Vocabulary
from .purge import Purge
from .reasons import Outcome, Reason
from .reply import Reply, cache_status, own_reply
from .request import Request
from .store import Store
from .warming.warmer import Warmer

_MOST_ROUNDS = 2

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.commands: deque[Command] = deque()
        self.store = Store(settings.cache.max_size)
        self.memory = Memory()
        self.flights: set[Flight] = set()  # those whose answer may be stored
        self.joinable: dict[object, Flight] = {}
        self.landings = Landings(self)
        self._parked: dict[Entry, list[Waiter]] = {}
        self.hints: Hints | None = None
        self.cut_off = False  # from a fleet that it belongs to
        # The live server knows a fake crawler from a real one, and does not charge its fetches to the real.
        self.kind_of: Callable[[Crawler, str], str] = lambda crawler, address: crawler.kind
        self.configure(settings)
        self.warmer = Warmer(self)

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.vocabulary = Vocabulary(settings)
        self.rules = PathRules(settings.cache.rules)
        self.hints = (
            (self.hints or Hints(self)) if settings.hints.enabled and settings.cache.enabled else None
        )
        self._purgers = Networks(settings.cache.purge_from)
        self._budgets = CrawlerBudgets({str(kind): size for kind, size in settings.crawlers.budgets.items()})
        self.store.capacity = settings.cache.max_size

    def handle(self, request: Request, now: float, waiter: Waiter | None = None) -> Reply | None:
        """The reply if there is one at once. Otherwise it comes as an Answer, or from a flight's landing."""
        line, profile = request.line, request.profile
        if self.hints is not None and self.hints.claims(request):
            return self.hints.answer(request, now)
        if not line.reads or profile.passes is not None:
            return self._purge_request(request, now) if line.method == "PURGE" else self._pass(request, now)
        entry = self.store.find(request)
        if entry is not None:
            if line.tracked and 300 <= entry.status < 400:
                return self._pass(request, now, Reason.TRACKED)
            if self._satisfies(entry, request, now) if profile.directives else now < entry.expires:
                body = entry.by_choice[profile.choice]
                if body is not None and now < entry.expires:
                    return self.deliver(request, entry, entry.hit(request, body, now))
                return self._serve_as_it_is(waiter or Waiter(request), entry, now)
        return self._miss(waiter or Waiter(request), entry, now)

    def deliver(self, request: Request, entry: Entry | None, reply: Reply) -> Reply:
        """Every reply made from an entry or from the origin's answer leaves through here."""
        profile = request.profile
        if entry is not None and not profile.agent.sweeps and reply.origin_time is None:
            entry.uses += 1
        if profile.views and reply.is_page and request.line.is_get:
            try:
                self.warmer.saw(request, entry, reply)
            except Exception:
                _log.exception("Warming failed. Serving goes on.")
        if self.hints is not None:
            return self.shielded(self.hints.dress, request, entry, reply) or reply
        return reply

    def shielded(self, extra: Callable[..., _Result], *arguments: object) -> _Result | None:
        """A fault in warming, hints or the fleet never fails a request."""
        try:
            return extra(*arguments)
        except Exception:
            _log.exception("%s failed. Serving goes on.", extra.__qualname__)
            return None

    def resume(self, waiter: Waiter, now: float) -> None:
        """Decides again for a request that has waited in vain."""
        self.answer(waiter.request, self.handle(waiter.request, now, waiter))

    def answer(self, request: Request, reply: Reply | None) -> None:
        if reply is not None:
            self.commands.append(Answer(request, reply))

    def serve(
        self,
        waiter: Waiter,
        entry: Entry,
        now: float,
        lines: bytes,
        outcome: Outcome,
        reason: Reason | None = None,
        origin_time: float | None = None,
    ) -> Reply | None:
        """A reply from `entry`, or None if the visitor must first wait for it to be decoded."""
        request = waiter.request
        body = entry.by_choice[request.profile.choice]
        if body is None:
            self._parked.setdefault(entry, []).append(
                waiter._replace(served=(lines, outcome, reason, origin_time))
            )
            self.commands.append(Prepare(entry, urgent=True))
            return None
        return self.deliver(
            request, entry, entry.answer(request, body, now, lines, outcome, reason, origin_time)
        )

    def prepared(self, entry: Entry, contents: dict[bytes, bytes], links: bytes, now: float) -> None:
        if entry.links is None:
            entry.extend(contents, links)
            if entry.recodable and PLAIN not in entry.bodies:
                entry.keep_to_its_coding()
            if entry in self.store:
                self.store.resized(entry)
        for waiter in self._parked.pop(entry, ()):
            if waiter.served and entry.recodable:
                self.answer(waiter.request, self.serve(waiter, entry, now, *waiter.served))
            else:
                self.resume(waiter, now)

    def purge(self, purge: Purge, now: float, announce: bool = True) -> None:
        self.store.purge(purge, now)
        for flight in self.flights:
            if purge.scope == "tag":
                flight.purges.append(purge)
            elif purge.covers(flight.request.key):
                flight.purges = [purge]
                self.landings.close_to_newcomers(flight)
        self.shielded(self.warmer.purged, purge, now)
        if announce:
            self.commands.append(Announce(purge))

    def warm(self, request: Request, now: float) -> Flight | None:
        """Fetches or revalidates for an outsider's request, unless that is under way already."""
        slot = self._slot(request, outsider=True)
        if slot in self.joinable or self._slot(request, outsider=False) in self.joinable:
            return None
        flight = self._launch(Kind.SHARED, request, self.store.find(request), now, slot)
        flight.leader, flight.outsider, flight.warming = None, True, True
        return flight

    def _satisfies(self, entry: Entry, request: Request, now: float) -> bool:
        """RFC 9111 §5.2.1, except that reloading cannot be used to hammer the origin."""
        wishes = request.profile.directives
        if now >= entry.expires:
            return now - entry.expires < min(wishes.get("max-stale") or 0, entry.terms.if_down)
        max_age = wishes.get("max-age")
        too_old = max_age is not None and now - entry.born >= max_age
        if "no-cache" in wishes or too_old or entry.expires - now < (wishes.get("min-fresh") or 0):
            return not self.memory.may_force(request.key, now)
        return True

    def _serve_as_it_is(self, waiter: Waiter, entry: Entry, now: float) -> Reply | None:
        status = cache_status(f"; hit; ttl={int((entry.expires - now) // 1)}")
        return self.serve(waiter, entry, now, status, Outcome.HIT if now < entry.expires else Outcome.STALE)

    def _miss(self, waiter: Waiter, entry: Entry | None, now: float) -> Reply | None:
        request = waiter.request
        line, profile = request.line, request.profile
        unshareable = self.memory.why_unshareable(request.key)
        if reason := self._why_pass(request, entry, unshareable):
            return self._pass(request, now, reason)
        if "only-if-cached" in profile.directives:
            return self._refuse(request, now)

        alone = profile.personal is not None or waiter.rounds >= _MOST_ROUNDS
        outsider = not alone and not waiter.failures and self._needs_outsider(request, entry, now)
        if not outsider:
            part = entry is None and b"range" in (profile.conditions or ())
            alone = alone or part or unshareable is not None
        slot = None if alone else self._slot(request, outsider)
        flight = self.joinable.get(slot)
        if flight is None and slot is not None and not waiter.rounds:
            flight = self.joinable.get(self._slot(request, outsider=True))
        in_background = (
            entry is not None
            and 0 <= now - entry.expires < entry.terms.while_revalidating
            and not profile.directives
            and not alone
        )
        if flight is None:
            if refusal := self._refuse(request, now):
                return refusal
            if outsider:
                vary = [name for variant in self.store.variants(request.key) for name in variant.vary]
                sent = outsider_request(outsider_profile(profile, vary, self.vocabulary), line.page, now)
                flight = self._launch(Kind.SHARED, sent, self.store.find(sent), now, slot)
            else:
                flight = self._launch(Kind.SOLO if alone else Kind.SHARED, request, entry, now, slot)
            flight.outsider = outsider
            flight.failures = waiter.failures
            if not (outsider or in_background):
                return None
            flight.leader = None
        if entry is not None and in_background:
            return self._serve_as_it_is(waiter, entry, now)
        flight.waiters.append(waiter)
        return None

    def _why_pass(self, request: Request, entry: Entry | None, unshareable: Reason | None) -> Reason | None:
        line, profile = request.line, request.profile
        if self.rules.of(profile.host, line.page).bypass:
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
        return None

    def _needs_outsider(self, request: Request, entry: Entry | None, now: float) -> bool:
        """A guess is shared between addresses only in the form that the origin gave to an outsider."""
        is_open = self.memory.open_to_outsiders(request.key, now)
        if is_open is not None:
            return is_open
        entry = entry or self.store.find(request, any_address=True)
        return entry is not None and entry.terms.guessed and entry.address != request.client

    def _slot(self, request: Request, outsider: bool) -> object:
        """Requests with equal slots expect the same response, as far as the stored variants tell."""
        variants = self.store.variants(request.key)
        selector = request.select(variants[0].vary) if variants else None
        return request.key, request.profile.partition, selector, outsider

    def _launch(self, kind: Kind, request: Request, entry: Entry | None, now: float, slot: object) -> Flight:
        if entry is None:
            forward = "vary-miss" if self.store.variants(request.key) else "uri-miss"
        else:
            forward = "stale" if now >= entry.expires else "request"
        flight = Flight(kind, request, now, forward)
        flight.stale, flight.slot = entry, slot
        self.flights.add(flight)
        if slot is not None:
            self.joinable[slot] = flight
        self.commands.append(Fetch(flight))
        return flight

    def _pass(self, request: Request, now: float, reason: Reason | None = None) -> Reply | None:
        if refusal := self._refuse(request, now):
            return refusal
        reason = reason or (request.profile.passes if request.line.reads else None) or Reason.METHOD
        forward = "method" if reason is Reason.METHOD else "bypass"
        self.commands.append(Fetch(Flight(Kind.PASS, request, now, forward, reason)))
        return None

    def pass_as_it_came(self, request: Request, now: float) -> None:
        self.answer(request, self._pass(request, now, Reason.TRACKED))

    def _refuse(self, request: Request, now: float) -> Reply | None:
        """The answer to a request that may not cost the origin a fetch."""
        profile = request.profile
        if "only-if-cached" in profile.directives and request.line.reads:
            return own_reply(503 if profile.hinted else 504, Reason.NOT_STORED, now)
        crawler = profile.agent.crawler
        if (
            crawler
            and request.line.page != "/robots.txt"
            and (wait := self._budgets.spend(self.kind_of(crawler, request.client), now))
        ):
            return own_reply(429, Reason.CRAWLER_BUDGET, now, lines=b"Retry-After: %d\r\n" % wait)
        return None

    def _purge_request(self, request: Request, now: float) -> Reply:
        # Through a proxy on this machine, anybody's PURGE would come from loopback.
        if request.profile.relayed or request.client not in self._purgers:
            return own_reply(403, Reason.FORBIDDEN, now)
        try:
            purge = Purge.of_request(request)
        except ValueError:
            return own_reply(400, Reason.BAD_REQUEST, now)
        self.purge(purge, now)
        if self.cut_off:
            text = "Purged here. The fleet cannot be reached, and gets this purge when it can.\n"
            return own_reply(202, None, now, text)
        return own_reply(200, None, now, "Purged\n")
