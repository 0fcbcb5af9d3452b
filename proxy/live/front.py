"""What all visitors' connections share."""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from ..core.engine import Engine
from ..core.reader import RequestReader
from .traffic import Traffic

if TYPE_CHECKING:
    from .connection import Connection


class Front:
    def __init__(self, engine: Engine, traffic: Traffic, obey: Callable[[], None]) -> None:
        self.engine = engine
        self.traffic = traffic
        self.obey = obey
        self.connections: set[Connection] = set()
        self.arrivals: list[Connection] = []  # those that were idle and now have bytes for the next turn
        self.soon = asyncio.get_running_loop().call_soon
        self.stopping = False
        self.configure()

    def configure(self) -> None:
        """Takes up the engine's settings, on open connections too."""
        settings = self.engine.settings
        self.limits = settings.limits
        self.usual_head = min(8192, settings.limits.head_size)  # more in one read is hardly one known head
        self._is_trusted = lru_cache(1024)(self.engine.vocabulary.proxies.__contains__)
        self._readers = {
            (secure, trusted): RequestReader(
                self.engine.vocabulary, "https" if secure else "http", trusted, str(settings.listen)
            )
            for secure in (False, True)
            for trusted in (False, True)
        }
        for connection in self.connections:
            connection.reader = self.reader_for(connection.peer, connection.secure)

    def reader_for(self, peer: str, secure: bool) -> RequestReader:
        return self._readers[secure, self._is_trusted(peer)]
