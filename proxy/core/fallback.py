"""Decides what visitors get when the origin fails: a stale copy, one more try, or an error."""

from math import floor
from typing import TYPE_CHECKING

from .entry import Entry
from .flight import Flight, Kind, Waiter
from .reasons import Outcome, Reason
from .reply import cache_status, own_reply
from .request import Request

if TYPE_CHECKING:
    from .engine import Engine

_GATEWAY_ERRORS = (502, 503, 504)
_FAULT_STATUS: dict[Reason | None, int] = {Reason.TIMEOUT: 504, Reason.BUSY: 503}


class Fallback:
    """`status` is the origin's own, or None if it gave none."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def answer_leader(self, leader: Request, flight: Flight, now: float) -> None:
        if not self.cover(Waiter(leader), flight, None, now):
            self._refuse(leader, flight, _FAULT_STATUS.get(flight.reason, 502), now)

    def answer_waiters(self, flight: Flight, status: int | None, now: float) -> None:
        """Waiters take a stale copy if they may. Otherwise one tries again for all, once."""
        hopeless = flight.failures or (flight.reason in _FAULT_STATUS and not flight.warming)
        for waiter in flight.waiters:
            if self.cover(waiter, flight, status, now):
                continue
            if hopeless:
                self._refuse(waiter.request, flight, status or _FAULT_STATUS.get(flight.reason, 502), now)
            else:
                self._engine.resume(waiter._replace(failures=1), now)

    def _refuse(self, request: Request, flight: Flight, status: int, now: float) -> None:
        status = status if status in (500, *_GATEWAY_ERRORS) else 502
        lines = b"Retry-After: 1\r\n" if flight.reason is Reason.BUSY else b""
        cost = flight.origin_time if request is flight.leader else None
        self._engine.answer(request, own_reply(status, flight.reason, now, lines=lines, origin_time=cost))

    def covering(self, request: Request, status: int | None, now: float) -> Entry | None:
        """RFC 5861 §4, and RFC 9111 §4.2.4 for an origin that is down."""
        entry = self._engine.store.find(request)
        if entry is None or entry.status >= 500 or status not in (None, 500, *_GATEWAY_ERRORS):
            return None
        allowed = entry.terms.if_error if status == 500 else entry.terms.if_down
        return entry if now - entry.expires < allowed else None

    def cover(self, waiter: Waiter, flight: Flight, status: int | None, now: float) -> bool:
        entry = None if flight.kind is Kind.PASS else self.covering(waiter.request, status, now)
        if entry is not None:
            answered = f"; fwd-status={status}" if status else ""
            lines = cache_status(f"; fwd=stale{answered}; ttl={floor(entry.expires - now)}", flight.reason)
            self._engine.answer(
                waiter.request, self._engine.serve(waiter, entry, now, lines, Outcome.STALE, flight.reason)
            )
        return entry is not None
