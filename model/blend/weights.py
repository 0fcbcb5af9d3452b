"""How evidence becomes probabilities.

Each source of evidence proposes pages. A candidate's score is the logarithm of a weighted mixture of
their shares, plus a weighted sum of features, and a softmax gives its chance among the candidates.
Two logistic regressions give the chances of leaving and of a page that no source proposed."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .evidence import Evidence, Table, Trait, within
from .newton import Limits


class Context(IntEnum):
    """What picks a table's row."""

    PAGE = 0
    PREVIOUS = 1
    BEFORE_THAT = 2
    FOLDER = 3
    PAIR = 4
    TRIPLE = 5
    ANY = 6


class Source(NamedTuple):
    table: Table
    context: Context
    prior: float  # its weight in the mixture until a site's traffic says otherwise
    why: str


SOURCES = (
    Source(Table.CLICKS, Context.PAGE, 1, "clicked from this page"),
    Source(Table.NEXT, Context.PAGE, 0.7, "follows this page"),
    Source(Table.LATELY, Context.PAGE, 0.7, "follows this page lately"),
    Source(Table.PAIRS, Context.PAIR, 0.7, "follows the last two pages"),
    Source(Table.TRIPLES, Context.TRIPLE, 0.7, "follows the last three pages"),
    Source(Table.CLICKS, Context.PREVIOUS, 0.2, "clicked from the previous page"),
    Source(Table.CLICKS, Context.BEFORE_THAT, 0.1, "clicked from two pages back"),
    Source(Table.REVERSE, Context.PAGE, 0.1, "leads to this page"),
    Source(Table.LATER, Context.PAGE, 0.2, "comes soon after this page"),
    Source(Table.LATER, Context.PREVIOUS, 0.1, "comes soon after the previous page"),
    Source(Table.EARLIER, Context.PAGE, 0.1, "comes shortly before this page"),
    Source(Table.LATER, Context.BEFORE_THAT, 0.1, "comes soon after the page two back"),
    Source(Table.EARLIER, Context.PREVIOUS, 0.1, "comes shortly before the previous page"),
    Source(Table.SIBLINGS, Context.PAGE, 0.2, "reached from the same pages as this one"),
    Source(Table.NEIGHBOURS, Context.PAGE, 0.05, "has a neighbouring address"),
    Source(Table.LINKS, Context.PAGE, 0.3, "linked from this page"),
    Source(Table.LINKS, Context.PREVIOUS, 0.05, "linked from the previous page"),
    Source(Table.IN_FOLDER, Context.FOLDER, 0.1, "popular in this folder"),
    Source(Table.FROM_FOLDER, Context.FOLDER, 0.1, "clicked from this folder"),
    Source(Table.POPULAR, Context.ANY, 0.1, "popular on the site"),
)
_DIRECT = SOURCES[:5]  # of where people went next from here
_MOST_GAIN = 4  # how many times its prior any other source may come to weigh
# The visit itself is the last source: a page seen n steps before the current one has a share of 1/n.
SEEN = len(SOURCES)
REASONS = (*(source.why for source in SOURCES), "seen earlier in this visit")
LOOK_BACK = 48
FEATURES = len(REASONS) + 12
FLOOR = 1e-3
_LARGEST = 50


class Situation(NamedTuple):
    """Where a visitor stands: numbers for one visitor, or arrays for many."""

    folder: Any
    depth: Any  # the logarithm of the visit's length so far
    returned: Any  # whether the current page was seen earlier in the visit
    circling: Any  # the share of the visit's recent steps that were such returns
    pair_leaving: Any
    clicks_from: Any
    leaving: Any
    scatter: Any

    def terms(self) -> tuple[Any, ...]:
        """For the two logistic regressions, after their constant."""
        first = self.depth == 0
        return (
            self.leaving,
            self.pair_leaving,
            self.depth,
            first,
            self.returned,
            self.clicks_from,
            self.scatter,
        )


