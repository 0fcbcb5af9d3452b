"""Pattern discovery (section 4.1), with what the paper leaves open chosen on held-out visits."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..arrays import Array
from ..visits.sessions import Visits
from .completion import by_links, by_referrer
from .engine import Choices, Engine, Patterns
from .groups import groups_of
from .net import SiteNet

_HELD_OUT = 0.2
_MOST_TRIALS = 2000
_FEWEST_TRIALS = 20
_OPTIONS = {
    "order": (1, 2, 3),
    "support": (1, 2, 4, 8, 16, 32, 64),
    "margin": (0, 0.02, 0.05, 0.1, 0.2, 0.4),
    "rule_support": (1, 2, 4, 8),
    "clusters": (1, 2, 4, 8),
}


def completed(visits: Visits, pages: int, links: Array) -> Visits:
    return by_links(by_referrer(visits), SiteNet.of(pages, links, visits))


def build_engine(
    visits: Visits, pages: Sequence[str], links: Array, choices: Choices | None = None
) -> Engine:
    groups = groups_of(pages)
    choices = choices or _best_choices(visits, groups, links)
    return Engine(Patterns(completed(visits, len(pages), links), groups, choices.clusters), choices)


def _best_choices(visits: Visits, groups: Array, links: Array) -> Choices:
    """Tries each option in turn, twice over, for the most hits in first place and among the first three."""
    cut = visits.start_of_visit(int(len(visits) * (1 - _HELD_OUT)))
    trials = visits[cut:].clicks(_MOST_TRIALS)
    if not cut or len(trials) < _FEWEST_TRIALS:
        return Choices(support=1)
    earlier = completed(visits[:cut], len(groups), links)

    @cache
    def patterns(clusters: int) -> Patterns:
        return Patterns(earlier, groups, clusters)

    @cache
    def hits(choices: Choices) -> int:
        engine = Engine(patterns(choices.clusters), choices)
        named = (([each.page for each in engine.recommend(history, 3)], page) for history, page in trials)
        return sum((page in pages) + (page in pages[:1]) for pages, page in named)

    best = Choices(support=8)
    for name in [*_OPTIONS, "order", "support"]:
        best = max([best, *(best._replace(**{name: option}) for option in _OPTIONS[name])], key=hits)
    return best


def visits_from(steps: Array) -> Visits:
    """From a model file's sample, which keeps no times or visitors."""
    begins, page, referrer = steps.astype(np.int64).T
    zeros = np.zeros(len(page), np.int64)
    return Visits(begins > 0, page, referrer, zeros.astype(float), zeros, zeros > 0)
