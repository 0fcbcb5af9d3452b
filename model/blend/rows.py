"""A sparse table with a row for each context, which holds its likeliest pages."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, begins_run, place_in_run, ranges

# A context, a page and a weight are packed into one integer, since a plain sort is the quickest by far.
PAGE_BITS = 20
PAGE_MASK = (1 << PAGE_BITS) - 1


class Rows(NamedTuple):
    lengths: Array
    pages: Array
    shares: Array  # descending within a row

    @classmethod
    def of(cls, rows: int, context: Array, page: Array, weight: Array, doubt: float, keep: int) -> "Rows":
        """Each page's share of its context's weight, for the `keep` largest. A -1 in either is left out.

        `doubt` is added to every total, so that a row made from few clicks claims less."""
        known = (context >= 0) & (page >= 0)
        context, page, weight = context[known].astype(np.int64), page[known], weight[known]
        if not len(context):
            return cls(np.zeros(rows, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        unit = weight.max() / (PAGE_MASK - 1)
        packed = np.sort((context << PAGE_BITS | page) << PAGE_BITS | np.ceil(weight / unit).astype(np.int64))
        firsts = np.flatnonzero(begins_run(packed >> PAGE_BITS))
        sums = np.add.reduceat(packed & PAGE_MASK, firsts) * unit
        context, page = packed[firsts] >> 2 * PAGE_BITS, packed[firsts] >> PAGE_BITS & PAGE_MASK
        shares = sums / (np.bincount(context, sums) + doubt)[context]

        smallness = PAGE_MASK - np.ceil(shares * (PAGE_MASK - 1)).astype(np.int64)
        packed = np.sort((context << PAGE_BITS | smallness) << PAGE_BITS | page)
        kept = place_in_run(begins_run(context)) < keep
        packed = packed[kept]
        shares = 1 - (packed >> PAGE_BITS & PAGE_MASK) / PAGE_MASK
        lengths = np.bincount(context[kept], minlength=rows)
        return cls(lengths, (packed & PAGE_MASK).astype(np.int32), shares.astype(np.float32))

    def entries(self, rows: Array, most: int) -> tuple[Array, Array]:
        """For the first `most` entries of each given row: which of the given it is from, and where it is."""
        lengths = np.minimum(self.lengths[rows], most)
        starts = np.cumsum(self.lengths) - self.lengths
        return np.repeat(np.arange(len(rows)), lengths), ranges(starts[rows], lengths)
