"""Finds out whether a page under a guessed lifetime is the same for an outsider, and for all kinds."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from typing import Any

from cachetools import LRUCache

from ..cache.actions import may_act, may_work_once
from ..cache.entry import Entry
from ..cache.hit_for_miss import HitForMiss
from ..cache.policy import Policy
from ..cache.store import Store
from ..evidence.comparison import Difference, Sample
from ..evidence.evidence import ADDRESS, COOKIE, Finding, Site, number_of
from ..fetch.collapsing import Collapsing
from ..fetch.fetch import Fetch, Kind
from ..fetch.steps import Ended, Steps, Waiter
from ..http.reasons import Reason
from ..request.outsider import OUTSIDER, outsider_profile, outsider_request
from ..request.request import Request
from ..request.traits import subject_of, subjects_in, traits_in
from .runner import Check, Compare, Probe, Refresh, Release, Runner

_ROUNDS = 3  # fetches on each side before a difference is believed
_CREDIT_A_FETCH, _MOST_CREDIT = 0.12, 10
_DEBT_FOR_NEW_COOKIES = 3
# Finding a cause takes up to six fetches for each trait, and anyone can make traits up.
_MOST_SUSPECTS, _INQUIRIES, _INQUIRY_EVERY = 8, 20, 60
_WATCH_EVERY = 0.25
_MOST_COOKIES, _MOST_NOISE = 32, 4096

_Result = Generator[object, Any, Difference | None]


class Guesses:
    """What is unsettled is compared as soon as it is fetched. What is settled is sampled, on credit."""

    def __init__(
        self, policy: Policy, store: Store, hit_for_miss: HitForMiss, collapsing: Collapsing, runner: Runner
    ) -> None:
        self.policy, self._store, self._hit_for_miss = policy, store, hit_for_miss
        self._collapsing, self._runner = collapsing, runner
        self._sampled: LRUCache[int, None] = LRUCache(4096)
        self._noise: LRUCache[int, None] = LRUCache(_MOST_NOISE)  # parts that were noise on some page
        self._next_watch = 0.0

    def on_end(self, flight: Ended, now: float) -> Steps:
        entry, request = flight.entry, flight.request
        if entry is None or entry.site is None:
            return
        site, page = entry.site, entry.number
        site.credit = min(site.credit + _CREDIT_A_FETCH * (not flight.adopted), _MOST_CREDIT)
        site.reopen(now)
        if flight.kind is not Kind.WARMING:
            site.visited = now
        if flight.like is not None:
            yield _finding(flight.like, [ADDRESS, *_lacking(flight.like, request)], True)
        elif (
            entry.status == 200
            and not flight.adopted
            and self._may_check(request, flight.forward != "uri-miss", now)
        ):
            traits = _testable(site.open_questions(request.kind, page), entry)
            if traits or not (entry.address is None or site.is_open(page)):
                check = self._check(request, site, traits, entry.vary, [entry.sample()])
                yield from self._runner.start((request.subject, request.kind), check, entry.size, now)

    def miss(
        self, request: Request, waiter: Waiter | None, entry: Entry | None, now: float
    ) -> Sequence[object]:
        """As `Collapsing.miss`, unless the request waits for a check or becomes a part of one."""
        is_new, waiter = waiter is None, waiter or Waiter(request)
        if self._store.evidence.sites and request.profile.personal is None:
            may_park = entry is None and self._runner.running and not waiter.has_parked
            if may_park and self._runner.parks((request.subject, request.kind), waiter):
                return []
            if sample := is_new and request.cookies.left_out and self._cookie_sample(request, entry, now):
                return sample
        steps = self._collapsing.miss(waiter, entry, now)
        if (
            self._store.evidence.sites
            and steps
            and type(sent := steps[0]) is Fetch
            and sent.reason is Reason.COOKIE
        ):
            return list(self._watch_pass(sent, now)) or steps
        return steps

    def sample(self, request: Request, entry: Entry, now: float) -> Steps:
        """Behind a shared copy that a visitor has had, asks what they would have got from the origin."""
        if (site := entry.site) is None or entry.address is not None or request.profile.personal:
            return
        # Kinds and addresses that were sampled last need more credit, so that all the others get a turn.
        kind = request.profile.kind(site.for_files)
        if site.credit < 1 + (kind in site.last_sampled) + (request.client in site.last_sampled):
            return
        sight = hash((request.subject, kind, request.client, entry.born))
        if sight not in self._sampled and request.line.is_get and now < entry.expires:
            self._sampled[sight] = None
            if self._may_check(request, True, now):
                site.last_sampled += kind, request.client
                check = _charged(site, self._sample(request, entry, site))
                yield from self._runner.start(request.subject, check, entry.size, now)

    def _cookie_sample(self, request: Request, entry: Entry | None, now: float) -> list[object]:
        """Now and then a miss goes to the origin with its ignored cookies, to see whether they are read."""
        site = self._store.evidence.known(request)
        if site is None or site.credit < -_DEBT_FOR_NEW_COOKIES or not _is_plain_view(request):
            return []
        traits, page = self._cookies_of(request), number_of(request.line.page)
        is_due = site.credit >= 1 or not all(site.is_cleared(trait, page) for trait in traits)
        if not (
            is_due
            and self._may_check(request, False, now)
            and self._collapsing.would_send_outsider(request, entry, now)
        ):
            return []
        passed = self._collapsing.pass_on(request, now, Reason.SAMPLE)
        assert isinstance(passed, Fetch)
        check = _charged(site, self._sample_cookies(passed, site, traits))
        return list(self._runner.start(request.subject, check, 0, now))

    def _watch_pass(self, passed: Fetch, now: float) -> Steps:
        """Holds a pass that unlisted cookies caused against the shared copy. That costs no fetch."""
        request, cookies = passed.request, self.policy.headers.cookies
        if now < self._next_watch or not _is_plain_view(request):
            return
        copy = next(
            (each for each in self._store.variants(request.key) if _stands_for(each, request, now)), None
        )
        names = request.profile.naming_cookies(request.values) if copy else []
        if copy and copy.site and names and all(map(cookies.is_in_doubt, names)):
            self._next_watch = now + _WATCH_EVERY
            check = self._watch(passed, copy, [COOKIE + name[:64] for name in names[:_MOST_COOKIES]])
            yield from self._runner.start(request.subject, check, copy.size, now)

    def _may_check(self, request: Request, was_asked_before: bool, now: float) -> bool:
        page, site = request.line.page, self._store.evidence.known(request)
        if may_act(page) or (may_work_once(page) and not was_asked_before):
            return False
        is_refused = self._hit_for_miss.is_refused(request, now)
        return not is_refused and site is not None and number_of(page) not in site.closed

    def _cookies_of(self, request: Request) -> list[bytes]:
        header = request.profile.cookie(request.values) if request.profile.cookie else b""
        return [COOKIE + name[:64] for name in self.policy.headers.cookies.left_out(header)[:_MOST_COOKIES]]

    def _outsider(self, request: Request, vary: Iterable[bytes]) -> Request:
        profile = outsider_profile(request.profile, vary, self.policy.headers)
        return outsider_request(profile, request.line.page, request.time, request.cookies.variant)

    def _check(
        self, request: Request, site: Site, traits: list[bytes], vary: tuple[bytes, ...], own: list[Sample]
    ) -> Check:
        """Compares the answer with an outsider's who lacks `traits`. If they differ, finds the cause."""
        visitor, outsider = request.without(()), self._outsider(request.without(traits), vary)
        tested = traits if request.client == OUTSIDER else [*traits, ADDRESS]
        if not tested or set(_lacking(request, outsider)) - {*traits, *site.settled}:
            return  # no outsider can stand for this visitor
        shared = yield from self._shared_copy(outsider)
        is_refusal = shared is not None and not shared.head[3]
        if shared is None or (is_refusal and not traits):
            return
        difference = yield from self._difference(visitor, own, outsider, [shared])
        if difference and not difference.real:
            yield _finding(request, tested, True)
        # One inquiry into a trait is enough, however many pages show its effect meanwhile.
        if not (difference and difference.real) or any(
            t in site.inquiries or t in site.apart for t in traits
        ):
            return
        if len(traits) > _MOST_SUSPECTS or site.inquired_until > request.time + _INQUIRIES * _INQUIRY_EVERY:
            return
        site.inquired_until = max(site.inquired_until, request.time) + _INQUIRY_EVERY * bool(traits)
        site.inquiries.update(traits)
        try:
            causes = traits if len(tested) == 1 else (yield from self._causes(visitor, traits))
        finally:
            site.inquiries.difference_update(traits)
        if causes:
            yield _finding(request, causes, False)
            yield from self._check(request, site, [t for t in traits if t not in causes], vary, own)
        elif causes is not None and is_refusal:
            self._hit_for_miss.mark_refused(request, True, request.time)
        elif causes is not None and ADDRESS in tested:
            # A block of random posts can look like a difference once, by chance, but hardly twice.
            again = yield from self._difference(visitor.without(traits), [], outsider, [])
            if again is not None:
                yield _finding(request, [ADDRESS] if again.real else tested, not again.real)

    def _shared_copy(self, outsider: Request) -> Generator[object, Any, Sample | None]:
        stored = self._store.find(outsider)
        if (
            stored
            and stored.address is None
            and stored.kind == outsider.kind
            and outsider.time < stored.expires
        ):
            return stored.sample()
        return (yield Refresh(outsider))

    def _causes(self, visitor: Request, traits: list[bytes]) -> Generator[object, Any, list[bytes] | None]:
        """The traits without which this visitor gets another page. None after a fault."""
        together = yield from self._difference(visitor, [], visitor.without(traits), [])
        if together is None or not together.real:
            return None if together is None else []
        # The harmless go one after another, so that of two traits with the same effect one is still found.
        harmless: list[bytes] = []
        for trait in traits:
            if len(harmless) + 1 < len(traits):
                without = yield from self._difference(visitor, [], visitor.without([*harmless, trait]), [])
                if without is None:
                    return None
                harmless += [] if without.real else [trait]
        return [trait for trait in traits if trait not in harmless]

    def _difference(self, one: Request, ones: list[Sample], other: Request, others: list[Sample]) -> _Result:
        """Adds to the samples in turn until no real difference is left, so that an edit or the tick of a
        clock between two fetches is noise on one side. None after a fault."""
        ones, others = list(ones), list(others)
        while True:
            if ones and others:
                difference = yield Compare(tuple(ones), tuple(others))
                self._noise.update(dict.fromkeys(map(hash, difference.noise if difference else ())))
                if difference is None or not difference.real or min(len(ones), len(others)) >= _ROUNDS:
                    return difference
                if len(others) > 1:
                    yield Release()
            request, samples = (one, ones) if not ones or len(ones) < len(others) else (other, others)
            if (sample := (yield Probe(request))) is None:
                return None
            samples.append(sample)

    def _sample(self, request: Request, entry: Entry, site: Site) -> Check:
        own = yield Probe(request.without(()))
        # A banned address or robot says nothing of a page that any outsider may have.
        difference = own and own.head[0] not in (401, 403) and (yield Compare([own], [entry.sample()]))
        if difference and difference.real:
            traits = [trait for trait in traits_in(request.kind) if trait not in site.apart]
            yield from self._check(request, site, _testable(traits, entry), entry.vary, [own])

    def _sample_cookies(self, passed: Fetch, site: Site, traits: list[bytes]) -> Check:
        request = passed.request
        if not (own := (yield passed)) or not own.head[3]:
            return
        shared = yield from self._shared_copy(self._outsider(request, ()))
        difference = shared and (yield Compare([own], [shared]))
        # The cookies are never sent again, so only the other side can show what is noise.
        bare: list[Sample] = []
        while difference and difference.real and len(bare) < 2 * _ROUNDS:
            bare.append(sample := (yield Probe(request)))  # with its Referer, as the pass was
            difference = sample and (yield Compare([own], tuple(bare)))
        if difference and not difference.real:
            yield _finding(request, traits, True)
        elif difference and not difference.is_in_numbers_only:
            yield _finding(request, [trait for trait in traits if trait not in site.settled] or traits, False)

    def _watch(self, passed: Fetch, copy: Entry, traits: list[bytes]) -> Check:
        own = yield passed
        if difference := own and (yield Compare([own], [copy.sample()])):
            is_same = all(hash(part) in self._noise for part in difference.real)
            if is_same or not passed.request.referrer.value:  # which the shared copy lacks too
                yield _finding(passed.request, traits, is_same)


