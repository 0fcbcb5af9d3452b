"""Chooses which pages to fetch ahead of visitors."""

from typing import TYPE_CHECKING, Any

from ..entry import Entry
from ..flight import Flight
from ..purge import Purge
from ..reply import Reply
from ..request import Request

if TYPE_CHECKING:
    from ....model.knowledge import Knowledge
    from ..engine import Engine


class Warmer:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self.knowledge: Knowledge | None = None
        self.origin_is_busy = False  # visitors are queueing for origin connections
        self.crawler_peak = False  # the forecast says that crawlers will soon need the origin

    def saw(self, request: Request, entry: Entry | None, reply: Reply) -> None:
        """A person's page view, on the hit path. `entry` is None if the origin's own answer is relayed."""

    def landed(self, flight: Flight, entry: Entry | None, now: float) -> None:
        """Any flight has ended, storing `entry` or nothing. `flight.response` is None after a fault."""

    def purged(self, purge: Purge, now: float) -> None:
        """The store has just been told of this purge."""

    def step(self, now: float) -> bool:
        """Does one short piece of work. Returns whether more is ready."""
        return False

    def figures(self) -> dict[str, Any]:
        return {}
