"""How long a site's visitors take between clicks."""

from itertools import accumulate
from math import exp, log2

_SHORTEST = 0.001
_BUCKETS = 22  # each twice as wide as the one before, which reaches past the end of a visit
_MEMORY = 2000  # clicks
_GUESS_WEIGHT = 4  # clicks


class Pauses:
    """A histogram. Until it has filled, clicks are taken to come well within a page's lifetime."""

    def __init__(self) -> None:
        self._counts = [0.0] * _BUCKETS
        self._longer = [0.0] * (_BUCKETS + 1)

    def add(self, seconds: float) -> None:
        self._counts[int(_place(seconds))] += 1
        if self._longer[0] > _MEMORY:
            self._counts = [count / 2 for count in self._counts]
        self._longer = list(accumulate(reversed(self._counts), initial=0.0))[::-1]

    def longer_than(self, seconds: float, lifetime: float) -> float:
        """The share of pauses."""
        place = _place(seconds)
        bucket = int(place)
        seen = self._longer[bucket] - self._counts[bucket] * (place - bucket)
        guessed = _GUESS_WEIGHT * exp(-4 * max(seconds, 0) / lifetime)
        return (seen + guessed) / (self._longer[0] + _GUESS_WEIGHT)


def _place(seconds: float) -> float:
    return min(log2(1 + max(seconds, 0) / _SHORTEST), _BUCKETS - 0.001)
