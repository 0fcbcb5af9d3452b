"""What the engine remembers about URLs besides their responses."""

from cachetools import LRUCache

from .reasons import Reason
from .request import Key

_URLS = 20_000
_OPEN_FOR, _CLOSED_FOR = 3600, 600


class Memory:
    """Keyed by hash, since a URL may be 64 KB. A collision can cost a fetch, but share nothing."""

    def __init__(self) -> None:
        self._unshareable: LRUCache[int, Reason] = LRUCache(_URLS)
        self._to_outsiders: LRUCache[int, tuple[bool, float]] = LRUCache(_URLS)
        self._forced: LRUCache[int, float] = LRUCache(_URLS)

    def why_unshareable(self, key: Key) -> Reason | None:
        return self._unshareable.get(hash(key))

    def mark_unshareable(self, key: Key, reason: Reason) -> None:
        if self.why_unshareable(key) is not reason:
            self._unshareable[hash(key)] = reason

    def mark_shareable(self, key: Key) -> None:
        self._unshareable.pop(hash(key), None)

    def open_to_outsiders(self, key: Key, now: float) -> bool | None:
        """Whether the origin lately gave this URL to an outsider. None if that is not known."""
        is_open, until = self._to_outsiders.get(hash(key), (None, 0))
        return is_open if now < until else None

    def mark_for_outsiders(self, key: Key, is_open: bool, now: float) -> None:
        self._to_outsiders[hash(key)] = is_open, now + (_OPEN_FOR if is_open else _CLOSED_FOR)

    def forget_outsiders(self, key: Key) -> None:
        self._to_outsiders.pop(hash(key), None)

    def may_force(self, key: Key, now: float) -> bool:
        """Whether a visitor may have a fresh copy revalidated: once a second for each URL."""
        if now < self._forced.get(hash(key), 0):
            return False
        self._forced[hash(key)] = now + 1
        return True
