"""Decides what becomes of each answer from the origin, and of everyone who waited for it."""

from collections.abc import Generator

from ..cache.entry import Entry
from ..cache.freshness import ABOUT_THE_REQUEST, Freshness, is_for_anyone, is_too_large
from ..cache.hit_for_miss import HitForMiss
from ..cache.policy import Policy
from ..cache.purge import Purge
from ..cache.set_cookies import CookieDefaults, set_cookies, without_set_cookie
from ..cache.store import Store
from ..evidence.comparison import Sample
from ..evidence.faults import is_faulty
from ..http.reasons import Outcome, Reason
from ..http.reply import Reply, cache_status
from ..http.response import Response
from ..request.request import Request
from .collapsing import Collapsing
from .fetch import Fetch, Kind
from .flight import Flight, Phase
from .flights import Flights
from .replies import from_entry, own_line, relayed
from .stale_answers import after_failure, cover, covering, error_for
from .steps import ALONE_AFTER, Announce, Answer, Ended, Prepare, Serve, Share, Steps
from .verdicts import entry_of, verdict_on, why_unshared

_PARTICULAR = ABOUT_THE_REQUEST | {400, 414}
_CUT_SHORT_FOR = 600  # after this, a page that has lost its end tag is taken to be meant so
_PASSING = (Reason.CODING, Reason.BUSY, Reason.EMPTY)  # the next answer may well be stored
_NEVER_STORED = (Reason.DISABLED, Reason.RULE)


