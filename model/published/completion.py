"""Path completion (section 3.2.1.4): putting back the steps that a cache kept from the log."""

import numpy as np

from ..arrays import Array
from ..visits.sessions import Visits
from .net import SiteNet

FIRST_RECORD_LEAD = 5  # seconds


def by_referrer(visits: Visits) -> Visits:
    """The first phase: a referrer that is not the step before is where the visitor was in between."""
    steps = np.flatnonzero((visits.referrer >= 0) & (visits.referrer != visits.before(1)))
    midpoints = (visits.time[steps - 1] + visits.time[steps]) / 2
    times = np.where(visits.begins[steps], visits.time[steps] - FIRST_RECORD_LEAD, midpoints)
    return _restored(visits, steps, visits.referrer[steps], times)


def by_links(visits: Visits, net: SiteNet) -> Visits:
    """The second phase: where no link joins two steps, the visitor took the shortest path between them."""
    previous = visits.before(1)
    gaps = np.flatnonzero(net.has_links(previous) & (visits.referrer < 0) & ~net.joins(previous, visits.page))
    steps: list[int] = []
    pages: list[int] = []
    times: list[float] = []
    for step in gaps.tolist():
        between = net.path(int(previous[step]), int(visits.page[step]))[1:-1]
        start, end = visits.time[step - 1 : step + 1].tolist()
        steps += [step] * len(between)
        pages += between
        times += [start + (end - start) * (n + 1) / (len(between) + 1) for n in range(len(between))]
    return _restored(visits, np.array(steps, np.intp), np.array(pages, np.int64), np.array(times))


def _restored(visits: Visits, steps: Array, pages: Array, times: Array) -> Visits:
    """With each of the pages put in before its step."""
    begins = visits.begins.copy()
    begins[steps] = False
    return Visits(
        np.insert(begins, steps, visits.begins[steps]),
        np.insert(visits.page, steps, pages),
        np.insert(visits.referrer, steps, -1),
        np.insert(visits.time, steps, times),
        np.insert(visits.visitor, steps, visits.visitor[steps]),
        np.insert(visits.restored, steps, True),
    )
