"""What the predictor would have seen at steps that the evidence has not counted, and what came next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, begins_run, find, ranges
from ..visits.sessions import LONGEST_HISTORY, Visits
from .evidence import Evidence, Trait, state_keys
from .rows import PAGE_BITS, PAGE_MASK
from .weights import LOOK_BACK, SEEN, SOURCES, Situation, features_of


@dataclass(frozen=True)
class Examples:
    # A column for each step:
    terms: Array
    left: Array
    elsewhere: Array  # whether it was followed by a page that no source proposed
    # A column for each candidate of the steps that were followed by one of theirs:
    step: Array
    shares: Array
    features: Array
    chosen: Array

    @cached_property
    def firsts(self) -> Array:
        """Where each step's candidates begin."""
        return np.flatnonzero(begins_run(self.step))


def examples_at(evidence: Evidence, visits: Visits, steps: Array) -> Examples:
    back = np.arange(LOOK_BACK)[:, None]
    recent = np.where(visits.place[steps] >= back, visits.page[np.maximum(steps - back, 0)], -1)
    page, previous, before_that = recent[:3]
    folder = evidence.folder[page]
    pair = find(evidence.pair_keys, state_keys(page, previous))
    triple = find(evidence.triple_keys, state_keys(page, previous, before_that))
    depth = np.log(np.minimum(visits.place[steps] + 1, LONGEST_HISTORY))
    returned = (recent[1:] == page).any(axis=0)
    ordered = np.sort(recent, axis=0)
    circling = ((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0)).sum(axis=0) / (recent >= 0).sum(axis=0)
    at = Situation(
        folder,
        depth,
        returned,
        circling,
        evidence.pair_leaving[pair],
        *evidence.traits[Trait.CLICKS_FROM :, page],
    )

    left = visits.ends[steps]
    clicks = np.flatnonzero(~left)
    contexts = np.array([page, previous, before_that, folder, pair, triple, np.zeros_like(page)])
    click, candidates, shares = _proposals(evidence, contexts[:, clicks], recent[:, clicks])
    step = clicks[click]
    chosen = candidates == visits.following[steps[step]]
    proposed = np.bincount(step, chosen, len(steps)) > 0
    kept = proposed[step] & (candidates != page[step])
    step, candidates, shares = step[kept], candidates[kept], shares.compress(kept, axis=1)
    features = features_of(evidence, candidates, shares, Situation(*(column[step] for column in at)))
    terms = np.array([np.ones(len(steps)), *at.terms()])
    return Examples(terms, left, ~left & ~proposed, step, shares, features, chosen[kept])


def _proposals(evidence: Evidence, contexts: Array, recent: Array) -> tuple[Array, Array, Array]:
    keys, values = [], []
    for source in SOURCES:
        context = contexts[source.context]
        rows = np.where(context >= 0, evidence.first_rows[source.table] + context, evidence.first_rows[-1])
        lengths = evidence.starts[rows + 1] - evidence.starts[rows]
        entries = ranges(evidence.starts[rows], lengths)
        keys.append(state_keys(np.repeat(np.arange(len(rows)), lengths), evidence.pages[entries]))
        values.append(evidence.shares[entries])
    # Oldest first, so that of a page seen twice the later sighting is what stays.
    age, click = (places[::-1] for places in np.nonzero(recent[1:] >= 0))
    keys.append(state_keys(click, recent[age + 1, click]))
    values.append(1 / (age + 1))

    candidates, places = np.unique(np.concatenate(keys), return_inverse=True)
    shares = np.zeros((SEEN + 1, len(candidates)), np.float32)
    shares[np.repeat(np.arange(SEEN + 1), list(map(len, keys))), places] = np.concatenate(values)
    return candidates >> PAGE_BITS, candidates & PAGE_MASK, shares
