"""Learns a site's weights from its latest visits, each judged by evidence counted before it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Array
from ..visits.sessions import Visits
from .bursts import without_bursts
from .counting import count_evidence
from .examples import Examples, examples_at
from .layout import Layout
from .newton import Limits, Slope, minimised
from .weights import CHOICE, ELSEWHERE, FLOOR, LEAVING, PRIOR, Weights

_MOST_CLICKS = 6000
_MOST_STEPS = 40_000
_HELD_OUT = 0.6
_SMALL_SITE = 40_000  # steps; below this, counting again for each quarter of the held-out visits is cheap
_FEWEST_STEPS = 30
_STEPS_A_PIECE = 120  # few enough for their arrays to stay in the processor's cache
_CURVATURE_PIECES = 24
_TRIAL = 0.2

_Outcomes = tuple[Array, Array]  # terms, and whether it happened


# The matrices are small, and a second thread only spins on a core that the server needs.
@threadpool_limits.wrap(limits=1)
def fit_weights(visits: Visits, layout: Layout, settled: Array, champion: Weights | None) -> Weights:
    """Returns `champion` itself if it does better on the latest steps, which the challenger never saw."""
    pieces = _held_out(visits, layout, settled)
    if not pieces:
        return champion or PRIOR
    if champion is None:
        return _fitted(pieces)
    cut = int(len(pieces) * (1 - _TRIAL))
    challenger, trial = _fitted(pieces[:cut]), pieces[cut:]
    return challenger if loss(challenger, trial) <= loss(champion, trial) else champion


def loss(weights: Weights, pieces: list[Examples]) -> float:
    """The negative log-likelihood of what visitors did."""
    leaving, elsewhere = _outcomes(pieces)
    regressions = _logistic_loss(weights.leaving, *leaving) + _logistic_loss(weights.elsewhere, *elsewhere)
    return _choice_loss(weights, pieces) + regressions


def _held_out(visits: Visits, layout: Layout, settled: Array) -> list[Examples]:
    clicks = np.flatnonzero(~visits.begins & settled)[-_MOST_CLICKS:]
    if len(clicks) == 0:
        return []
    end = int(np.flatnonzero(settled)[-1]) + 1
    start = max(int(end * (1 - _HELD_OUT)), int(clicks[0]), end - _MOST_STEPS)
    edges = np.linspace(start, end, 5 if end < _SMALL_SITE else 2)[:-1]
    edges = [*sorted({visits.start_of_visit(int(edge)) for edge in edges} - {0}), end]
    stretches = {
        first: without_bursts(visits, first, first + np.flatnonzero(settled[first:last])[-_MOST_STEPS:])
        for first, last in pairwise(edges)
    }
    total = sum(map(len, stretches.values()))
    if total < _FEWEST_STEPS:
        return []
    size = min(_STEPS_A_PIECE, total // 5)
    pieces: list[Examples] = []
    for first, steps in stretches.items():
        evidence = count_evidence(visits[:first], layout, settled[:first])
        pieces += [examples_at(evidence, visits, steps[at : at + size]) for at in range(0, len(steps), size)]
    return pieces


def _outcomes(pieces: list[Examples]) -> tuple[_Outcomes, _Outcomes]:
    """For the regression on leaving, and for that on going where no source proposed."""
    terms = np.hstack([piece.terms for piece in pieces])
    left = np.concatenate([piece.left for piece in pieces])
    elsewhere = np.concatenate([piece.elsewhere for piece in pieces])
    return (terms, left), (terms[:, ~left], elsewhere[~left])


def _fitted(pieces: list[Examples]) -> Weights:
    choice = minimised(
        CHOICE,
        lambda point: _choice_loss(replace(PRIOR, choice=point), pieces),
        lambda point: _choice_slope(replace(PRIOR, choice=point), pieces),
    )
    leaving, elsewhere = _outcomes(pieces)
    return Weights(choice, _logistic(LEAVING, *leaving), _logistic(ELSEWHERE, *elsewhere))


def _log_chances(weights: Weights, examples: Examples) -> Array:
    scores = weights.scores(examples.shares, examples.features)
    firsts = examples.firsts
    counts = np.diff(firsts, append=len(scores))
    scores -= np.repeat(np.maximum.reduceat(scores, firsts), counts)
    return scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), firsts)), counts)


def _choice_loss(weights: Weights, pieces: list[Examples]) -> float:
    return -sum(float(_log_chances(weights, piece)[piece.chosen].sum()) for piece in pieces)


def _choice_slope(weights: Weights, pieces: list[Examples]) -> Slope:
    """The gradient, and the Fisher information in place of the curvature."""
    gradient, curvature = np.zeros(len(weights.choice)), np.zeros((len(weights.choice),) * 2)
    # The curvature only guides the steps, so a sample of it will do.
    stride = 1 + len(pieces) // _CURVATURE_PIECES
    for number, piece in enumerate(pieces):
        chances = np.exp(_log_chances(weights, piece))
        mixed = weights.mixture.dot(piece.shares) + FLOOR
        pull, errors = weights.sharpness / mixed, chances - piece.chosen
        by_source = weights.mixture * (piece.shares @ (pull * errors))
        gradient += np.hstack([by_source, np.log(mixed) @ errors, piece.features @ errors])
        if number % stride == 0:
            slopes = np.vstack(
                [piece.shares * weights.mixture[:, None] * pull, np.log(mixed), piece.features]
            )
            weighted = slopes * chances
            expected = np.add.reduceat(weighted, piece.firsts, axis=1)
            curvature += stride * (weighted @ slopes.T - expected @ expected.T)
    return gradient, curvature


def _logistic_loss(weights: Array, terms: Array, happened: Array) -> float:
    log_odds = weights @ terms
    return float(np.logaddexp(0, np.where(happened, -log_odds, log_odds)).sum())


def _logistic(limits: Limits, terms: Array, happened: Array) -> Array:
    def slope_at(weights: Array) -> Slope:
        chances = np.exp(-np.logaddexp(0, -weights @ terms))
        return terms @ (chances - happened), terms * (chances * (1 - chances)) @ terms.T

    return minimised(limits, lambda weights: _logistic_loss(weights, terms, happened), slope_at)
