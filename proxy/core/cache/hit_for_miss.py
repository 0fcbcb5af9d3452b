"""What is remembered of URLs whose answers could not be shared."""

from cachetools import LRUCache

from ..http.reasons import Reason
from ..request.profile import Key
from ..request.request import Subject

_URLS = 20_000
_OPEN_FOR, _CLOSED_FOR = 3600, 600
_TRY_AGAIN_AFTER = 60


class HitForMiss:
    """Keyed by hash, since a URL may be 64 KB. A collision can cost a fetch, but share nothing."""

    def __init__(self) -> None:
        self._unshareable: LRUCache[int, Reason] = LRUCache(_URLS)
        self._to_outsiders: LRUCache[int, tuple[bool | None, float]] = LRUCache(_URLS)
        self._answered: LRUCache[int, float] = LRUCache(_URLS)
        self._forced: LRUCache[int, float] = LRUCache(_URLS)

    def why_unshareable(self, subject: Subject) -> Reason | None:
        return self._unshareable.get(hash(subject))

    def mark(self, subject: Subject, unshareable: Reason | None) -> None:
        if unshareable is None:
            self._unshareable.pop(hash(subject), None)
        else:
            self._unshareable[hash(subject)] = unshareable

    def forget_unshareable(self) -> None:
        self._unshareable.clear()

    def open_to_outsiders(self, subject: Subject, now: float) -> bool | None:
        """Whether the origin lately gave this URL to an outsider. None if that is not known."""
        is_open, until = self._to_outsiders.get(hash(subject), (None, 0))
        return is_open if now < until else None

    def mark_for_outsiders(self, subject: Subject, is_open: bool | None, now: float) -> None:
        self._to_outsiders[hash(subject)] = is_open, now + (_OPEN_FOR if is_open else _CLOSED_FOR)

    def has_answered(self, subject: Subject) -> bool:
        """Whether a request that went as it came has had an answer that could have been shared."""
        return hash(subject) in self._answered

    def mark_answered(self, subject: Subject, now: float) -> None:
        """The next request may try a fetch for the store. The cookies that it leaves out may be just what
        made this answer shareable, so that is not tried often."""
        if now >= self._answered.get(hash(subject), 0):
            self._answered[hash(subject)] = now + _TRY_AGAIN_AFTER
            self.mark(subject, None)

    def may_force(self, key: Key, now: float) -> bool:
        """Whether a visitor may have a fresh copy revalidated: once a second for each URL."""
        if now < self._forced.get(hash(key), 0):
            return False
        self._forced[hash(key)] = now + 1
        return True
