"""The owner's limits on how many origin fetches each kind of crawler may cause."""

from collections.abc import Mapping
from math import ceil

PERIOD = 60


class CrawlerBudgets:
    """A token bucket for each kind, holding one period's fetches."""

    def __init__(self, per_period: Mapping[str, int]) -> None:
        self._per_period = per_period
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, kind: str, now: float) -> int:
        """0 if the fetch may go ahead, otherwise the seconds until one may."""
        size = self._per_period.get(kind)
        if size is None:
            return 0
        if not size:
            return PERIOD
        tokens, at = self._buckets.get(kind, (size, now))
        tokens = min(size, tokens + (now - at) * size / PERIOD)
        if tokens < 1:
            return ceil((1 - tokens) * PERIOD / size)
        self._buckets[kind] = tokens - 1, now
        return 0
