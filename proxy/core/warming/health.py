"""Whether the origin can bear fetches that nobody is waiting for."""

from enum import StrEnum

from ..fetch.fetch import Kind
from ..fetch.steps import Ended
from ..http.directives import delta_seconds
from ..http.fields import parse_date
from ..http.reasons import Reason
from ..http.response import Response

# Differences in origin time below this are noise.
NOISE = 0.05
_NEGLIGIBLE = 1e-6
_SLOWER = 3
_SHORTEST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED = 1.0, 60.0, 3600.0


class Trouble(StrEnum):
    FAILING = "the origin is failing"
    SLOW = "the origin has slowed down"
    ASKED = "the origin sent Retry-After"


class Health:
    """Two bad answers in a row start a pause. Each further pause is twice as long, until answers are good."""

    def __init__(self) -> None:
        self.paused_until = 0.0
        self.trouble: Trouble | None = None
        self.pauses = 0
        self._shares = {Trouble.FAILING: 0.0, Trouble.SLOW: 0.0}  # of the latest answers
        self._pause = 0.0

    def on_end(self, flight: Ended, usual: float | None, now: float) -> None:
        """`usual` is the origin time expected of this fetch, if anything is."""
        response = flight.response
        if flight.kind is Kind.PASS and flight.reason is Reason.BROKEN:
            return  # as when a visitor gives up a download
        # A 429 to one visitor is about that visitor.
        turned_away = response is not None and response.status in (
            (429, 503) if flight.kind is Kind.WARMING else (503,)
        )
        if response and turned_away and (wait := _asked(response, now)):
            self._stop(Trouble.ASKED, now + wait)
        failed = response is None or response.status >= 500 or turned_away
        if failed or self._pause or self._shares[Trouble.FAILING] > _NEGLIGIBLE:
            self._note(Trouble.FAILING, failed, flight, now)
        if usual is not None and not failed:
            self._note(Trouble.SLOW, flight.origin_time > _SLOWER * usual + NOISE, flight, now)

    def _note(self, trouble: Trouble, bad: bool, flight: Ended, now: float) -> None:
        share = self._shares[trouble] = 0.7 * self._shares[trouble] + 0.3 * bad
        if bad and share > 0.5 and now >= self.paused_until:
            self._pause = min(max(2 * self._pause, 4 * flight.origin_time, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._stop(trouble, now + self._pause)
        elif max(self._shares.values()) < 0.25:
            self._pause = 0.0

    def _stop(self, trouble: Trouble, until: float) -> None:
        if until > self.paused_until:
            self.trouble, self.paused_until = trouble, until
            self.pauses += 1


def _asked(response: Response, now: float) -> float:
    """RFC 9110 §10.2.3."""
    value, now = response.values.get(b"retry-after", b""), response.calendar_time(now)
    seconds = delta_seconds(value) or (parse_date(value) or now) - now
    return min(max(seconds, 0), _LONGEST_ASKED)
