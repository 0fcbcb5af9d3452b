"""Operations on runs of equal values, which is how visits and table rows are laid out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def begins_run(*columns: Array) -> Array:
    """Whether each row differs from the one before it in any of the columns."""
    begins = np.zeros(len(columns[0]), bool)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return begins


def place_in_run(begins: Array) -> Array:
    rows = np.arange(len(begins))
    return rows - np.maximum.accumulate(rows * begins)


def distinct(values: Array) -> Array:
    """np.unique by sorting, which for integers is many times quicker than its hash table."""
    ordered = np.sort(values)
    return ordered[begins_run(ordered)]


def ranges(starts: Array, lengths: Array) -> Array:
    """range(start, start + length) for each pair, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def find(ordered: Array, values: Array) -> Array:
    """Where each value is in a sorted array, or -1."""
    if not len(ordered):
        return np.full(np.shape(values), -1)
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[places] == values, places, -1)


def grouped(numbers: Array) -> Array:
    """A stable argsort of numbers from 0 to 2³¹, by way of the much quicker plain sort."""
    return np.sort(numbers.astype(np.int64) << 32 | np.arange(len(numbers))) & 0xFFFFFFFF
