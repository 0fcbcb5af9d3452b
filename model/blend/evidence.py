"""Everything counted about a site that bears on the next click, as flat arrays."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from ..arrays import Array
from .rows import PAGE_BITS


class Table(IntEnum):
    """In the order they are stored. Each has a row for every page, unless it says otherwise."""

    CLICKS = 0
    LATELY = 1  # whatever came next, fading fast
    REVERSE = 2  # the pages that lead here
    LATER = 3  # two to four steps on
    EARLIER = 4
    SIBLINGS = 5  # where else the pages that lead here lead: Back, which the log never sees, and a click
    NEIGHBOURS = 6  # in the order of addresses
    LINKS = 7
    NEXT = 8  # whatever came next, clicked here or not
    IN_FOLDER = 9  # a row for each folder
    FROM_FOLDER = 10
    PAIRS = 11  # a row for each history of two pages
    TRIPLES = 12
    POPULAR = 13  # one row


class Trait(IntEnum):
    """Logarithms, for each page."""

    POPULARITY = 0
    RECENT_POPULARITY = 1
    CLICKED_TO = 2  # as against entered at
    RETURNED_TO = 3
    CLICKS_FROM = 4
    LEAVING = 5
    SCATTER = 6  # how often a click from it went somewhere new


@dataclass(frozen=True)
class Evidence:
    starts: Array  # of every table's rows in turn, then of one empty row, then the end
    pages: Array
    shares: Array
    folder_keys: Array  # sorted, as are the next two
    pair_keys: Array
    triple_keys: Array
    pair_leaving: Array  # what a pair adds to its last page's log-odds of leaving, then a 0
    folder: Array  # for each page, as in `traits`
    traits: Array  # by Trait and page; one more page at the end stands for any unknown one

    @cached_property
    def first_rows(self) -> list[int]:
        """Of each table, and then the empty row."""
        sizes = [len(self.folder) - 1] * Table.IN_FOLDER + [len(self.folder_keys)] * 2
        return list(accumulate([*sizes, len(self.pair_keys), len(self.triple_keys), 1], initial=0))

    def is_sound(self, pages: int) -> bool:
        """Whether arrays from a file can be looked up in without going out of bounds."""
        whole = (self.starts, self.pages, self.folder_keys, self.pair_keys, self.triple_keys, self.folder)
        real = (self.shares, self.pair_leaving, self.traits)
        return (
            all(array.dtype in (np.int32, np.int64) and array.ndim == 1 for array in whole)
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in real)
            and self.traits.shape == (len(Trait), pages + 1)
            and len(self.folder) == pages + 1
            and self.pair_leaving.shape == (len(self.pair_keys) + 1,)
            and len(self.starts) == self.first_rows[-1] + 2
            and self.shares.shape == self.pages.shape == (self.starts[-1],)
            and self.pages.dtype == np.int32
            and self.starts[0] == 0
            and within(np.diff(self.starts), 0, 64)
            and within(self.pages, 0, pages - 1)
            and within(self.folder, -1, len(self.folder_keys) - 1)
            and within(self.shares, 0, 1)
        )


def state_keys(*pages: Any) -> Any:
    """One number for a history, latest page first, or an array of them; negative if any page is -1."""
    keys = pages[0]
    for page in pages[1:]:
        keys = keys << PAGE_BITS | page
    return keys


def within(values: Array, lowest: float, highest: float) -> bool:
    return not values.size or bool(lowest <= values.min() and values.max() <= highest)
