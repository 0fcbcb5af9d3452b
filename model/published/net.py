"""The site as a Petri net (section 3.3): pages are places, and links are transitions."""

from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from ..arrays import Array, distinct, find
from ..blend.evidence import state_keys
from ..blend.rows import PAGE_BITS, PAGE_MASK
from ..visits.sessions import Visits

# Nobody passes through more cached pages in a row; a longer gap is a bookmark or a typed address.
LONGEST_PATH = 3


class SiteNet:
    def __init__(self, places: int, links: Array) -> None:
        """`links` has rows of source and target."""
        source, target = links.astype(np.int64).T
        self._keys = distinct(state_keys(source, target)[source != target])
        transitions = np.arange(len(self._keys))
        ends = np.concatenate([self._keys >> PAGE_BITS, self._keys & PAGE_MASK])
        # A row for each transition: firing it takes the token from one place and puts it in another.
        self.incidence = sparse.csr_array(
            (np.repeat([-1, 1], len(transitions)), (np.tile(transitions, 2), ends)),
            (len(transitions), places),
        )
        self.path = lru_cache(maxsize=1 << 16)(self._shortest_path)

    @classmethod
    def of(cls, places: int, links: Array, visits: Visits) -> "SiteNet":
        """From the links found in pages, and those that referrers show."""
        referred = np.column_stack([visits.referrer, visits.page])[visits.referrer >= 0]
        return cls(places, np.concatenate([links, referred]))

    def joins(self, sources: Array, targets: Array) -> Array:
        return find(self._keys, state_keys(sources, targets)) >= 0

    def has_links(self, places: Array) -> Array:
        return np.isin(places, self._keys >> PAGE_BITS)

    @cached_property
    def _one_firing(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """From the incidence matrix, where a token in each place can go, and where it can have come from."""
        inputs, outputs = (self.incidence < 0).astype(np.int32), (self.incidence > 0).astype(np.int32)
        return sparse.csr_array(inputs.T @ outputs), sparse.csr_array(outputs.T @ inputs)

    def _shortest_path(self, source: int, target: int) -> list[int]:
        """The places that a token passes, both ends included; empty if it cannot get there soon.

        Pages are numbered by popularity, so of equal paths the lowest numbers are the most probable."""
        forward, backward = self._one_firing
        last_but_one = set(_row(backward, target))
        if source in last_but_one:
            return [source, target]
        paths, reached = [[source]], {source}
        for _ in range(LONGEST_PATH - 1):
            longer: list[list[int]] = []
            for path in paths:
                onward = _row(forward, path[-1])
                if arrivals := last_but_one.intersection(onward):
                    return [*path, min(arrivals), target]
                if len(path) < LONGEST_PATH - 1:
                    longer += [[*path, place] for place in sorted(onward) if place not in reached]
                    reached.update(onward)
            paths = longer
        return []


def _row(matrix: sparse.csr_array, row: int) -> list[int]:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].tolist()