def features_of(evidence: Evidence, candidates: Array, shares: Array, at: Situation) -> Array:
    """A row for each feature and a column for each candidate, as in `shares`."""
    features = np.empty((FEATURES, len(candidates)), np.float32)
    np.sqrt(shares, out=features[: SEEN + 1])
    rest = features[SEEN + 1 :]
    rest[:4] = evidence.traits[: Trait.RETURNED_TO + 1].take(candidates, axis=1)
    seen = np.ceil(shares[SEEN], out=rest[4])
    rest[3] *= seen
    rest[5] = seen * at.depth
    rest[6] = seen * at.returned
    rest[7] = shares[SEEN] == 1
    rest[8] = evidence.folder.take(candidates) == at.folder
    rest[9] = features[0] * (at.clicks_from / 3)
    rest[10] = rest[7] * at.returned
    rest[11] = seen * (3 * at.circling)
    return features


@dataclass(frozen=True)
class Weights:
    choice: Array  # the logarithm of each source's weight, the mixture's own, then each feature's
    leaving: Array
    elsewhere: Array

    @cached_property
    def mixture(self) -> Array:
        return np.exp(self.choice[: SEEN + 1]).astype(np.float32)

    @cached_property
    def sharpness(self) -> float:
        return float(self.choice[SEEN + 1])

    @cached_property
    def linear(self) -> Array:
        return self.choice[SEEN + 2 :].astype(np.float32)

    def scores(self, shares: Array, features: Array) -> Array:
        return self.sharpness * np.log(self.mixture.dot(shares) + FLOOR) + self.linear.dot(features)

    def is_sound(self) -> bool:
        return all(
            ours.shape == limits.prior.shape and ours.dtype == float and within(ours, -_LARGEST, _LARGEST)
            for ours, limits in self._with_limits()
        )

    def is_within_limits(self) -> bool:
        """Fitted weights always are. Those from a file need not be."""
        return all(
            (limits.lowest <= ours).all() and (ours <= limits.highest).all()
            for ours, limits in self._with_limits()
        )

    def _with_limits(self) -> list[tuple[Array, Limits]]:
        return [(self.choice, CHOICE), (self.leaving, LEAVING), (self.elsewhere, ELSEWHERE)]


def _limits(*rows: tuple[float, float, float]) -> Limits:
    return Limits(*np.array(rows, float).T.copy())


def _in_mixture(source: Source) -> tuple[float, float, float]:
    prior = math.log(source.prior)
    return prior, -_LARGEST, _LARGEST if source in _DIRECT else prior + math.log(_MOST_GAIN)


# Each weight's prior, lowest and highest. Whatever grows with clicks on a page can only count for that page,
# so more clicks never lower its chance. The ceilings keep indirect evidence from drowning the clicks.
_FREE = (0, -_LARGEST, _LARGEST)
CHOICE = _limits(
    *map(_in_mixture, SOURCES),
    (math.log(0.1), -_LARGEST, _LARGEST),  # the visit itself
    (1, 0.75, 1.25),  # the mixture
    *[(0, 0, 1)] * len(SOURCES),  # from here on as in features_of: the root of each share
    _FREE,
    (0, 0, 0.15),  # popularity
    (0, 0, 0.15),  # recent popularity
    (0, 0, 0.5),  # clicked to
    *[_FREE] * 6,
    (0, 0, _LARGEST),  # clicks from this page, the more so the more it has had
    *[_FREE] * 2,
)


def _regression(constant: float, leaving: float, pair: float, clicks_from: float, scatter: float) -> Limits:
    """As in Situation.terms. A click lowers a page's leaving and scatter, and raises its clicks_from."""
    return _limits(
        (constant, -_LARGEST, _LARGEST),
        (leaving, 0, _LARGEST),
        (pair, 0, _LARGEST),
        *[_FREE] * 3,
        (clicks_from, -_LARGEST, 0),
        (scatter, 0, _LARGEST),
    )


LEAVING = _regression(constant=0, leaving=1, pair=0.5, clicks_from=0, scatter=0)
ELSEWHERE = _regression(constant=-1.5, leaving=0, pair=0, clicks_from=-0.2, scatter=0.5)
PRIOR = Weights(CHOICE.prior, LEAVING.prior, ELSEWHERE.prior)
