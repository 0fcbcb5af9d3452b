"""Decides what becomes of each answer from the origin, and of everyone who waited for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from .codings import PLAIN
from .commands import Prepare
from .departures import ALONE_AFTER
from .entry import Entry, audience_of, hidden_fields, is_recodable
from .fallback import Fallback
from .fields import serialise
from .flight import Flight, Kind, Waiter
from .policy import ABOUT_THE_REQUEST, Terms, is_for_anyone, judge
from .purge import Purge
from .reasons import Outcome, Reason
from .reply import Reply, cache_status, status_line
from .request import Request
from .response import Response
from .set_cookies import CookieDefaults, set_cookies, without_set_cookie

if TYPE_CHECKING:
    from .engine import Engine

_PARTICULAR = ABOUT_THE_REQUEST | {400, 414}
_NEVER_STORED = (Reason.DISABLED, Reason.RULE)


class Landings:
    """For each Fetch the driver calls `failed`, or `responded`. If that leaves `flight.terms` set it
    collects the body, and ends with `finished`, `overflowed` or `failed`."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._fallback = Fallback(engine)
        self._defaults = CookieDefaults()
        self.on_end: Callable[[Flight, Entry | None], None] = lambda flight, entry: None

    def responded(self, flight: Flight, response: Response, now: float) -> Reply | None:
        """Returns the head for the flight's leader if the origin's own body is to follow it."""
        flight.response, flight.answered = self._read_cookies(flight, response, now), now
        if flight.kind is not Kind.PASS and flight.request.cookies.left_out:
            response = flight.response
        if flight.kind is Kind.PASS:
            if flight.request.line.writes and response.status < 400:
                self._invalidate(flight.request, response, now)
            elif flight.request.line.is_get and flight.reason not in _NEVER_STORED:
                self._learn_from_pass(flight, flight.response, now)
            self._end(flight, None, now)
        elif response.status == 304 and flight.stale is not None:
            self._revalidated(flight, flight.stale, flight.response, now)
        else:
            self._judge(flight, flight.response, now)
        return None if flight.leader is None else self._relay(flight, flight.leader, response)

    def finished(self, flight: Flight, content: bytes, now: float) -> Entry | None:
        """Returns the entry if it was stored."""
        assert flight.response and flight.terms
        entry = self._entry(flight, flight.response, content, flight.terms)
        return entry if self._store(flight, entry, now) else None

    def overflowed(self, flight: Flight, reason: Reason, now: float) -> None:
        """The body is too long or too slow to keep anyone else waiting. The leader still gets it."""
        flight.leader = None
        self._unstorable(flight, reason, now)

    def adopt(self, flight: Flight, entry: Entry, now: float) -> None:
        """Ends a flight that never left with a response that another node fetched."""
        self._demote_leader(flight)
        flight.adopted = True
        self._store(flight, entry, now)

    def failed(self, flight: Flight, fault: Reason, now: float) -> None:
        request, begun = flight.request, flight.response is not None
        if request.line.writes and fault in (Reason.TIMEOUT, Reason.BROKEN):
            self._invalidate(request, None, now)  # it may have been carried out
        flight.terms, flight.response, flight.reason = None, None, fault
        if not begun:
            flight.answered = now
            if flight.leader is not None:
                self._fallback.answer_leader(flight.leader, flight, now)
        self._end(flight, None, now)
        self._fallback.answer_waiters(flight, None, now)

    def _read_cookies(self, flight: Flight, response: Response, now: float) -> Response:
        """The response, less any Set-Cookie that need not keep it from the store."""
        request, policy = flight.request, self._engine.vocabulary.cookies
        given = set_cookies(response, now) if b"set-cookie" in response.values else []
        policy.learn(name for name, _ in given)
        if flight.kind is not Kind.PASS:
            status = flight.stale.status if flight.stale and response.status == 304 else response.status
            if self._defaults.learn(request, status, given, policy):
                self._engine.purge(Purge.of_page(request.profile.host, "/", prefix=True), now)
            flight.variants = self._defaults.variants(request, status, given)
        if given and self._defaults.changes_nothing(request, given, policy):
            return without_set_cookie(response)
        return response

    def _learn_from_pass(self, flight: Flight, response: Response, now: float) -> None:
        """Otherwise a URL that is only ever asked for with cookies would never be stored."""
        engine, request = self._engine, flight.request
        signed_in = request.profile.personal is not None
        if not (is_for_anyone(response) if signed_in else request.cookies.left_out):
            return
        rule = engine.rules.of(request.profile.host, request.line.page)
        terms = judge(response, False, rule, engine.settings.cache, flight.started, now)
        if _unshared(terms) or request.cookies.variant is None:
            return
        if flight.reason in (Reason.COOKIE, Reason.IDENTITY) and rule.warm:
            engine.departures.fetch_behind(request, response, now)
        engine.memory.mark_answered(request.subject, now)

    def _verdict(self, flight: Flight, response: Response, now: float) -> Terms | Reason:
        engine, profile = self._engine, flight.request.profile
        rule = engine.rules.of(profile.host, flight.request.line.page)
        verdict = judge(
            response, profile.personal is not None, rule, engine.settings.cache, flight.started, now
        )
        if flight.outsider and (response.status != 200 or (flight.like and _differ(flight.like, response))):
            # An outsider's refusal must not become the answer for those whom the origin lets in.
            return Reason.RESTRICTED
        if isinstance(verdict, Terms) and flight.response and not flight.response.framed:
            return Reason.UNFRAMED
        if (
            isinstance(verdict, Terms)
            and flight.is_as_asked
            and response.coding not in (PLAIN, profile.offer)
        ):
            return Reason.CODING
        return verdict

    def _judge(self, flight: Flight, response: Response, now: float) -> None:
        verdict = self._verdict(flight, response, now)
        leader = flight.leader
        if response.status >= 500:
            flight.reason = Reason.ORIGIN_ERROR
            if isinstance(verdict, Reason) or self._fallback.covering(flight.request, response.status, now):
                if leader is not None and self._fallback.cover(Waiter(leader), flight, response.status, now):
                    flight.leader = None
                elif leader is not None and leader.cookies.left_out:
                    self._pass_leader(flight, leader, Reason.NEEDS_COOKIES, now)
                self._end(flight, None, now)
                self._fallback.answer_waiters(flight, response.status, now)
                return
        if isinstance(verdict, Reason):
            if leader is not None and leader.is_trimmed:
                self._pass_leader(flight, leader, verdict, now)
            self._unstorable(flight, verdict, now)
            return
        flight.terms, flight.reason = verdict, None
        if leader is not None and (
            leader.line.needs_own(response.status) or (leader.cookies.left_out and not verdict.is_shareable)
        ):
            self._pass_leader(flight, leader, Reason.EXPIRED, now)
        elif leader is not None and leader.profile.conditions and not flight.is_as_asked:
            self._demote_leader(flight)

    def _pass_leader(self, flight: Flight, leader: Request, reason: Reason, now: float) -> None:
        """The fetch left out this visitor's cookies or tracking parameters, and may have needed them."""
        flight.leader, reason = None, Reason.TRACKED if leader.line.tracked else reason
        self._engine.answer(leader, self._engine.departures.pass_on(leader, now, reason))

    def _demote_leader(self, flight: Flight) -> None:
        """The leader is answered from the entry, like those who joined later."""
        if flight.leader is not None:
            flight.waiters.insert(0, Waiter(flight.leader, flight.rounds))
            flight.leader = None

    def _revalidated(self, flight: Flight, stale: Entry, not_modified: Response, now: float) -> None:
        response = stale.response().updated_by(not_modified, now)
        verdict = self._verdict(flight, response, now)
        if flight.leader is not None and flight.leader.cookies.left_out and (reason := _unshared(verdict)):
            self._pass_leader(flight, flight.leader, reason, now)
        if isinstance(verdict, Terms):
            self._demote_leader(flight)
            self._store(flight, self._entry(flight, response, stale.original.content, verdict, stale), now)
            return
        # The origin vouched for the body to this visitor alone, and any cookie is theirs.
        leader, flight.leader = flight.leader, None
        if leader is not None and self._is_purged(flight, stale):
            self._engine.resume(Waiter(leader, flight.rounds + 1), now)
        elif leader is not None:
            once = self._entry(
                flight, response, stale.original.content, stale.terms._replace(born=now), stale
            )
            lines = cache_status(f"; fwd={flight.forward}; fwd-status=304", verdict)
            reply = self._engine.serve(
                Waiter(leader), once, now, lines, Outcome.REVALIDATED, verdict, flight.origin_time
            )
            self._engine.answer(leader, reply)
        self._unstorable(flight, verdict, now)

    def _entry(
        self, flight: Flight, response: Response, content: bytes, terms: Terms, stale: Entry | None = None
    ) -> Entry:
        request, settings = flight.request, self._engine.settings
        recodable = is_recodable(response, len(content), settings)
        audience = audience_of(request, response, terms, recodable, flight.outsider, flight.variants)
        # A 304 says nothing of what the whole page costs.
        cost = max(flight.origin_time, stale.origin_time) if stale else flight.origin_time
        entry = Entry(request.key, response, content, terms, audience, settings, cost)
        if stale is not None and stale.links is not None and stale.recodable == recodable:
            entry.extend(
                {c: b.content for c, b in stale.bodies.items() if b is not stale.original}, stale.links
            )
        return entry

    def _is_purged(self, flight: Flight, entry: Entry) -> bool:
        return any(purge.covers(entry.key, entry.tags) for purge in flight.purges)

    def _store(self, flight: Flight, entry: Entry, now: float) -> bool:
        engine, subject = self._engine, flight.request.subject
        if self._is_purged(flight, entry) or (flight.stale and self._is_purged(flight, flight.stale)):
            flight.reason = Reason.PURGED
            self._release(flight, now)
            return False
        changed = [old for old in engine.store.variants(entry.key) if old.status != entry.status]
        if flight.stale in changed or (changed and entry.status in (404, 410)):
            self._withdraw(flight)
        entry.warmed = flight.warming
        engine.store.add(entry, flight.request)
        if entry.is_unprepared:
            engine.commands.append(Prepare(entry))
        if flight.outsider and entry.terms.guessed:
            engine.memory.mark_for_outsiders(subject, True, now)
        elif flight.outsider:
            engine.memory.forget_outsiders(subject)
        shareable = entry.terms.is_shareable
        if shareable:
            engine.memory.mark_shareable(subject)
        else:
            engine.memory.mark_unshareable(subject, Reason.EXPIRED)
        self._end(flight, entry, now)
        for position, waiter in enumerate(flight.waiters):
            request = waiter.request
            asked = request is flight.request or (flight.outsider and not flight.warming and not position)
            redirected = request.line.needs_own(entry.status)
            if entry.suits(request) and (shareable or request is flight.request) and not redirected:
                engine.answer(request, self._from_landing(waiter, flight, entry, asked, now))
            else:
                engine.resume(waiter._replace(rounds=waiter.rounds + 1), now)
        return True

    def _from_landing(
        self, waiter: Waiter, flight: Flight, entry: Entry, asked: bool, now: float
    ) -> Reply | None:
        if flight.adopted:
            status = cache_status(f"; hit; ttl={int(entry.expires - now)}; detail=fleet")
            return self._engine.serve(waiter, entry, now, status, Outcome.HIT)
        assert flight.response
        forwarded = f"; fwd={flight.forward}; fwd-status={flight.response.status}"
        if not asked:
            return self._engine.serve(
                waiter, entry, now, cache_status(forwarded + "; collapsed"), Outcome.SHARED
            )
        outcome = Outcome.REVALIDATED if flight.response.status == 304 else Outcome.MISS
        status = cache_status(forwarded + "; stored")
        return self._engine.serve(waiter, entry, now, status, outcome, None, flight.origin_time)

    def _unstorable(self, flight: Flight, reason: Reason, now: float) -> None:
        assert flight.response
        memory, key, status = self._engine.memory, flight.request.subject, flight.response.status
        flight.terms, flight.reason = None, reason
        if flight.outsider:
            memory.mark_for_outsiders(key, False, now)
        # What one visitor's credentials, range or oversized header brought back says nothing about the URL.
        particular = status in _PARTICULAR and not (status == 304 and flight.stale)
        if flight.request.profile.personal is None and not particular:
            if flight.stale or status in (404, 410) or (flight.outsider and reason is Reason.PRIVATE):
                self._withdraw(flight)
            if reason in (Reason.CODING, Reason.BUSY):
                memory.mark_shareable(key)
            elif reason is not Reason.RESTRICTED:
                memory.mark_unshareable(key, reason)
        self._release(flight, now, alone=True)

    def _withdraw(self, flight: Flight) -> None:
        """The page is gone or private now, so no variant of it may cover a later failure."""
        for entry in self._engine.store.variants(flight.request.key):
            self._engine.store.remove(entry)

    def _release(self, flight: Flight, now: float, alone: bool = False) -> None:
        self._end(flight, None, now)
        for waiter in flight.waiters:
            # After a refused outsider, visitors from one address may still share a fetch.
            rounds = waiter.rounds + (ALONE_AFTER if alone and not flight.outsider else 1)
            self._engine.resume(waiter._replace(rounds=rounds), now)

    def _end(self, flight: Flight, entry: Entry | None, now: float) -> None:
        self._engine.departures.ended(flight)
        self._engine.shielded(self.on_end, flight, entry)
        self._engine.shielded(self._engine.warmer.landed, flight, entry, now)

    def _relay(self, flight: Flight, leader: Request, response: Response) -> Reply:
        fields = response.fields
        if not response.values.keys().isdisjoint(hidden := hidden_fields(self._engine.settings)):
            fields = [field for field in fields if field[0].lower() not in hidden]
        has_length = response.length is not None and response.status != 204
        length = b"Content-Length: %d\r\n" % response.length if has_length else b""
        stored = "; stored" if flight.terms else ""
        status = cache_status(f"; fwd={flight.forward}; fwd-status={response.status}{stored}", flight.reason)
        head = b"".join(
            (status_line(response.status, response.phrase), serialise(fields), length, status, b"\r\n")
        )
        outcome = Outcome.MISS if flight.terms else Outcome.PASS
        reply = Reply(
            response.status, head, None, outcome, flight.reason, flight.origin_time, response.media_type
        )
        return self._engine.deliver(leader, None, reply)

    def _invalidate(self, request: Request, response: Response | None, now: float) -> None:
        if self._engine.settings.cache.enabled:
            for purge in Purge.after_write(request, response, self._engine.vocabulary.page_of):
                self._engine.purge(purge, now)


def _unshared(verdict: Terms | Reason) -> Reason | None:
    if isinstance(verdict, Reason):
        return verdict
    return None if verdict.is_shareable else Reason.EXPIRED


def _differ(one: Response, other: Response) -> bool:
    """Whether two heads show that they are not of the same file."""
    lengths = {each.length for each in (one, other) if each.length is not None}
    return (
        one.media_type != other.media_type
        or one.values.get(b"last-modified") != other.values.get(b"last-modified")
        or (
            one.coding == other.coding
            and (len(lengths) > 1 or one.values.get(b"etag") != other.values.get(b"etag"))
        )
    )