def _finding(request: Request, traits: Iterable[bytes], is_same: bool) -> Finding:
    host, line = request.profile.host, request.line
    return Finding(
        host,
        line.is_file,
        number_of(line.page),
        tuple(traits),
        is_same,
        number_of(request.client),
        request.time,
    )


def _charged(site: Site, check: Check) -> Check:
    result = None
    with suppress(StopIteration):
        while True:
            need = check.send(result)
            site.credit -= type(need) in (Probe, Refresh)
            result = yield need


def _lacking(request: Request, outsider: Request) -> list[bytes]:
    return sorted(set(traits_in(request.kind)).difference(traits_in(outsider.kind)))


def _testable(traits: list[bytes], entry: Entry) -> list[bytes]:
    """What the origin names in Vary needs no test."""
    named = subjects_in([*entry.vary, b"*"])
    return [trait for trait in traits if subject_of(trait) not in named]


def _is_plain_view(request: Request) -> bool:
    return (
        request.profile.opens
        and request.line.is_get
        and not request.line.tracked
        and not request.profile.conditions
    )


def _stands_for(entry: Entry, request: Request, now: float) -> bool:
    """Whether the request would get this shared page if it had no cookies."""
    if entry.site is None or entry.address is not None or not entry.is_page or now >= entry.expires:
        return False
    return entry.suits(request, signed_in_too=True)
