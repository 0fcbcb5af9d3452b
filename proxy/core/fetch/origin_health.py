"""Whether the origin is up, and whether a visitor with a stale copy would wait for it in vain."""

from weakref import WeakSet

from ..cache.entry import Entry
from ..http.reasons import Reason
from .flight import Flight, Phase
from .steps import Ended

_NO_ANSWER = (Reason.TIMEOUT, Reason.UNREACHABLE)
_NOTICEABLE = 1.0  # seconds; a quicker failure costs so little that each visitor may as well try


class OriginHealth:
    """One slow page is not an outage: the origin is down only if nothing else was answered meanwhile."""

    def __init__(self) -> None:
        self.is_up = True
        self._hangs = False  # it is down, and slow to show it
        self._answered = float("-inf")
        self._probe: Flight | None = None
        self._hung: WeakSet[Entry] = WeakSet()  # stale copies whose own refetch hung

    def on_end(self, flight: Ended) -> None:
        is_slow = flight.reason is Reason.TIMEOUT or flight.origin_time >= _NOTICEABLE
        if flight.response is None and flight.reason not in _NO_ANSWER:
            return
        # A web server in front of a hung application gives up with 504.
        has_failed = flight.response is None or (flight.response.status == 504 and is_slow)
        if not has_failed:
            self.is_up, self._hangs = True, False
            self._answered = max(self._answered, flight.started + flight.origin_time)
        elif self._answered <= flight.started:
            self.is_up, self._hangs = False, is_slow
        if flight.stale is not None:
            (self._hung.add if has_failed and is_slow else self._hung.discard)(flight.stale)

    @property
    def has_hung(self) -> bool:
        return self._hangs or bool(self._hung)

    def hangs_on(self, entry: Entry) -> bool:
        return self._hangs or entry in self._hung

    @property
    def is_being_probed(self) -> bool:
        return self._hangs and self._probe is not None and self._probe.phase is not Phase.ENDED

    def probe_with(self, flight: Flight) -> None:
        self._probe = flight
