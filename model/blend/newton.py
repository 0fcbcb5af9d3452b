"""Finds the weights with the least loss, near a prior and within bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array

# How firmly each weight is held to the prior, which is what lets a few hundred visits be enough.
_STIFFNESS = 2.0
_ROUNDS = 8
_CONVERGED = 0.001  # of the loss

Slope = tuple[Array, Array]  # the gradient and the curvature


class Limits(NamedTuple):
    prior: Array
    lowest: Array
    highest: Array


def minimised(limits: Limits, loss_at: Callable[[Array], float], slope_at: Callable[[Array], Slope]) -> Array:
    """Newton's method, halving a step until it helps."""
    prior, lowest, highest = limits

    def penalised(point: Array) -> float:
        return loss_at(point) + _STIFFNESS / 2 * float(np.sum((point - prior) ** 2))

    point, best = prior, penalised(prior)
    for _ in range(_ROUNDS):
        gradient, curvature = slope_at(point)
        slope = gradient + _STIFFNESS * (point - prior), curvature + _STIFFNESS * np.eye(len(prior))
        step = bounded_step(slope, point - highest, point - lowest)
        step /= max(1, np.abs(step).max() / 2)
        for _ in range(5):
            if (reached := penalised(point - step)) < best:
                break
            step /= 2
        else:
            break
        # Rounding can leave a weight just past its bound.
        point, gain, best = (point - step).clip(lowest, highest), best - reached, reached
        if gain < _CONVERGED * best:
            break
    return point


def bounded_step(slope: Slope, least: Array, most: Array) -> Array:
    """Newton's step with each entry between `least` and `most`, by the active-set method.

    scipy's lsq_linear gives the same, but a server that retrains has no other reason to load scipy."""
    gradient, curvature = slope
    step = np.zeros(len(gradient))
    held = (least >= 0) | (most <= 0)
    for _ in range(10 * len(step)):
        free, move = ~held, np.zeros(len(step))
        move[free] = np.linalg.solve(curvature[free][:, free], (gradient - curvature @ step)[free])
        room = np.where(move > 0, most, least) - step
        reach = np.divide(room, move, out=np.full(len(step), np.inf), where=move != 0)
        if reach.min() < 1:
            step += reach.min() * move
            held[reach.argmin()] = True
            continue
        step += move
        inward_pull = held * (gradient - curvature @ step) * np.sign(least + most - 2 * step)
        if inward_pull.max() < 1e-6:
            break
        held[inward_pull.argmax()] = False
    return step
