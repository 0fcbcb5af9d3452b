"""A bank of exponential smoothers on log(1 + pages), weighted by how each has done on this site."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

WEEK = 7

_ALPHAS = (0.05, 0.1, 0.2, 0.4, 0.8)
# Single smoothing; double, with a trend; with a weekly season; and triple, with both.
_ALPHA, _TRENDED, _SEASONAL = np.array(list(product(_ALPHAS, (0, 1), (0, 1)))).T
_BETA = _TRENDED * np.minimum(_ALPHA, 0.15)
_GAMMA = 0.15
_DAMPING = 0.95

_CLIP = 3.0  # an error counts up to this many times the usual one, so a spike moves little
_LEAST_USUAL = 0.05
_MEMORY = 0.97  # a day's weight in a record, a day later
_EAGERNESS = 0.5  # log weight lost for each usual error in the record
_BURDEN = 3.0  # the lead, in log weight, that a trend or a season must earn to count equally


class Contest:
    """Weights for rival forecasters, from the errors they have made."""

    def __init__(self, burdens: np.ndarray) -> None:
        self._burdens = burdens
        self._records = [np.zeros(len(burdens))]
        self._usual = 0.0

    def enter(self, errors: np.ndarray) -> float:
        """Takes one day's errors, and returns the size past which an error is a spike."""
        sizes = np.abs(errors)
        self._usual += (float(sizes.sum()) / len(sizes) - self._usual) * max(1 / len(self._records), 0.1)
        usual = max(self._usual, _LEAST_USUAL)
        self._records.append(_MEMORY * self._records[-1] + np.minimum(sizes / usual, _CLIP))
        return _CLIP * usual

    def weights(self) -> np.ndarray:
        """Row t follows t days' errors."""
        merit = -_EAGERNESS * np.array(self._records) - self._burdens
        weight = np.exp(merit - merit.max(axis=1, keepdims=True))
        return weight / weight.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Smoothed:
    """Row t is what was known after observation t."""

    days: np.ndarray
    level: np.ndarray  # row, smoother
    trend: np.ndarray  # row, smoother
    season: np.ndarray  # row, day of the week, smoother
    weight: np.ndarray  # row, smoother

    def forecast(self, rows: np.ndarray, days: np.ndarray) -> np.ndarray:
        """What each of these rows says of the matching day."""
        reach = _reach(days - self.days[rows])[:, None]
        each = self.level[rows] + reach * self.trend[rows] + self.season[rows, days % WEEK]
        return (each * self.weight[rows]).sum(axis=1)

    @property
    def trend_share(self) -> float:
        return float(self.weight[-1] @ _TRENDED)

    @property
    def season_share(self) -> float:
        return float(self.weight[-1] @ _SEASONAL)


def smooth(days: np.ndarray, logs: np.ndarray) -> Smoothed:
    shape = len(logs), len(_ALPHA)
    level, trend = np.full(shape, logs[0]), np.zeros(shape)
    season = np.zeros((len(logs), WEEK, len(_ALPHA)))
    contest = Contest(_BURDEN * (_TRENDED + _SEASONAL))

    for row, gap in enumerate(np.diff(days).tolist(), start=1):
        weekday = days[row] % WEEK
        carried = level[row - 1] + _reach(gap) * trend[row - 1]
        error = logs[row] - carried - season[row - 1, weekday]
        limit = contest.enter(error)
        error = np.minimum(np.maximum(error, -limit), limit)
        # Until its own rate takes over, a smoother is the plain mean: the first day is no anchor.
        step = np.maximum(_ALPHA, 1 / (row + 1)) * error
        level[row] = carried + step
        trend[row] = trend[row - 1] * _DAMPING**gap + _BETA * step
        season[row] = season[row - 1]
        if row >= WEEK:
            season[row, weekday] += _SEASONAL * max(_GAMMA, WEEK / (row + 1 + WEEK)) * (error - step)
    return Smoothed(days, level, trend, season, contest.weights())


def _reach(steps: Any) -> Any:
    """How many days' worth of a damped trend this many days add up to."""
    return _DAMPING * (1 - _DAMPING**steps) / (1 - _DAMPING)
