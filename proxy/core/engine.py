"""Decides what becomes of each request. Events and the time go in, commands come out."""

import logging
from collections import deque
from collections.abc import Callable
from math import floor
from typing import TypeVar

from ...config.settings import Settings
from ...model.crawlers.identify import Crawler
from .budgets import CrawlerBudgets
from .codings import PLAIN
from .commands import Announce, Answer, Command, Confirm, Prepare
from .departures import ALONE_AFTER, Departures
from .entry import Entry
from .flight import Flight, Waiter
from .forwarded import Networks
from .hints import Hints
from .landings import Landings
from .memory import Memory
from .origin_cookies import OriginCookies
from .paths import PathRules
from .purge import PURGE_METHODS, Purge
from .purge_answers import confirmation, refusal
from .purge_dialects import purge_asked_by
from .reasons import Outcome, Reason
from .reply import Reply, hit_status, own_reply
from .request import Request
from .store import Store
from .vocabulary import Vocabulary
from .warming.warmer import Warmer

_FIRST_SWEEP = 100
_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.commands: deque[Command] = deque()
        self.store = Store(settings.cache.max_size)
        self.memory = Memory()
        self.origin_cookies = OriginCookies()
        self.departures = Departures(self)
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
        self.vocabulary = Vocabulary(settings, self.origin_cookies)
        self.rules = PathRules(settings.cache.rules)
        if settings.hints.enabled and settings.cache.enabled:
            self.hints = self.hints or Hints(self)
        else:
            self.hints = None
        self._purgers = Networks(settings.cache.purge_from)
        self.departures.budgets = CrawlerBudgets(
            {str(kind): n for kind, n in settings.crawlers.budgets.items()}
        )
        self.store.bound = settings.cache.max_size
        self.memory.forget_unshareable()

    def handle(self, request: Request, now: float, waiter: Waiter | None = None) -> Reply | None:
        """The reply if there is one at once. Otherwise it comes as an Answer, or from a flight's landing."""
        line, profile = request.line, request.profile
        if self.hints is not None and self.hints.claims(request):
            return self.hints.answer(request, now)
        if not line.reads or profile.passes is not None:
            return (
                self._purge_request(request, now)
                if line.method in PURGE_METHODS
                else self.departures.pass_on(request, now)
            )
        if line.tracked and self.rules.of(profile.host, line.page).keep_tracking:
            return self.departures.pass_on(request, now, Reason.TRACKED)
        entry = self.store.find(request)
        if entry is not None:
            if entry.status != 200 and line.needs_own(entry.status):
                return self.departures.pass_on(request, now, Reason.TRACKED)
            usable = self._satisfies(entry, request, now) if profile.directives else now < entry.expires
            if usable:
                body = entry.by_choice[profile.choice]
                if body is not None and now < entry.expires:
                    return self.deliver(request, entry, entry.hit(request, body, now))
                return self.serve_as_it_is(waiter or Waiter(request), entry, now)
        return self.departures.miss(waiter or Waiter(request), entry, now)

    def deliver(self, request: Request, entry: Entry | None, reply: Reply) -> Reply:
        """Every reply made from an entry or from the origin's answer leaves through here."""
        profile = request.profile
        if entry is not None and not profile.sweeps and reply.origin_time is None:
            entry.uses += 1
        if reply.is_page and request.line.is_get:
            try:
                if profile.views:
                    self.warmer.saw(request, entry, reply)
                elif entry is not None:
                    self.warmer.glimpsed(request, entry)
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
                self.resume(waiter._replace(rounds=waiter.rounds + ALONE_AFTER), now)

    def purge(self, purge: Purge, now: float, announce: bool = True) -> None:
        self.store.purge(purge, now)
        self.departures.purged(purge)
        self.shielded(self.warmer.purged, purge, now)
        if announce:
            self.commands.append(Announce(purge))

    def warm(self, request: Request, now: float) -> Flight | None:
        """Fetches or revalidates for an outsider's request, unless that is under way already."""
        return self.departures.warm(request, now)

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

    def serve_as_it_is(self, waiter: Waiter, entry: Entry, now: float) -> Reply | None:
        status = hit_status(floor(entry.expires - now))
        return self.serve(waiter, entry, now, status, Outcome.HIT if now < entry.expires else Outcome.STALE)

    def _purge_request(self, request: Request, now: float) -> Reply | None:
        # Through a proxy on this machine, anybody's PURGE would come from loopback.
        if request.profile.relayed or request.client not in self._purgers:
            return own_reply(403, Reason.FORBIDDEN, now)
        if not self.settings.cache.enabled:
            return self.departures.pass_on(request, now, Reason.DISABLED)  # the origin may be a cache
        try:
            purge = purge_asked_by(request, self.vocabulary.page_of)
        except ValueError as cause:
            return refusal(cause, now)
        self.purge(purge, now)
        self.store.sweep(_FIRST_SWEEP)
        if not self.store.is_sweeping(purge):
            return confirmation(purge, self.cut_off, now)
        self.commands.append(Confirm(request, purge))
        return None
