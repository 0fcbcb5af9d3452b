"""The fleet's latest purges, by which a node tells whether a shared response has been purged."""

from collections import deque

from ...core.purge import Purge, plain_spelling
from ...core.request import Key

MOST_PURGES = 20_000
_MOST_WIDE = 1000


class Journal:
    """Holds every purge after `floor`, up to `position`."""

    def __init__(self, position: int = 0) -> None:
        self.floor = self.position = position
        self._all: deque[Purge] = deque()
        self._by_page: dict[str, deque[tuple[int, Purge]]] = {}
        self._wide: deque[tuple[int, Purge]] = deque()

    def add(self, purge: Purge) -> None:
        self.position += 1
        self._all.append(purge)
        self._peers_of(purge).append((self.position, purge))
        while len(self._all) > MOST_PURGES or len(self._wide) > _MOST_WIDE:
            self.floor += 1
            oldest = self._all.popleft()
            peers = self._peers_of(oldest)
            peers.popleft()
            if not peers and oldest.scope == "url":
                del self._by_page[oldest.value]

    def _peers_of(self, purge: Purge) -> deque[tuple[int, Purge]]:
        return self._by_page.setdefault(purge.value, deque()) if purge.scope == "url" else self._wide

    def spares(self, key: Key, tags: bytes, position: int) -> bool:
        """Whether it is certain that no purge after `position` covers this response."""
        if position < self.floor:
            return False
        for purges in (self._by_page.get(plain_spelling(key[1]), ()), self._wide):
            for place, purge in reversed(purges):
                if place <= position:
                    break
                if purge.covers(key, tags):
                    return False
        return True
