"""How often each method names the next page, learned from earlier visits and scored on later ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..config.errors import UserError
from .arrays import Array
from .learning import LinksOf, learn
from .logs.column import Numbering
from .published.building import build_engine, completed, visits_from
from .published.completion import by_referrer
from .published.engine import Choices, Engine, Patterns
from .published.groups import groups_of
from .published.markov import HIGHEST_ORDER, Markov, Outcomes
from .site import Site
from .visits.sessions import Visits, visits_of
from .visits.views import Views

TRAINING_SHARE = 0.7
MOST_CLICKS = 20_000
_TOP = 3
_Z_95 = 1.96

Method = Callable[[Sequence[int]], list[int]]


class Share(NamedTuple):
    """With its 95% confidence interval."""

    value: float
    low: float
    high: float


class Score(NamedTuple):
    top1: Share
    top3: Share
    coverage: Share  # of clicks for which it names any page


class Evaluation(NamedTuple):
    host: str
    training_visits: int
    clicks: int
    methods: dict[str, Score]
    choices: Choices
    states: int
    pruned_states: int
    stages: dict[str, Score]


@dataclass(frozen=True)
class Trial:
    """A site learned from the first visits, and later clicks to try it on, in its page numbers."""

    host: str
    site: Site
    training: Visits
    clicks: list[tuple[list[int], int]]
    visitor: Array
    pages: list[str]  # the site's, and then those that only the later visits have

    @classmethod
    def of(cls, views: Views, links_of: LinksOf = lambda _: ()) -> "Trial":
        """Of the busiest host. Nothing is learned from after the first scored visit began."""
        if not len(views):
            raise UserError("No line is a person's view of a page, so there is nothing to evaluate.")
        host = int(np.bincount(views.host).argmax())
        views = views[views.host == host]
        visits = visits_of(views)
        starts = visits.time[visits.begins]
        moment = starts[int(len(starts) * TRAINING_SHARE)]
        earlier, later = views[views.time < moment], visits[(starts >= moment)[visits.number]]
        if not len(earlier) or later.begins.all():
            raise UserError(
                f"Too few visits ({len(starts):,}): the last 30% must hold a click, and come after the rest."
            )

        site = learn(earlier, links_of=links_of).sites[views.hosts[host]]
        numbering = Numbering[str]()
        numbering.of(site.pages)
        number = np.append(numbering.of(views.pages), -1)
        training, later = visits_of(earlier).renumbered(number), later.renumbered(number)
        visitor = later.visitor[later.click_steps(MOST_CLICKS)]
        return cls(views.hosts[host], site, training, later.clicks(MOST_CLICKS), visitor, list(numbering))

    def score(self, method: Method) -> Score:
        named = [(method(history), page) for history, page in self.clicks]
        outcomes = np.array([(page in pages[:1], page in pages, bool(pages)) for pages, page in named])
        return Score(*(share_of(column, self.visitor) for column in outcomes.T))

    def default(self) -> Method:
        number = {page: place for place, page in enumerate(self.site.pages)}

        def method(history: Sequence[int]) -> list[int]:
            found = self.site.predict([self.pages[page] for page in history], _TOP)
            return [number[each.page] for each in found]

        return method


def evaluate(views: Views, links_of: LinksOf = lambda _: (), stages: bool = False) -> Evaluation:
    trial = Trial.of(views, links_of)
    engine = build_engine(visits_from(trial.site.sample.steps), trial.pages, trial.site.sample.links)
    markov, popular = Markov(trial.training), Outcomes.of(trial.training.page).pages[: _TOP + 1]
    methods = {
        "popular": baseline(markov, 0, popular),
        "markov1": baseline(markov, 1, popular),
        "markov2": baseline(markov, 2, popular),
        "published": published(engine),
        "default": trial.default(),
    }
    scores = {name: trial.score(method) for name, method in methods.items()}
    states = engine.states(pruned=False)
    by_stage = _stages(trial, engine.choices) if stages else {}
    visits = int(trial.training.begins.sum())
    pruned = states - engine.states()
    return Evaluation(trial.host, visits, len(trial.clicks), scores, engine.choices, states, pruned, by_stage)


def baseline(markov: Markov, order: int, popular: list[int]) -> Method:
    """Unpruned, backing off to shorter states and last to the popular pages."""

    def method(history: Sequence[int]) -> list[int]:
        lists = [outcomes.pages[: _TOP + 1] for _, outcomes in markov.matches(history, order, support=1)]
        pages = (page for page in dict.fromkeys(chain(*lists, popular)) if page != history[-1])
        return list(islice(pages, _TOP))

    return method


def published(engine: Engine) -> Method:
    return lambda history: [each.page for each in engine.recommend(history, _TOP)]


def _stages(trial: Trial, choices: Choices) -> dict[str, Score]:
    """The published method built up a stage at a time, with at least two orders and two clusters."""
    groups, raw = groups_of(trial.pages), visits_from(trial.site.sample.steps)
    whole = completed(raw, len(groups), trial.site.sample.links)
    single = Patterns(whole, groups, 1)
    first = choices._replace(clusters=1, order=1, support=1)
    unpruned = first._replace(order=max(2, choices.order))
    pruned = unpruned._replace(support=max(2, choices.support))
    clustered = pruned._replace(clusters=max(2, choices.clusters))
    engines = {
        "first order": Engine(Patterns(raw, groups, 1), first, uses_rules=False),
        "+ completion by referrer": Engine(Patterns(by_referrer(raw), groups, 1), first, uses_rules=False),
        "+ completion by links": Engine(single, first, uses_rules=False),
        "+ higher orders": Engine(single, unpruned, uses_rules=False),
        "+ pruning": Engine(single, pruned, uses_rules=False),
        "+ rules": Engine(single, pruned),
        "+ clusters": Engine(Patterns(whole, groups, clustered.clusters), clustered),
    }
    every_state = Engine(single, first._replace(order=HIGHEST_ORDER), uses_rules=False)
    engines["all three orders"] = every_state
    engines["90% of them pruned"] = _pruned_to(every_state, 0.1)
    return {name: trial.score(published(engine)) for name, engine in engines.items()}


def _pruned_to(engine: Engine, share: float) -> Engine:
    most = share * engine.states()
    while engine.states() > most:
        engine = engine._replace(choices=engine.choices._replace(support=engine.choices.support + 1))
    return engine


def share_of(hits: Array, visitor: Array) -> Share:
    """A Wilson interval, widened for one visitor's clicks being alike."""
    share = float(hits.mean())
    residuals = np.bincount(visitor, hits - share)
    variance = float(residuals @ residuals) / len(hits) ** 2
    size = min(len(hits), share * (1 - share) / variance) if variance > 1e-12 else len(hits)
    pull = _Z_95**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Share(share, min(share, max(0, centre - reach)), max(share, min(1, centre + reach)))
