"""The proxy's steady clock, and how it relates to the wall clock, which may be set at any moment."""

from time import CLOCK_BOOTTIME, clock_gettime
from time import time as wall_time

__all__ = ["least_age", "on_the_wall", "time", "wall_time"]

# Unlike time.monotonic(), this clock counts a suspend, during which stored pages age too.
_BOOTED = wall_time() - clock_gettime(CLOCK_BOOTTIME)


def time() -> float:
    """The engine's `now`: the wall clock's reading when the process began, plus the seconds since."""
    return _BOOTED + clock_gettime(CLOCK_BOOTTIME)


def on_the_wall(moment: float) -> float:
    """A moment of the steady clock as the wall clock now has it, for a date that others will read."""
    return moment + wall_time() - time()


def least_age(stamp: float) -> float:
    """Of a wall-clock stamp, such as a file's, that may be from before or after the clock was set."""
    return max(0.0, min(time(), wall_time()) - stamp)
