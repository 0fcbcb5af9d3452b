"""k-means on visits (section 2.3), by the similarity of equation 5."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..visits.sessions import Visits

_ROUNDS = 12


def usage(visits: Visits, groups: Array) -> sparse.csr_array:
    """A row for each visit, 1 for each group that it used, scaled to unit length.

    The product of two rows is then equation 5: groups in common over the root of the two counts' product."""
    shape = (int(visits.begins.sum()), int(groups.max()) + 1)
    used = sparse.csr_array((np.ones(len(visits)), (visits.number, groups[visits.page])), shape)
    counts = np.diff(used.indptr)
    used.data = np.repeat(counts**-0.5, counts)
    return used


@dataclass(frozen=True)
class Clusters:
    groups: Array
    centres: Array  # a row for each group, and a column of unit length for each cluster
    of_visit: Array

    @classmethod
    def find(cls, visits: Visits, groups: Array, count: int) -> "Clusters":
        rows = usage(visits, groups)
        centres = _first_centres(rows, count)
        nearest = np.zeros(rows.shape[0], np.intp)
        for _ in range(_ROUNDS):
            before, nearest = nearest, (rows @ centres).argmax(axis=1)
            sums = rows.T @ np.eye(centres.shape[1])[nearest]
            centres = sums / np.maximum(np.linalg.norm(sums, axis=0), 1e-12)
            if np.array_equal(before, nearest):
                break
        return cls(groups, centres, nearest)

    def closest(self, pages: Iterable[int]) -> int:
        if self.centres.shape[1] == 1:
            return 0
        used = list({self.groups.item(page) for page in pages if page >= 0})
        return int(self.centres[used].sum(axis=0).argmax())


def _first_centres(rows: sparse.csr_array, count: int) -> Array:
    """k-means++: each is a visit, drawn the more readily the less it is like those drawn before."""
    random = np.random.default_rng(0)
    distance = np.ones(rows.shape[0])
    centres: list[Array] = []
    while len(centres) < count and distance.sum() > 1e-6:
        drawn = random.choice(len(distance), p=distance / distance.sum())
        centres.append(rows[[drawn]].toarray().ravel())
        distance = np.minimum(distance, np.maximum(0, 1 - rows @ centres[-1]))
    return np.column_stack(centres)
