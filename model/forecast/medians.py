"""A weighted median of earlier days, which no spike can move far."""

import numpy as np

from .series import windows

_DAYS = 120
_RECENCY = np.arange(_DAYS, 0, -1) ** -0.75
_LIKENESS = 0.5
_MIDDLE = 0.4, 0.6  # the mean of this middle part is steadier than the one middle value


def medians(logs: np.ndarray, rows: np.ndarray, next_day: np.ndarray) -> np.ndarray:
    """One for each of `rows`, from the values before that row; recent days weigh more.

    Where `next_day` is set, so do days that followed a day like the latest: that is how a site shows
    whether its bursts last."""
    recent = windows(logs, _DAYS + 1)[rows]
    values, eves = recent[:, 1:], recent[:, :-1]
    distance = np.abs(eves - values[:, -1:]) / (np.nanstd(values, axis=1, keepdims=True) + 0.01)
    likeness = np.nan_to_num(np.exp(-_LIKENESS * distance), nan=0.5)
    weights = np.where(np.isnan(values), 0, _RECENCY * np.where(next_day[:, None], likeness, 1))

    order = np.argsort(values, axis=1)
    below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    shares = np.diff(np.clip(below / below[:, -1:], *_MIDDLE), axis=1, prepend=_MIDDLE[0])
    ranked = np.nan_to_num(np.take_along_axis(values, order, axis=1))
    return (shares * ranked).sum(axis=1) / shares.sum(axis=1)
