"""How long a host's unchanged pages may outlive their lifetime."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from math import inf

_GAPS = 48


class EditTimes:
    """When the site was last edited, and how far apart its edits have been."""

    def __init__(self) -> None:
        self.latest = 1.0  # a copy that was asked for before this is not kept
        self._gaps: deque[float] = deque(maxlen=_GAPS)
        self._sorted = [inf]

    def add(self, now: float) -> None:
        self._gaps.append(now - self.latest)
        self._sorted, self.latest = [*sorted(self._gaps), inf], now

    def likely_rest(self, now: float) -> float:
        """The time to the next edit. Edits come in bursts, so it grows as the site stays quiet."""
        quiet = now - self.latest
        return self._sorted[(bisect_right(self._sorted, quiet) + len(self._sorted)) // 2] - quiet


@dataclass(eq=False)
class Allowance:
    """All of the host's kept entries refer to one, so that an edit ends the keeping of them all at once."""

    seconds: float
    edits: EditTimes
    checked_until: float = 0.0  # after this, the site may have changed unnoticed

    def horizon(self, now: float) -> float:
        """How long a copy that is fetched now can be expected to last."""
        return min(self.seconds, self.edits.likely_rest(now))
