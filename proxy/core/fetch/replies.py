"""The replies to those who waited for a flight."""

from ....model.logs.record import Purpose
from ..cache.entry import Entry, hidden_fields
from ..cache.policy import Policy
from ..http.reasons import Outcome, Reason
from ..http.reply import Reply, cache_status
from ..http.response import Response
from .fetch import Kind
from .flight import Flight, Phase
from .steps import Log, Serve, Waiter


def relayed(policy: Policy, flight: Flight, response: Response) -> Reply:
    """The head for the flight's leader, whom the origin's own body follows."""
    if flight.kind is not Kind.PASS and flight.request.cookies.left_out:
        response = flight.response or response  # less any Set-Cookie
    fields, stored = response.fields, flight.phase is Phase.COLLECTING
    if not response.values.keys().isdisjoint(hidden := hidden_fields(policy.settings)):
        fields = [field for field in fields if field[0].lower() not in hidden]
    status, reason = response.status, flight.reason
    length = (
        [] if response.length is None or status == 204 else [(b"Content-Length", b"%d" % response.length)]
    )
    if stored and any(purge.covers(flight.request.key, response.tags) for purge in flight.purges):
        stored, reason = False, Reason.PURGED
    told = cache_status(f"; fwd={flight.forward}; fwd-status={status}{'; stored' * stored}", reason)
    outcome = Outcome.MISS if stored else Outcome.PASS
    return Reply(
        status,
        [*fields, *length, told],
        None,
        outcome,
        reason,
        flight.origin_time,
        response.media_type,
        response.phrase,
    )


def from_entry(waiter: Waiter, flight: Flight, entry: Entry, now: float) -> Serve:
    if flight.response is None:
        return Serve(
            waiter, entry, cache_status(f"; hit; ttl={int(entry.expires - now)}; detail=fleet"), Outcome.HIT
        )
    forwarded = f"; fwd={flight.forward}; fwd-status={flight.response.status}"
    if waiter.request is not flight.request and not (
        flight.kind is Kind.OUTSIDER and waiter is flight.waiters[0]
    ):
        return Serve(waiter, entry, cache_status(forwarded + "; collapsed"), Outcome.SHARED)
    return Serve(
        waiter,
        entry,
        cache_status(forwarded + "; stored"),
        _outcome(flight.response),
        None,
        flight.origin_time,
    )


def own_line(flight: Flight, response: Response) -> Log:
    """The log shows what the warmer or a check asked for, though no visitor did."""
    reply = Reply(
        response.status,
        (),
        None,
        _outcome(response),
        flight.reason,
        flight.origin_time,
        response.media_type,
        b"",
    )
    return Log(flight.request, reply, response.length or 0, Purpose.WARM)


def _outcome(response: Response) -> Outcome:
    return Outcome.REVALIDATED if response.status == 304 else Outcome.MISS