class Completion:
    def __init__(
        self,
        policy: Policy,
        store: Store,
        hit_for_miss: HitForMiss,
        flights: Flights,
        collapsing: Collapsing,
        has_tier: bool,
    ) -> None:
        self.policy = policy
        self._store, self._hit_for_miss, self._flights = store, hit_for_miss, flights
        self._collapsing, self._has_tier = collapsing, has_tier
        self._defaults = CookieDefaults()

    def head(
        self, fetch: Fetch, response: Response, now: float
    ) -> Generator[object, None, tuple[Reply | None, bool]]:
        """Returns the visitor's head if the origin's body is to follow it, and whether to collect that."""
        flight = self._flights.of(fetch)
        assert flight
        flight.origin_time = now - flight.started
        flight.response = bare = response
        if b"set-cookie" in response.values or self.policy.settings.cache.vary_cookies:
            flight.response = bare = yield from self._read_cookies(flight, response, now)
        if flight.kind is Kind.PASS:
            if flight.request.line.writes and response.status < 400:
                yield from self._invalidate(flight.request, response)
            elif flight.leader and (stale := cover(self._store, flight.leader, flight, response.status, now)):
                flight.leader = None
                yield stale
            elif flight.request.line.is_get and flight.reason not in _NEVER_STORED:
                yield from self._learn_from_pass(flight, bare, now)
            yield from self._end(flight)
        elif response.status == 304 and flight.stale is not None:
            yield from self._revalidated(flight, flight.stale, bare, now)
        else:
            yield from self._judge(flight, bare, now)
        if flight.kind in (Kind.WARMING, Kind.CHECK):
            yield own_line(flight, response)
        return flight.leader and relayed(self.policy, flight, response), flight.phase is Phase.COLLECTING

    def complete(self, fetch: Fetch, content: bytes, now: float) -> Steps:
        flight = self._flights.of(fetch)
        assert flight and flight.response and isinstance(flight.verdict, Freshness)
        if is_too_large(len(content), self.policy.settings.cache):
            return self.abandoned(fetch, Reason.TOO_LARGE, now)
        if flight.verdict.guessed and flight.response.is_page:
            variants = self._store.variants(flight.request.key)
            earlier = next((each.sample() for each in variants if now < each.expires + _CUT_SHORT_FOR), None)
            if is_faulty(Sample.of(flight.response, content), earlier):
                return self.abandoned(fetch, Reason.EMPTY, now)
        return self.store(
            flight, entry_of(self.policy, self._store, flight, flight.response, content, flight.verdict), now
        )

    def abandoned(self, fetch: Fetch, reason: Reason, now: float) -> Steps:
        """The body is too long or too slow to keep anyone else waiting. The leader still gets it."""
        if flight := self._flights.of(fetch):
            yield from self._unstorable(flight, reason, now)

    def failed(self, fetch: Fetch, fault: Reason, now: float) -> Steps:
        if not (flight := self._flights.of(fetch)):
            return
        if flight.request.line.writes and fault in (Reason.TIMEOUT, Reason.BROKEN):
            yield from self._invalidate(flight.request, None)  # it may have been carried out
        flight.verdict, flight.response = fault, None
        if flight.phase is Phase.SENT:
            flight.origin_time = now - flight.started
            if leader := flight.leader:
                yield cover(self._store, leader, flight, None, now) or error_for(leader, flight, None, now)
        yield from self._end(flight)
        yield from after_failure(self._store, flight, None, now)

    def _read_cookies(
        self, flight: Flight, response: Response, now: float
    ) -> Generator[object, None, Response]:
        """Returns the response, less any Set-Cookie that need not keep it from the store."""
        request, cookies = flight.request, self.policy.headers.cookies
        if given := set_cookies(response, now) if b"set-cookie" in response.values else []:
            cookies.learn(name for name, _ in given)
        if flight.kind is not Kind.PASS and self.policy.settings.cache.vary_cookies:
            status = flight.stale.status if flight.stale and response.status == 304 else response.status
            if self._defaults.learn(request, status, given, cookies):
                yield Purge.of_page(request.profile.host, "/", prefix=True)
            flight.variants = self._defaults.variants(request, status, given)
        if given and self._defaults.changes_nothing(request, given, cookies):
            return without_set_cookie(response)
        return response

    def _learn_from_pass(self, flight: Flight, response: Response, now: float) -> Steps:
        """Otherwise a URL that is only ever asked for with cookies would never be stored."""
        request = flight.request
        if not (is_for_anyone(response) if request.profile.personal else request.cookies.left_out):
            return
        if (
            why_unshared(self.policy.judge(request, response, flight.started, now))
            or request.cookies.variant is None
        ):
            return
        if flight.reason in (Reason.COOKIE, Reason.IDENTITY) and self.policy.rule(request).warm:
            yield from self._collapsing.fetch_behind(request, response, now)
        self._hit_for_miss.mark_answered(request.subject, now)

    def _judge(self, flight: Flight, response: Response, now: float) -> Steps:
        verdict, leader, status = (
            verdict_on(self.policy, flight, response, now),
            flight.leader,
            response.status,
        )
        if status >= 500 and (
            isinstance(verdict, Reason) or covering(self._store, flight.request, status, now)
        ):
            flight.verdict = Reason.ORIGIN_ERROR
            if leader and (stale := cover(self._store, leader, flight, status, now)):
                flight.leader = None
                yield stale
            elif leader and leader.request.cookies.left_out:
                yield self._pass_leader(flight, leader.request, Reason.NEEDS_COOKIES, now)
            yield from self._end(flight)
            yield from after_failure(self._store, flight, status, now)
        elif isinstance(verdict, Reason):
            if leader and leader.request.is_trimmed:
                yield self._pass_leader(flight, leader.request, verdict, now)
            yield from self._unstorable(flight, verdict, now)
        else:
            flight.verdict, flight.phase = verdict, Phase.COLLECTING
            asker = leader and leader.request
            if asker and (
                asker.line.needs_own(status) or (asker.cookies.left_out and not verdict.is_shareable)
            ):
                yield self._pass_leader(flight, asker, Reason.EXPIRED, now)
            elif asker and asker.profile.conditions and not flight.is_as_asked:
                flight.demote_leader()

    def _pass_leader(self, flight: Flight, leader: Request, reason: Reason, now: float) -> Fetch | Answer:
        """The fetch left out this visitor's cookies or tracking parameters, and may have needed them."""
        flight.leader = None
        return self._collapsing.pass_on(leader, now, Reason.TRACKED if leader.line.tracked else reason)

    def _revalidated(self, flight: Flight, stale: Entry, not_modified: Response, now: float) -> Steps:
        response, content = stale.response().updated_by(not_modified, now), stale.original.content
        verdict = verdict_on(self.policy, flight, response, now)
        if flight.leader and flight.leader.request.cookies.left_out and (reason := why_unshared(verdict)):
            yield self._pass_leader(flight, flight.leader.request, reason, now)
        if isinstance(verdict, Freshness):
            yield from self.store(
                flight, entry_of(self.policy, self._store, flight, response, content, verdict, stale), now
            )
            return
        # The origin vouched for the body to this visitor alone, and any cookie is theirs.
        leader, flight.leader = flight.leader, None
        if leader and flight.is_purged(stale):
            yield leader.after(1)
        elif leader:
            once = entry_of(
                self.policy, self._store, flight, response, content, stale.freshness._replace(born=now), stale
            )
            told = cache_status(f"; fwd={flight.forward}; fwd-status=304", verdict)
            yield Serve(leader, once, told, Outcome.REVALIDATED, verdict, flight.origin_time)
        yield from self._unstorable(flight, verdict, now)

    def store(self, flight: Flight, entry: Entry, now: float) -> Steps:
        known, subject, shareable = self._hit_for_miss, flight.request.subject, entry.freshness.is_shareable
        if flight.phase is not Phase.COLLECTING:
            flight.demote_leader()  # no body has been on its way to them
        if flight.is_purged(entry) or flight.is_purged(flight.stale):
            flight.verdict = Reason.PURGED
            yield from self._end(flight)
            yield from (waiter.after(1) for waiter in flight.waiters)
            return
        yield from self._withdraw_if_gone(flight, entry.status)
        entry.warmed = flight.kind is Kind.WARMING
        self._store.add(entry, flight.request)
        if entry.is_unprepared:
            yield Prepare(entry)
        if flight.is_outsider:
            known.mark_refused(flight.request, False, now)
        if entry.address is None:
            known.mark_warmable(subject, shareable)
        known.mark(subject, why_unshared(entry.freshness))
        yield from self._end(flight, entry)
        for waiter in flight.waiters:
            request = waiter.request
            suits = entry.suits(request) and not request.line.needs_own(entry.status)
            may_have = suits and (shareable or request is flight.request)
            yield from_entry(waiter, flight, entry, now) if may_have else waiter.after(1)

    def _unstorable(self, flight: Flight, reason: Reason, now: float) -> Steps:
        assert flight.response
        known, subject, status = self._hit_for_miss, flight.request.subject, flight.response.status
        flight.verdict = reason
        if flight.is_outsider and (reason not in _PASSING or reason is Reason.EMPTY):
            known.mark_refused(flight.request, True, now)
        # What one visitor's credentials, range or oversized header brought back says nothing about the URL.
        particular = status in _PARTICULAR and not (status == 304 and flight.stale)
        is_news = (
            flight.stale
            or flight.is_outsider
            or status != 200
            or known.why_unshareable(subject) is not reason
        )
        if is_news and flight.request.profile.personal is None and not particular:
            if reason is not Reason.EMPTY:
                yield from self._withdraw_if_gone(flight, status)
            if reason not in _PASSING:
                known.mark_warmable(subject, False)
            if reason is not Reason.RESTRICTED:
                known.mark(subject, None if reason in _PASSING else reason)
        yield from self._end(flight)
        for waiter in flight.waiters:
            # After a refused outsider, visitors from one address may still share a fetch.
            may_share = flight.is_outsider and reason not in _PASSING and not waiter.request.is_trimmed
            yield waiter.after(1 if may_share else ALONE_AFTER)

    def _withdraw_if_gone(self, flight: Flight, status: int) -> Steps:
        """If the page is gone or private now, no variant of it on any node may cover a later failure."""
        key, reason = flight.request.key, flight.reason
        variants = self._store.variants(key)
        outdated = flight.tier_statuses.union(each.status for each in variants) - {None if reason else status}
        if (
            (flight.stale and (reason or flight.stale.status != status))
            or (outdated and status in (404, 410))
            or (outdated and flight.is_outsider and reason is Reason.PRIVATE)
        ):
            for entry in variants:
                self._store.remove(entry)
            if flight.phase is not Phase.LOOKING:
                yield Announce(Purge.of_page(key.host, key.page))

    def _end(self, flight: Flight, entry: Entry | None = None) -> Steps:
        request, reason, adopted = flight.request, flight.reason, flight.phase is Phase.LOOKING
        lookup = self._flights.end(flight)
        if self._has_tier and flight.kind is not Kind.PASS and not adopted:
            unshareable = self._hit_for_miss.why_unshareable(request.subject)
            may_retry = flight.response is None or reason in (Reason.ORIGIN_ERROR, Reason.PURGED)
            yield Share(lookup, None if unshareable else entry, may_retry, unshareable)
        asker = flight.waiters[0].request if flight.is_outsider and flight.waiters else request
        yield Ended(
            flight.kind, request, asker, flight.forward, flight.stale, flight.started, flight.origin_time,
            flight.response, reason, adopted, entry, flight.like and flight.like[0],
        )  # fmt: skip

    def _invalidate(self, request: Request, response: Response | None) -> list[Purge]:
        enabled = self.policy.settings.cache.enabled
        return Purge.after_write(request, response, self.policy.headers.page_of) if enabled else []
