"""Telling a line that was read before from a new one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, begins_run, find, place_in_run
from ..logs.batch import Batch
from ..logs.reader import Part
from .requests import fingerprint, mixed, visitors_of

_REMEMBERED = 8192
_REWIND = 300  # seconds; a slow answer's line is seldom written later than this


class Sifted(NamedTuple):
    batch: Batch
    visitors: Array
    new: Array


# Given lines' identities and times, says which are new, and remembers them.
Admit = Callable[[Array, Array], Array]


class Sieve:
    """Gives each line 64 bits that the same line has in any other copy of the log, and so finds the new ones.

    Two requests can be alike to the second, so each also counts how many such came before it in its file."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._file = -1
        self._prints, self._times = np.empty(0, np.uint64), np.empty(0)

    def sift(self, part: Part, admit: Admit) -> list[Sifted]:
        if not part.batches:
            return []
        visitors = [visitors_of(batch, self._secret) for batch in part.batches]
        prints = np.concatenate(list(map(_prints, part.batches, visitors)))
        times = np.concatenate([batch.time for batch in part.batches])
        new = admit(self._identities(part.file, prints, times), times)
        return list(map(Sifted, part.batches, visitors, np.split(new, np.cumsum(list(map(len, visitors))))))

    def _identities(self, file: int, prints: Array, times: Array) -> Array:
        lines = len(prints)
        if file == self._file:
            prints, times = np.append(self._prints, prints), np.append(self._times, times)
        self._file, self._prints, self._times = file, prints[-_REMEMBERED:], times[-_REMEMBERED:]

        alike = mixed(prints, _stretches(times))
        order = np.argsort(alike)
        begins = begins_run(alike[order])
        earlier = np.zeros(len(prints), np.intp)
        earlier[np.sort(np.cumsum(begins) << 32 | order) & 0xFFFFFFFF] = place_in_run(begins)
        return mixed(prints, earlier)[-lines:]


def _prints(batch: Batch, visitors: Array) -> Array:
    texts = (column.array(fingerprint, np.uint64) for column in (batch.target, batch.method, batch.host))
    return mixed(batch.time, visitors, batch.status, *texts)


def _stretches(times: Array) -> Array:
    """Where overlapping files were joined into one, time starts over and so must the counting.
    Lines in no order at all are one stretch."""
    rewinds = np.diff(times, prepend=times[0]) < -_REWIND
    return np.cumsum(rewinds) if rewinds.sum() <= 1 + len(times) // 50 else np.zeros(len(times))


def unseen(identities: Array, earlier: Iterable[Array]) -> tuple[Array, Array]:
    """Which lines are in none of the sorted earlier arrays nor repeated here, and their identities sorted."""
    order = np.argsort(identities)
    ordered = identities[order]
    fresh = begins_run(ordered)
    for known in earlier:
        fresh &= find(known, ordered) < 0
    new = np.zeros(len(identities), bool)
    new[order[fresh]] = True
    return new, ordered[fresh]


class Seen:
    """The lines read so far, in memory. The history keeps its own on disk."""

    def __init__(self) -> None:
        self._parts: list[tuple[float, float, Array]] = []

    def admit(self, identities: Array, times: Array) -> Array:
        start, end = times.min(), times.max()
        new, ordered = unseen(
            identities, [known for first, last, known in self._parts if first <= end and last >= start]
        )
        self._parts.append((start, end, ordered))
        return new
