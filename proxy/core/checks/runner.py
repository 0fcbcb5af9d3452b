"""Runs checks. A check is a generator that yields what it needs, and is sent that when it has come."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..cache.freshness import ABOUT_THE_REQUEST, is_too_large
from ..cache.policy import Policy
from ..cache.set_cookies import without_set_cookie
from ..evidence.comparison import Difference, Sample
from ..evidence.faults import is_faulty
from ..fetch.collapsing import Collapsing
from ..fetch.fetch import Fetch, Kind
from ..fetch.steps import Ended, Steps, Waiter
from ..http.reasons import Reason
from ..http.response import Response
from ..request.request import Request

_MOST_RUNNING = 64
_MOST_HELD = 32 << 20
_MOST_PARKED = 1024
_LONGEST_PASS = 120

_log = logging.getLogger(__name__)


class Probe(NamedTuple):
    """Fetch this for the check alone. It gets a Sample, or None after a fault."""

    request: Request
    is_document: bool = False  # its content is wanted even if it could not be stored


class Refresh(NamedTuple):
    """The same for an outsider's request, whose answer is also stored."""

    request: Request


@dataclass(eq=False, slots=True)
class Compare:
    """Call `compare` on these off the loop, and report `Compared`. The check gets the Difference."""

    one: Sequence[Sample]
    other: Sequence[Sample]
    volatile: Sequence[str] = ()


class Release(NamedTuple):
    """The check will take a while, so those who wait for it go on."""


Check = Generator[object, Any, None]
"""It may also yield a pass, which it is sent as a Sample once the visitor has had it, or any step."""


@dataclass(eq=False)
class _Run:
    check: Check
    subject: object
    size: int
    began: float
    parked: list[Waiter] | None = field(default_factory=list)
    response: Response | None = None  # of the fetch that it awaits
    wants_any: bool = False


class Runner:
    def __init__(self, policy: Policy, collapsing: Collapsing) -> None:
        self.policy = policy
        self.fetches = 0
        self.running: dict[object, _Run] = {}
        self.awaited: dict[object, _Run] = {}  # by a fetch, a comparison or an outsider's request
        self._collapsing = collapsing

    def _has_room(self, subject: object, size: int = 0) -> bool:
        held = sum(run.size for run in self.running.values())
        is_full = len(self.running) >= _MOST_RUNNING or (held and held + 8 * size > _MOST_HELD)
        return not is_full and subject not in self.running

    def is_running(self, subject: object) -> bool:
        return subject in self.running

    def start(self, subject: object, check: Check, size: int, now: float) -> Steps:
        """`size` is that of one answer. Only one check of a subject runs at a time."""
        # A visitor may leave before their pass is sent, and nothing reports that.
        for awaited, old in list(self.awaited.items()):
            if (
                now - old.began > _LONGEST_PASS
                and type(awaited) is Fetch
                and awaited.kind is Kind.PASS
                and not old.response
            ):
                del self.awaited[awaited], self.running[old.subject]
        if self._has_room(subject, size):
            run = self.running[subject] = _Run(check, subject, 8 * size, now)
            yield from self._advance(run, None, now)

    def parks(self, subject: object, waiter: Waiter) -> bool:
        """Whether the request now waits for a check, which may well show that a stored copy suits it."""
        run = self.running.get(subject)
        if run is None or run.parked is None or len(run.parked) >= _MOST_PARKED:
            return False
        run.parked.append(waiter)
        return True

    def head(self, fetch: Fetch, response: Response, now: float) -> Generator[object, None, bool]:
        """Returns whether the body is wanted."""
        cookies_aside = without_set_cookie(response) if b"set-cookie" in response.values else response
        verdict = self.policy.judge(fetch.request, cookies_aside, fetch.started, now)
        if response.status >= 500 or response.status in ABOUT_THE_REQUEST or verdict is Reason.TOO_LARGE:
            yield from self.result(fetch, None, now)
        elif isinstance(verdict, Reason) and not self.awaited[fetch].wants_any:
            yield from self.result(fetch, Sample.of(response, None), now)
        else:
            self.awaited[fetch].response = response
        return fetch in self.awaited

    def is_collecting(self, fetch: Fetch) -> bool:
        return fetch in self.awaited and self.awaited[fetch].response is not None

    def complete(self, fetch: Fetch, content: bytes, now: float) -> Steps:
        response = self.awaited[fetch].response
        assert response
        sample = Sample.of(response, content)
        is_sound = not is_too_large(len(content), self.policy.settings.cache)
        return self.result(
            fetch, sample if is_sound and not (response.is_page and is_faulty(sample, None)) else None, now
        )

    def on_end(self, flight: Ended, now: float) -> Steps:
        sample = flight.entry.sample() if flight.entry else None
        if sample is None and flight.response and flight.reason not in _SAYS_NOTHING:
            sample = Sample.of(flight.response, None)
        return self.result(flight.request, sample, now)

    def result(self, awaited: object, result: Sample | Difference | None, now: float) -> Steps:
        if run := self.awaited.pop(awaited, None):
            yield from self._advance(run, result, now)

    def _advance(self, run: _Run, result: object, now: float) -> Steps:
        while (need := _next_need(run.check, result)) is not None:
            result = None
            if type(need) is Compare and len({*need.one, *need.other}) == 1:
                result = Difference()
            elif type(need) is Release:
                yield from self._release(run)
            elif type(need) in (Probe, Refresh, Compare, Fetch):
                yield self._ask(run, need, now)
                return
            else:
                yield need
        del self.running[run.subject]
        yield from self._release(run)

    def _ask(self, run: _Run, need: Any, now: float) -> object:
        self.fetches += type(need) in (Probe, Refresh)
        if type(need) is Refresh:
            self.awaited[need.request] = run
            return self._collapsing.check(need.request, None, now)
        run.wants_any = type(need) is Probe and need.is_document
        if type(need) is Probe:
            need = Fetch(Kind.PROBE, need.request, now, self.policy.settings.origin or "")
        self.awaited[need], run.response = run, None
        return need

    def _release(self, run: _Run) -> list[Waiter]:
        parked, run.parked = run.parked or [], None
        return [waiter._replace(has_parked=True) for waiter in parked]


_SAYS_NOTHING = (
    Reason.ORIGIN_ERROR,
    Reason.PURGED,
    Reason.BUSY,
    Reason.EMPTY,
    Reason.TOO_LARGE,
    Reason.STREAM,
)


def _next_need(check: Check, result: object) -> object:
    try:
        return check.send(result)
    except StopIteration:
        return None
    except Exception:
        _log.exception("A check failed. Serving goes on.")
        return None
