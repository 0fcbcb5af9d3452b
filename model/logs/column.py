"""A column of a log. Values repeat, so each distinct one is interpreted once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")
U = TypeVar("U")
Key = TypeVar("Key", bound=Hashable)


class Numbering(defaultdict[Key, int]):
    """Gives each key the next number when it is first looked up."""

    def __init__(self) -> None:
        super().__init__(count().__next__)

    def of(self, keys: Sequence[Key]) -> NDArray[np.intp]:
        return np.fromiter(map(self.__getitem__, keys), np.intp, len(keys))


@dataclass(frozen=True)
class Column(Generic[T]):
    values: Sequence[T]
    codes: NDArray[np.intp]  # for each row, its place in `values`

    @staticmethod
    def of(cells: "Sequence[Key] | Column[Key]") -> "Column[Key]":
        if isinstance(cells, Column):
            return cells
        if cells and cells[0] is cells[-1] and cells.count(cells[0]) == len(cells):
            return Column.filled(cells[0], len(cells))
        numbering = Numbering[Key]()
        codes = numbering.of(cells)
        return Column(list(numbering), codes)

    @staticmethod
    def filled(value: U, rows: int) -> "Column[U]":
        return Column([value], np.zeros(rows, np.intp))

    def __len__(self) -> int:
        return len(self.codes)

    def map(self, function: Callable[[T], U]) -> "Column[U]":
        return Column(list(map(function, self.values)), self.codes)

    def merged(self: "Column[Key]") -> "Column[Key]":
        """With one copy of each value, where mapping has made many alike."""
        values = Column.of(self.values)
        return Column(values.values, values.codes[self.codes])

    def array(self, function: Callable[[T], Any], dtype: DTypeLike = bool) -> NDArray[Any]:
        """`function` of each row's value."""
        return np.fromiter(map(function, self.values), dtype, len(self.values))[self.codes]

    def take(self, rows: NDArray[Any]) -> "Column[T]":
        """These rows, without the values that only other rows had."""
        codes = self.codes[rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        values = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return Column(values, (np.cumsum(used) - 1)[codes])

    def otherwise(self, fallback: "Column[T]") -> "Column[T]":
        """Each row's value, or the fallback's where it is empty."""
        if not any(self.values):
            return fallback
        codes = np.where(self.array(bool), self.codes, fallback.codes + len(self.values))
        return Column([*self.values, *fallback.values], codes)

    def cells(self) -> list[T]:
        return list(map(self.values.__getitem__, self.codes.tolist()))
