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
_DAMPING = 0.98

_CLIP = 3.0  # an error counts up to this many times the usual one, so a spike moves little
_LEAST_USUAL = 0.02
_MEMORY = 0.97  # a day's weight in a record, a day later
_EAGERNESS = 0.5  # log weight lost for each usual error in the record
_BURDEN = 3.0  # the lead, in log weight, that a trend or a season must earn to count equally


class Contest:
    """Weights for rival forecasters, from the errors they have made."""

    def __init__(self, burdens: np.ndarray) -> None:
        self._burdens = burdens
        self._record = np.zeros(len(burdens))
        self._usual = 0.0
        self.weights = [self._weighed()]  # entry t follows t days' errors

    def enter(self, errors: np.ndarray) -> float:
        """Takes one day's errors, and returns the size past which they are a spike's."""
        sizes, days = np.abs(errors), len(self.weights)
        limit = _CLIP * max(self._usual, _LEAST_USUAL) if days > WEEK else np.inf
        self._usual += (float(sizes @ self.weights[-1]) - self._usual) * max(1 / days, 0.1)
        self._record = _MEMORY * self._record + np.minimum(sizes / max(self._usual, _LEAST_USUAL), _CLIP)
        self.weights.append(self._weighed())
        return limit

    def _weighed(self) -> np.ndarray:
        weight = np.exp(-_EAGERNESS * self._record - self._burdens)
        return weight / weight.sum()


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
        if row == WEEK - 1:
            # The first week is the first guess at the season.
            week = logs[:WEEK]
            season[row, days[:WEEK] % WEEK] = np.outer(week - week.mean(), _SEASONAL)
            level[row] = np.where(_SEASONAL, week.mean(), level[row])
            trend[row] *= 1 - _SEASONAL
        elif row >= WEEK:
            season[row, weekday] += _SEASONAL * max(_GAMMA, 1 / (row // WEEK + 1)) * (error - step)
    return Smoothed(days, level, trend, season, np.array(contest.weights))


def _reach(steps: Any) -> Any:
    """How many days' worth of a damped trend this many days add up to."""
    return _DAMPING * (1 - _DAMPING**steps) / (1 - _DAMPING)
