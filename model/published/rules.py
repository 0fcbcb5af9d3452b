"""Subsequence association rules with most-confidence matching (section 2.2)."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..visits.sessions import Visits
from .markov import Index, Outcomes

WINDOW = 4  # how many earlier pages a rule may draw on
_CONSEQUENTS = 10


class Rule(NamedTuple):
    """Of the visits that had `earlier` shortly before, in this state, `confidence` went on to `page`."""

    confidence: float
    support: int
    earlier: int
    page: int


class Rules:
    """Those of some steps: the ones that follow a Markov state, or all of them for when no state matches."""

    def __init__(self, visits: Visits, steps: Array, state_length: int) -> None:
        back = np.arange(state_length + 1, state_length + WINDOW + 1)[:, None]
        earlier = np.where(visits.place[steps] >= back, visits.page[np.maximum(steps - back, 0)], -1)
        # A page that is in the window twice is one antecedent.
        earlier.sort(axis=0)
        earlier[1:][earlier[1:] == earlier[:-1]] = -1
        self._state_length = state_length
        self._following = Index(earlier.ravel(), np.tile(visits.page[steps], WINDOW))
        self._from = lru_cache(maxsize=4096)(self._rules_from)

    def matching(self, history: Sequence[int], support: int) -> list[Rule]:
        """For each page that an applicable rule names, its most confident rule; the most confident first."""
        before_state = history[: len(history) - self._state_length]
        applicable = (rule for earlier in set(before_state[-WINDOW:]) for rule in self._from(earlier))
        return _best_for_each_page(rule for rule in applicable if rule.support >= support)

    def _rules_from(self, earlier: int) -> list[Rule]:
        pages, counts, total = Outcomes.of(self._following[earlier])
        return [
            Rule(count / total, count, earlier, page)
            for page, count in zip(pages[:_CONSEQUENTS], counts, strict=False)
        ]


def _best_for_each_page(rules: Iterable[Rule]) -> list[Rule]:
    best: dict[int, Rule] = {}
    for rule in sorted(rules, reverse=True):
        best.setdefault(rule.page, rule)
    return list(best.values())
