"""What visitors get when the origin fails: a stale copy, one more try, or an error.

`status` is the origin's own, or None if it gave none."""

from math import floor

from ..cache.entry import Entry
from ..cache.store import Store
from ..http.reasons import Outcome, Reason
from ..http.reply import cache_status, own_reply
from ..request.request import Request
from .fetch import Kind
from .flight import Flight
from .origin_health import OriginHealth
from .steps import Answer, Serve, Steps, Waiter

_SERVER_ERRORS = (500, 502, 503, 504)
_FAULT_STATUS: dict[Reason | None, int] = {Reason.TIMEOUT: 504, Reason.BUSY: 503}


def covering(store: Store, request: Request, status: int | None, now: float) -> Entry | None:
    """RFC 5861 §4, and RFC 9111 §4.2.4 for an origin that is down."""
    entry = store.find(request)
    if entry is None or entry.status >= 500 or status not in (None, *_SERVER_ERRORS):
        return None
    allowed = entry.freshness.if_error if status == 500 else entry.freshness.if_down
    return entry if now - entry.expires < allowed else None


def cover(store: Store, waiter: Waiter, flight: Flight, status: int | None, now: float) -> Serve | None:
    is_own = flight.kind is Kind.PASS and not flight.is_sample
    if is_own or not (entry := covering(store, waiter.request, status, now)):
        return None
    answered = f"; fwd-status={status}" if status else ""
    told = cache_status(f"; fwd=stale{answered}; ttl={floor(entry.expires - now)}", flight.reason)
    return Serve(waiter, entry, told, Outcome.STALE, flight.reason)


def cover_at_once(store: Store, health: OriginHealth, waiter: Waiter, now: float) -> Serve | None:
    """The stale copy that the waiter would get anyway, once a hanging origin had timed out again."""
    entry = covering(store, waiter.request, None, now) if health.has_hung else None
    if entry is None or not health.hangs_on(entry):
        return None
    told = cache_status(f"; hit; ttl={floor(entry.expires - now)}", Reason.TIMEOUT)
    return Serve(waiter, entry, told, Outcome.STALE, Reason.TIMEOUT)


def error_for(waiter: Waiter, flight: Flight, status: int | None, now: float) -> Answer:
    status = status or _FAULT_STATUS.get(flight.reason, 502)
    fields = [(b"Retry-After", b"1")] if flight.reason is Reason.BUSY else []
    cost = flight.origin_time if waiter is flight.leader else None
    reply = own_reply(
        status if status in _SERVER_ERRORS else 502, flight.reason, now, None, fields, origin_time=cost
    )
    return Answer(waiter.request, reply)


def after_failure(store: Store, flight: Flight, status: int | None, now: float) -> Steps:
    """Waiters take a stale copy if they may. Otherwise one tries again for all, once."""
    hopeless = flight.is_retry or (
        flight.reason in _FAULT_STATUS and flight.kind not in (Kind.WARMING, Kind.CHECK)
    )
    for waiter in flight.waiters:
        yield cover(store, waiter, flight, status, now) or (
            error_for(waiter, flight, status, now) if hopeless else waiter._replace(has_failed=True)
        )
