"""A weighted median of earlier days, which no spike can move far."""

import numpy as np

from .series import windows

_DAYS = 120
_RECENCY = np.arange(_DAYS, 0, -1) ** -0.75
_LIKENESS = 0.5
_MIDDLE = 0.4, 0.6  # the mean of this middle part is steadier than the one middle value


def medians(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two medians of the values up to and including each one. In both, recent days weigh more.

    In the second so do days that followed a day like the latest, which shows whether bursts last."""
    recent = windows(logs, _DAYS + 1)[1:]
    values, eves = recent[:, 1:], recent[:, :-1]
    distance = np.abs(eves - values[:, -1:]) / (np.nanstd(values, axis=1, keepdims=True) + 0.01)
    likeness = np.nan_to_num(np.exp(-_LIKENESS * distance), nan=0.5)
    weights = np.where(np.isnan(values), 0, _RECENCY)
    return _middle(values, weights), _middle(values, weights * likeness)


def _middle(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(values, axis=1)
    below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    shares = np.diff(np.clip(below / below[:, -1:], *_MIDDLE), axis=1, prepend=_MIDDLE[0])
    ranked = np.nan_to_num(np.take_along_axis(values, order, axis=1))
    return (shares * ranked).sum(axis=1) / shares.sum(axis=1)
