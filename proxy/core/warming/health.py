"""Whether the origin can bear fetches that nobody is waiting for."""

from enum import StrEnum

from ..directives import delta_seconds
from ..fields import parse_date
from ..flight import Flight
from ..response import Response

# Differences in origin time below this are noise.
NOISE = 0.05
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
        self._bad_share = 0.0
        self._pause = 0.0

    def landed(self, flight: Flight, usual: float | None, now: float) -> None:
        """`usual` is the origin time expected of this fetch, if anything is."""
        response = flight.response
        if response is None or response.status >= 500 or response.status == 429:
            # A 429 to one visitor is about that visitor.
            if response and (response.status == 503 or flight.warming) and (wait := _asked(response, now)):
                self._stop(Trouble.ASKED, now + wait)
            if flight.warming or response is None or response.status != 429:
                self._went_badly(Trouble.FAILING, flight, now)
        elif usual is not None and flight.origin_time > _SLOWER * usual + NOISE:
            self._went_badly(Trouble.SLOW, flight, now)
        elif usual is not None:
            self._bad_share *= 0.7
            if self._bad_share < 0.25:
                self._pause = 0.0

    def _went_badly(self, trouble: Trouble, flight: Flight, now: float) -> None:
        self._bad_share = 0.7 * self._bad_share + 0.3
        if self._bad_share > 0.5 and now >= self.paused_until:
            self._pause = min(max(2 * self._pause, 4 * flight.origin_time, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._stop(trouble, now + self._pause)

    def _stop(self, trouble: Trouble, until: float) -> None:
        if until > self.paused_until:
            self.trouble, self.paused_until = trouble, until


def _asked(response: Response, now: float) -> float:
    """RFC 9110 §10.2.3."""
    value = response.values.get(b"retry-after", b"")
    seconds = delta_seconds(value) or (parse_date(value) or now) - now
    return min(max(seconds, 0), _LONGEST_ASKED)
