"""Speculation rules that have the browser prefetch a likely next page from the store."""

from typing import TYPE_CHECKING

from .entry import Entry
from .reply import Reply
from .request import Request

if TYPE_CHECKING:
    from .engine import Engine


class Hints:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def claims(self, request: Request) -> bool:
        return False

    def answer(self, request: Request, now: float) -> Reply | None:
        return None

    def step(self, now: float) -> None:
        pass

    def dress(self, request: Request, entry: Entry | None, reply: Reply) -> Reply:
        return reply
