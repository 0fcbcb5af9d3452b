"""Learns a site's weights from its latest visits, each judged by evidence counted before it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Array
from ..visits.sessions import Visits
from .counting import count_evidence
from .examples import Examples, examples_at
from .layout import Layout
from .weights import FLOOR, PRIOR, SEEN, Weights

_MOST_CLICKS = 6000
_MOST_STEPS = 40_000
_HELD_OUT = 0.6
_SMALL_SITE = 40_000  # steps; below this, counting again for each quarter of the held-out visits is cheap
_FEWEST_STEPS = 30
_TRIAL = 0.2
# How firmly each weight is held to the prior, which is what lets a few hundred visits be enough.
_STIFFNESS = 2.0
_ROUNDS = 8
_CONVERGED = 0.001  # of the loss

_Slope = tuple[Array, Array]


# The matrices are small, and a second thread only spins on a core that the server needs.
@threadpool_limits.wrap(limits=1)
def fit_weights(visits: Visits, layout: Layout, settled: Array, champion: Weights | None) -> Weights:
    """Returns `champion` itself if it does better on the latest steps, which the challenger never saw."""
    examples = _held_out(visits, layout, settled)
    if examples is None:
        return champion or PRIOR
    if champion is None:
        return _fitted(examples)
    steps = len(examples.left)
    cut = int(steps * (1 - _TRIAL))
    challenger, trial = _fitted(examples.between(0, cut)), examples.between(cut, steps)
    return challenger if loss(challenger, trial) <= loss(champion, trial) else champion


def loss(weights: Weights, examples: Examples) -> float:
    """The negative log-likelihood of what visitors did."""
    clicked = ~examples.left
    return (
        _choice_loss(weights, examples)
        + _logistic_loss(weights.leaving, examples.terms, examples.left)
        + _logistic_loss(weights.elsewhere, examples.terms[:, clicked], examples.elsewhere[clicked])
    )


def _held_out(visits: Visits, layout: Layout, settled: Array) -> Examples | None:
    clicks = np.flatnonzero(~visits.begins & settled)[-_MOST_CLICKS:]
    if len(clicks) == 0:
        return None
    end = int(np.flatnonzero(settled)[-1]) + 1
    start = max(int(end * (1 - _HELD_OUT)), int(clicks[0]), end - _MOST_STEPS)
    edges = np.linspace(start, end, 5 if end < _SMALL_SITE else 2)[:-1]
    edges = [*sorted({visits.start_of_visit(int(edge)) for edge in edges} - {0}), end]
    if settled[edges[0] : end].sum() < _FEWEST_STEPS:
        return None
    parts = []
    for first, last in pairwise(edges):
        evidence = count_evidence(visits[:first], layout, settled[:first])
        steps = np.arange(max(first, last - _MOST_STEPS), last)
        parts.append(examples_at(evidence, visits, steps[settled[steps]]))
    return Examples.joined(parts)


def _fitted(examples: Examples) -> Weights:
    clicked = ~examples.left
    choice = _minimised(
        PRIOR.choice,
        lambda point: _choice_loss(replace(PRIOR, choice=point), examples),
        lambda point: _choice_slope(replace(PRIOR, choice=point), examples),
    )
    leaving = _logistic(PRIOR.leaving, examples.terms, examples.left)
    elsewhere = _logistic(PRIOR.elsewhere, examples.terms[:, clicked], examples.elsewhere[clicked])
    return Weights(choice, leaving, elsewhere)


def _minimised(prior: Array, loss_at: Callable[[Array], float], slope_at: Callable[[Array], _Slope]) -> Array:
    """Newton's method, halving a step until it helps."""

    def penalised(point: Array) -> float:
        return loss_at(point) + _STIFFNESS / 2 * float(np.sum((point - prior) ** 2))

    point, best = prior, penalised(prior)
    for _ in range(_ROUNDS):
        gradient, curvature = slope_at(point)
        step = np.linalg.solve(
            curvature + _STIFFNESS * np.eye(len(prior)), gradient + _STIFFNESS * (point - prior)
        )
        step /= max(1, np.abs(step).max() / 2)
        for _ in range(5):
            if (reached := penalised(point - step)) < best:
                break
            step /= 2
        else:
            break
        point, gain, best = point - step, best - reached, reached
        if gain < _CONVERGED * best:
            break
    return point


def _log_chances(weights: Weights, examples: Examples) -> Array:
    scores = weights.scores(examples.shares, examples.features)
    firsts = examples.firsts
    counts = np.diff(firsts, append=len(scores))
    scores -= np.repeat(np.maximum.reduceat(scores, firsts), counts)
    return scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), firsts)), counts)


def _choice_loss(weights: Weights, examples: Examples) -> float:
    return -float(_log_chances(weights, examples)[examples.chosen].sum(dtype=float))


def _choice_slope(weights: Weights, examples: Examples) -> _Slope:
    """The gradient, and the Fisher information in place of the curvature."""
    gradient, curvature = np.zeros(len(weights.choice)), np.zeros((len(weights.choice),) * 2)
    for piece in examples.pieces:
        chances = np.exp(_log_chances(weights, piece))
        mixed = weights.mixture.dot(piece.shares) + FLOOR
        slopes = np.empty((len(weights.choice), len(chances)), np.float32)
        np.multiply(piece.shares, weights.mixture[:, None], out=slopes[: SEEN + 1])
        slopes[: SEEN + 1] *= weights.sharpness / mixed
        slopes[SEEN + 1] = np.log(mixed)
        slopes[SEEN + 2 :] = piece.features
        gradient += slopes @ (chances - piece.chosen)
        weighted = slopes * chances
        expected = np.add.reduceat(weighted, piece.firsts, axis=1)
        curvature += weighted @ slopes.T - expected @ expected.T
    return gradient, curvature


def _logistic_loss(weights: Array, terms: Array, happened: Array) -> float:
    log_odds = weights @ terms
    return float(np.logaddexp(0, np.where(happened, -log_odds, log_odds)).sum())


def _logistic(prior: Array, terms: Array, happened: Array) -> Array:
    def slope_at(weights: Array) -> _Slope:
        chances = np.exp(-np.logaddexp(0, -weights @ terms))
        return terms @ (chances - happened), terms * (chances * (1 - chances)) @ terms.T

    return _minimised(prior, lambda weights: _logistic_loss(weights, terms, happened), slope_at)
