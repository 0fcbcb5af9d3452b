"""Who is on the site, and the pages that each has just seen."""

from collections import OrderedDict
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from cachetools import LRUCache

from ..request.request import Request
from .guard import LONGEST_PAGE

MOST_VISITORS = 4000
MOST_RECENT = 24
_MOST_EXPECTED = 500  # visitors whose next clicks are kept in mind
# Where the trainer ends a visit. Importing its constant would import numpy.
_TIMEOUT = 30 * 60


def visitor_id(request: Request) -> str:
    """Names one address and user agent on one host, alike in every process."""
    profile = request.profile
    return blake2b(
        f"{request.client} {profile.host} {profile.agent.text}".encode(), digest_size=8
    ).hexdigest()


class Moved(NamedTuple):
    """Tell the other nodes of a visitor's recent pages."""

    visitor: str
    pages: tuple[str, ...]
    time: float


class Visit:
    __slots__ = ("clicking", "expected", "judged_for", "judged_until", "pages", "staying", "time")

    def __init__(self, time: float) -> None:
        self.pages: tuple[str, ...] = ()  # oldest first, without reloads
        self.time = time  # of the latest view
        self.expected: list[dict[Visit, float]] = []  # the clicks of each page where the next may go
        self.staying = 0.0  # the chance that there is a next click
        # The share of that chance left for a lifetime of `judged_for`, kept since many pages ask for it.
        self.clicking = self.judged_for = self.judged_until = 0.0

    def return_to(self, page: str) -> None:
        """A prefetch has come from this page, so any that came from it before were not opened."""
        if page in self.pages:
            self.pages = self.pages[: len(self.pages) - self.pages[::-1].index(page)]

    def expect_nothing(self) -> None:
        for clicks in self.expected:
            clicks.pop(self, None)
        self.expected, self.judged_until = [], 0.0


class Visitors:
    def __init__(self) -> None:
        self._visits: OrderedDict[str, Visit] = OrderedDict()
        self._expected: LRUCache[Visit, None] = LRUCache(_MOST_EXPECTED)

    def __len__(self) -> int:
        return len(self._visits)

    def recent(self, visitor: str, now: float) -> tuple[str, ...]:
        """The last pages of the visit under way, oldest first."""
        visit = self._visits.get(visitor)
        return visit.pages if visit and now - visit.time <= _TIMEOUT else ()

    def replace(self, visitor: str, pages: Sequence[str], time: float) -> None:
        """Takes another node's account of a visit, unless ours is later."""
        visit = self.visit(visitor, time)
        if time >= visit.time:
            visit.expect_nothing()
            visit.pages, visit.time = _shortened(tuple(pages)), time

    def visit(self, visitor: str, now: float) -> Visit:
        """The one under way, or a new one."""
        visits = self._visits
        while visits and (len(visits) >= MOST_VISITORS or now - next(iter(visits.values())).time > _TIMEOUT):
            visits.popitem(last=False)[1].expect_nothing()
        visit = visits[visitor] = visits.pop(visitor, None) or Visit(now)
        return visit

    def moved(self, visitor: str, visit: Visit, page: str, now: float) -> Moved:
        visit.expect_nothing()
        visit.pages, visit.time = ending_in(visit.pages, page), now
        return Moved(visitor, visit.pages, now)

    def expect_clicks(self, visit: Visit) -> None:
        if visit not in self._expected and len(self._expected) == _MOST_EXPECTED:
            self._expected.popitem()[0].expect_nothing()
        self._expected[visit] = None


def ending_in(pages: tuple[str, ...], page: str) -> tuple[str, ...]:
    return pages if pages[-1:] == (page,) else _shortened((*pages, page))


def _shortened(pages: tuple[str, ...]) -> tuple[str, ...]:
    pages = pages[-MOST_RECENT:]
    while sum(map(len, pages)) > LONGEST_PAGE:
        pages = pages[1:]
    return pages
