"""The all-kth-order Markov model with frequency pruning (section 2.1)."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array, begins_run, grouped
from ..blend.evidence import state_keys
from ..visits.sessions import Visits

HIGHEST_ORDER = 3


class Outcomes(NamedTuple):
    pages: list[int]  # the commonest first
    counts: list[int]
    total: int

    @classmethod
    def of(cls, pages: Array) -> "Outcomes":
        values, counts = np.unique(pages, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return cls(values[order].tolist(), counts[order].tolist(), len(pages))


class Index:
    """The values that go with each key."""

    def __init__(self, keys: Array, values: Array) -> None:
        known = keys >= 0
        distinct, number = np.unique(keys[known], return_inverse=True)
        order = grouped(number)
        self._keys, self._values = distinct, values[known][order]
        self._starts = np.append(np.flatnonzero(begins_run(number[order])), len(order))

    def __getitem__(self, key: int) -> Array:
        place = self._keys.searchsorted(key)
        if place == len(self._keys) or self._keys[place] != key:
            return self._values[:0]
        return self._values[self._starts[place] : self._starts[place + 1]]

    def sizes(self) -> Array:
        return np.diff(self._starts)


class Markov:
    def __init__(self, visits: Visits) -> None:
        self.visits = visits
        history = [visits.before(back) for back in range(1, HIGHEST_ORDER + 1)]
        steps = np.arange(len(visits))
        self._orders = [Index(state_keys(*history[:order]), steps) for order in range(1, HIGHEST_ORDER + 1)]
        self.outcomes = lru_cache(maxsize=1 << 14)(self._outcomes)

    def steps_after(self, state: tuple[int, ...]) -> Array:
        """A state is the last pages of a visit, oldest first."""
        return self._orders[len(state) - 1][state_keys(*reversed(state))]

    def matches(
        self, history: Sequence[int], order: int, support: int
    ) -> Iterator[tuple[tuple[int, ...], Outcomes]]:
        """The states that end this history and were seen `support` times or more, the longest first."""
        for length in range(min(order, len(history)), 0, -1):
            state = tuple(history[-length:])
            outcomes = self.outcomes(state)
            if outcomes.total >= support:
                yield state, outcomes

    def states(self, order: int, support: int = 1) -> int:
        return sum(int((index.sizes() >= support).sum()) for index in self._orders[:order])

    def _outcomes(self, state: tuple[int, ...]) -> Outcomes:
        return Outcomes.of(self.visits.page[self.steps_after(state)])
