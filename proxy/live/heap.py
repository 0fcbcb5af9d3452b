"""Keeps the garbage collector's pauses short."""

import gc

from .server import Server

_FULL_COLLECTION_EVERY = 900


def tune_memory(server: Server) -> None:
    """A full collection walks every stored entry, and finds next to nothing: serving makes hardly any
    cycles. So it runs by the clock, and never because the store has grown."""
    gc.freeze()
    gc.set_threshold(2000, 2, 1 << 30)

    async def collect() -> None:
        gc.collect()

    server.every(_FULL_COLLECTION_EVERY, collect)
