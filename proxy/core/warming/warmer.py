"""Turns people's page views into pages worth fetching ahead of them."""

from collections import deque
from heapq import nlargest
from math import inf
from typing import TYPE_CHECKING, Any
from weakref import ref

from ....model.logs.fields import split_url
from ..entry import Entry
from ..flight import Flight, Kind
from ..purge import Purge
from ..reasons import Outcome
from ..reply import Reply
from ..request import Request
from .fetcher import Fetcher
from .guard import LONGEST_PAGE, links_to, may_anticipate
from .ledger import Ledger
from .targets import Host, Target, Targets
from .visitors import Visit, Visitors, ending_in, visitor_id

if TYPE_CHECKING:
    from ....model.site import Prediction, Site
    from ....model.trained import Model
    from ..engine import Engine

_MOST_VIEWS = 128  # waiting their turn; a newer one pushes out the oldest
_CANDIDATES = 20
_LEAST_CHANCE = 0.004
_MOST_CLICKS = 16  # visitors expected at one page
_FAVOURITES = 256
_VALUE_AT_PEAK = 0.5

_View = tuple[Request, Entry | None, Reply]


class Warmer:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self.model: Model | None = None
        self.origin_is_busy = False  # visitors are queueing for origin connections
        self.crawler_peak = False  # the forecast says that crawlers will soon need the origin
        self.visitors = Visitors()
        self.ledger = Ledger(engine.settings.prefetch.budget, engine.store)
        self.budget = self.ledger.budget
        self._targets = Targets(engine)
        self._fetcher = Fetcher(engine, self._targets, self.ledger, self._model_of)
        self._views: deque[_View] = deque(maxlen=_MOST_VIEWS)
        self._first_uses: deque[_View] = deque(maxlen=8 * _MOST_VIEWS)
        self._glimpses: deque[tuple[Request, Entry]] = deque(maxlen=_MOST_VIEWS)
        self._to_review: deque[Target] = deque(maxlen=8 * _FAVOURITES)  # taken from the end
        self._turn = 0
        self._seen = self._taken = self._predictions = 0
        self._now = 0.0
        self._configure()

    def saw(self, request: Request, entry: Entry | None, reply: Reply) -> None:
        """A person's page view, on the hit path. `entry` is None if the origin's own answer is relayed."""
        self._seen += 1
        self._views.append((request, entry, reply))
        if entry is not None and entry.warmed:
            # These stay in the accounts even when views are shed.
            entry.warmed = False
            self._first_uses.append((request, entry, reply))

    def glimpsed(self, request: Request, entry: Entry) -> None:
        """A stored page went to a crawler or a script, which would have filled a plain cache too."""
        self._glimpses.append((request, entry))

    def landed(self, flight: Flight, entry: Entry | None, now: float) -> None:
        """Any flight has ended, storing `entry` or nothing. `flight.response` is None after a fault."""
        target = self._fetcher.landed(flight, entry, now)
        if target is None and self._enabled and entry is not None and entry.is_page:
            target = self._fetched_for_request(flight, entry)
        if not flight.adopted:
            usual = target.likely_cost if target and target.host.cost else None
            self._fetcher.health.landed(flight, usual, now)
        if target is not None and entry is not None:
            target.stored(entry, now)
            self._fetcher.watch(target, entry)

    def purged(self, purge: Purge, now: float) -> None:
        """The store has just been told of this purge."""
        if self._enabled:
            self._to_review += self._targets.purged_by(purge)

    def step(self, now: float) -> bool:
        """Does one short piece of work. Returns whether more is ready."""
        if self._settings is not self._engine.settings:
            self._configure()
        fetcher, self._now = self._fetcher, now
        fetcher.least_value = _VALUE_AT_PEAK if self.crawler_peak else 0.0
        self.ledger.settle(now)
        self._turn += 1
        has_chores = bool(self._to_review) or fetcher.agenda.next_due <= now
        if not self.origin_is_busy and fetcher.next_fetch() <= now:
            fetcher.fetch(now)
        elif self._first_uses:
            self._take_first_use(*self._first_uses.popleft())
        elif self._views and not (has_chores and self._turn % 2):
            self._take_view(*self._views.popleft(), now)
        elif has_chores:
            target = fetcher.agenda.take_due() if fetcher.agenda.next_due <= now else self._to_review.pop()
            if target is not None and self._enabled:
                fetcher.consider(target, now)
        elif self._glimpses:
            self._take_glimpse(*self._glimpses.popleft())
        else:
            return False
        return True

    def next_due(self) -> float:
        """When `step` will next have work if no event comes first, for a driver that skips ahead."""
        return min(self._fetcher.agenda.next_due, inf if self.origin_is_busy else self._fetcher.next_fetch())

    def likely_next(self, request: Request, top: int) -> "list[Prediction]":
        """Where this visitor may go from the request's page, less the pages that may not be anticipated."""
        engine, site, now = self._engine, request.profile.site, request.time
        model = self._model_of(request.profile.host)
        if model is None:
            return []
        history = ending_in(self.visitors.recent(visitor_id(request), now), request.line.page)
        entry = engine.store.find(request)
        links = entry.links if entry else None
        allowed = [
            each
            for each in model.predict(history, max(2 * top, _CANDIDATES))
            if may_anticipate(
                engine,
                model,
                ((site, each.page), request.cookies.variant),
                now,
                linked=links_to(links, each.page),
            )
        ]
        return allowed[:top]

    def figures(self) -> dict[str, Any]:
        fetcher = self._fetcher
        paused = self._now < fetcher.health.paused_until
        return {
            "enabled": self._enabled,
            "paused": paused,
            "paused_because": fetcher.health.trouble if paused else None,
            "pauses": fetcher.health.pauses,
            "threshold": round(fetcher.threshold, 4),
            "queued": len(fetcher.agenda),
            "predictions": self._predictions,
            "shed": self._seen - self._taken - len(self._views),
            "visitors": len(self.visitors),
            **self.ledger.figures(self._now),
        }

    def _configure(self) -> None:
        settings = self._settings = self._engine.settings
        self._enabled = settings.cache.enabled and settings.prefetch.enabled and settings.prefetch.budget > 0
        self.ledger.size = settings.prefetch.budget
        # Who is anonymous, and which headers are trusted, may have changed.
        self._targets.forget_audiences()
        self._fetcher.agenda.drop_offers()

    def _model_of(self, host: str) -> "Site | None":
        return self.model.site(host) if self.model else None

    def _fetched_for_request(self, flight: Flight, entry: Entry) -> Target | None:
        request = flight.request
        if flight.kind is Kind.PASS or not _uses_the_store(request):
            return None
        # The check before a guess is shared goes out in an outsider's name.
        asker = flight.waiters[0].request if flight.outsider and flight.waiters else request
        profile, page = asker.profile, request.line.page
        if profile.views:
            target = self._targets.of(self._targets.host(profile), asker, page)
        else:
            target = self._targets.known(asker, page, entry.vary)
        if target is not None:
            self.ledger.fetched(target, flight, entry, profile.views)
        return target

    def _take_first_use(self, request: Request, entry: Entry | None, reply: Reply) -> None:
        if entry is not None and _uses_the_store(request):
            target = self._targets.of(self._targets.host(request.profile), request, request.line.page)
            self.ledger.used(target, entry, reply.outcome is Outcome.SHARED, request.time)

    def _take_glimpse(self, request: Request, entry: Entry) -> None:
        target = self._targets.known(request, request.line.page, entry.vary)
        if target is not None and not request.profile.hinted and _uses_the_store(request):
            self.ledger.glimpsed(target, entry, request.time)

    def _take_view(self, request: Request, entry: Entry | None, reply: Reply, now: float) -> None:
        self._taken += 1
        if not _uses_the_store(request) or not (self._enabled or self._engine.hints):
            return
        visitor, page, time = visitor_id(request), request.line.page, request.time
        visit = self.visitors.visit(visitor, time)
        if not request.profile.opens:
            visit.return_to(self._referring_page(request))
        if not self._enabled:
            self.visitors.moved(visitor, visit, page, time)
            return
        host = self._targets.host(request.profile)
        target = self._targets.of(host, request, page)
        if request.profile.opens:
            target.opened_by(visitor)
        if entry is not None and reply.outcome in (Outcome.HIT, Outcome.STALE, Outcome.SHARED):
            self.ledger.served(target, entry, reply.outcome is Outcome.SHARED, time)
            if target.lifetime is None:
                target.stored(entry, entry.born)
            self._fetcher.watch(target, entry)
        host.demand.saw(target, time, host.lifetime)
        if visit.pages and visit.pages[-1] != page:
            host.demand.pauses.add(time - visit.time)
        self.visitors.moved(visitor, visit, page, time)

        model = self._model_of(host.name)
        if model is None:
            return
        self._predict(request, visit, host, model, now)
        if (
            now >= host.review_time
            or host.demand.views >= host.review_views
            or host.seeded_from() is not model
        ):
            self._review(request, host, model, now)

    def _referring_page(self, request: Request) -> str:
        return self._engine.vocabulary.page_of(split_url(request.referrer.text)[1])

    def _predict(self, request: Request, visit: Visit, host: Host, model: "Site", now: float) -> None:
        self._predictions += 1
        predictions = model.predict(visit.pages, _CANDIDATES)
        self.visitors.expect_clicks(visit)
        visit.staying = sum(each.probability for each in predictions)
        chances = dict(predictions)
        # A page two clicks away can wait for the first click, unless the second tends to come before a
        # fetch could finish. Under overload, other visitors' first clicks matter more.
        hasty = 1 - host.demand.pauses.longer_than(host.cost, host.lifetime)
        for page, first in predictions[:2]:
            if first * hasty >= self._fetcher.threshold and len(self._views) < _MOST_VIEWS // 2:
                for further, second in model.predict((*visit.pages, page), _CANDIDATES // 4):
                    chances[further] = min(1.0, chances.get(further, 0) + first * hasty * second)

        entry = self._engine.store.find(request)
        for page, chance in chances.items():
            if chance < _LEAST_CHANCE or len(page) > LONGEST_PAGE:
                continue
            target = self._targets.of(host, request, page)
            target.linked = target.linked or (entry is not None and links_to(entry.links, page))
            if len(target.clicks) >= _MOST_CLICKS:
                del target.clicks[next(iter(target.clicks))]
            target.clicks[visit] = chance
            visit.expected.append(target)
            self._fetcher.consider(target, now)

    def _review(self, request: Request, host: Host, model: "Site", now: float) -> None:
        """Looks over the most viewed pages, whose value rises and falls with the site's traffic."""
        views = host.demand.views
        host.review_time, host.review_views = now + host.lifetime / 4, views + min(views, _FAVOURITES)
        if host.seeded_from() is not model:
            host.seeded_from = ref(model)
            popular = [(page, rate) for page, rate in model.popular(_FAVOURITES) if len(page) <= LONGEST_PAGE]
            total = sum(rate for _, rate in popular)
            seeded = [self._targets.of(host, request, page) for page, _ in popular]
            for target, (_, rate) in zip(seeded, popular, strict=True):
                target.trained_share = rate / total
            candidates = dict.fromkeys([*seeded, *host.favourites])
            host.favourites = nlargest(_FAVOURITES, candidates, key=host.demand.share)
        least = self._fetcher.threshold / 4
        worthy = host.demand.worth_a_look(host.favourites, least, now, host.lifetime)
        self._to_review += reversed(worthy)


def _uses_the_store(request: Request) -> bool:
    profile = request.profile
    return profile.personal is None and profile.passes is None and len(request.line.page) <= LONGEST_PAGE
