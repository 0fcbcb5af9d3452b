"""The 80% interval and the mean, from the errors that a method has lately made on this series."""

import numpy as np

from .series import windows

_DAYS = 60
_RECENCY = 0.95 ** np.arange(_DAYS)[::-1]
_TAIL = 0.1
_FEW_ERRORS = 10
_GUESSED_ERROR = 0.5  # on the log scale; it stands in for errors not yet seen


def interval(
    pages: np.ndarray, observed: np.ndarray, rows: np.ndarray, widening: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """`pages` forecasts each observed day and then the days ahead; `rows` is from rows_for."""
    centre = np.log1p(pages)
    errors = np.sort(windows(np.log1p(observed) - centre[: len(observed)], _DAYS), axis=1)
    count = np.isfinite(errors).sum(axis=1)
    guessed = np.maximum(1 - count / _FEW_ERRORS, 0)
    below = (1 - guessed) * _quantile(errors, count, _TAIL) - guessed * _GUESSED_ERROR
    above = (1 - guessed) * _quantile(errors, count, 1 - _TAIL) + guessed * _GUESSED_ERROR
    # Pages come whole, and an interval from 0.2 would shut out the day with none.
    low = np.expm1(centre + below[rows] * widening).round()
    high = np.expm1(centre + above[rows] * widening).round()
    return np.clip(low, 0, pages), np.maximum(high, pages)


def mean(pages: np.ndarray, observed: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Bursts put the mean above the median, by as much as they have lately done."""
    forecast = pages[: len(observed)] + 1
    ratios = np.nan_to_num(windows((observed + 1) / forecast, _DAYS))
    weights = np.nan_to_num(windows(forecast, _DAYS)) * _RECENCY
    # One or two giant spikes are no habit, so no day counts as more than three times the third worst.
    ranked = np.sort(ratios, axis=1)
    cap = np.maximum(ranked[:, -3:-2], 1) * 3
    total = weights.sum(axis=1)
    excess = ((np.minimum(ratios, cap) - 1) * weights).sum(axis=1) / np.maximum(total, 1)
    return pages + (pages + 1) * np.maximum(excess, 0)[rows]


def _quantile(ranked: np.ndarray, count: np.ndarray, share: float) -> np.ndarray:
    """The value that the next error falls below with this chance. NaNs are ranked last."""
    position = np.clip(share * (count + 1) - 1, 0, np.maximum(count - 1, 0))
    rows = np.arange(len(ranked))
    lower, upper = ranked[rows, np.floor(position).astype(int)], ranked[rows, np.ceil(position).astype(int)]
    return np.nan_to_num(lower + (upper - lower) * (position % 1))
