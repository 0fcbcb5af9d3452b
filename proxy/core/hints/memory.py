"""Which browsers hold a prefetched page, and which of those pages have been opened."""

from collections import deque
from collections.abc import Iterator
from hashlib import blake2b
from typing import Literal, NamedTuple

from cachetools import LRUCache

from ..request.request import Request
from ..warming.visitors import visitor_id

HintEvent = Literal["prefetched", "opened"]

PREFETCH_KEPT = 600  # Chrome's five minutes, and room for nodes' clocks to differ

_MOST_REMEMBERED = 20_000


class HintNews(NamedTuple):
    """Tell the other nodes, which `note` it."""

    event: HintEvent
    token: str


class HintMemory:
    def __init__(self, has_tier: bool) -> None:
        self._news: deque[HintNews] = deque(maxlen=None if has_tier else 0)
        self._times: dict[HintEvent, LRUCache[str, float]] = {
            "prefetched": LRUCache(_MOST_REMEMBERED),
            "opened": LRUCache(_MOST_REMEMBERED),
        }
        self._cleared: LRUCache[int, bool] = LRUCache(_MOST_REMEMBERED)

    def note(self, event: HintEvent, token: str, now: float) -> None:
        self._times[event][token] = now

    def take_news(self) -> Iterator[HintNews]:
        while self._news:
            yield self._news.popleft()

    def prefetched(self, request: Request) -> None:
        self._tell("prefetched", visitor_id(request), request.time)

    def is_first_opening(self, view: Request, prefetched: float) -> bool:
        """The Back button asks for the same rules again."""
        opening = f"{visitor_id(view)} {view.line.page} {prefetched}"
        token = blake2b(opening.encode(), digest_size=8).hexdigest()
        if token in self._times["opened"]:
            return False
        self._tell("opened", token, view.time)
        return True

    def is_first_since_prefetch(self, request: Request) -> bool:
        """Whether this browser may hold a prefetch, and has not shown these cookies since it got it."""
        visitor, cookie = visitor_id(request), request.profile.cookie
        prefetched = self._times["prefetched"].get(visitor)
        if prefetched is None or request.time - prefetched > PREFETCH_KEPT:
            return False
        # People in one office can have the same address and user agent.
        sight = hash((visitor, prefetched, cookie and cookie(request.values)))
        is_first, self._cleared[sight] = sight not in self._cleared, True
        return is_first

    def _tell(self, event: HintEvent, token: str, now: float) -> None:
        self.note(event, token, now)
        self._news.append(HintNews(event, token))
