"""How evidence becomes probabilities.

Each source of evidence proposes pages. A candidate's score is the logarithm of a weighted mixture of
their shares, plus a weighted sum of features, and a softmax gives its chance among the candidates.
Two logistic regressions give the chances of leaving and of a page that no source proposed."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .evidence import Evidence, Table, Trait, within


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
# The visit itself is the last source: a page seen n steps before the current one has a share of 1/n.
SEEN = len(SOURCES)
REASONS = (*(source.why for source in SOURCES), "seen earlier in this visit")
LOOK_BACK = 48
FEATURES = len(REASONS) + 12
FLOOR = 1e-3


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
        pairs = zip(vars(PRIOR).values(), (self.choice, self.leaving, self.elsewhere), strict=False)
        return all(
            ours.shape == prior.shape and ours.dtype == float and within(ours, -50, 50)
            for prior, ours in pairs
        )


PRIOR = Weights(
    choice=np.concatenate([np.log([*(source.prior for source in SOURCES), 0.1]), [1], np.zeros(FEATURES)]),
    leaving=np.array([0.0, 1, 0.5, 0, 0, 0, 0, 0]),
    elsewhere=np.array([-1.5, 0, 0, 0, 0, 0, -0.2, 0.5]),
)
