"""Keeps background work to a share of the event loop's time."""

from collections.abc import Callable
from time import perf_counter, thread_time

_MOST, _LEAST = 0.1, 0.01
_OF_THE_SPARE = 0.2  # as visitors take more of the loop, the share shrinks with what they leave
_LONGEST_RUN = 0.001


class TimeShare:
    def __init__(self) -> None:
        self._credit = 0.0
        self._wall, self._cpu = perf_counter(), thread_time()

    def run(self, step: Callable[[], bool]) -> None:
        """Calls `step` while it has more to do and credit lasts. An overrun is paid for later."""
        wall, cpu = perf_counter(), thread_time()
        elapsed = wall - self._wall
        spare = elapsed - (cpu - self._cpu)
        earned = min(max(_OF_THE_SPARE * spare, _LEAST * elapsed), _MOST * elapsed)
        self._wall, self._cpu = wall, cpu
        self._credit = min(self._credit + earned, _LONGEST_RUN)
        while perf_counter() - wall < self._credit and step():
            pass
        # By processor time: being descheduled in a step is no debt of the work's.
        self._credit -= thread_time() - cpu
