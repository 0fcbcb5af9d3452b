"""Keeps a burst of one click from deciding a site's weights."""

import numpy as np

from ..arrays import Array, begins_run, grouped, place_in_run
from ..visits.sessions import Visits
from .evidence import state_keys

# A step may repeat this many times more than expected, and this many times besides, before it is a burst.
_SURGE = 2
_SLACK = 5


def without_bursts(visits: Visits, counted: int, steps: Array) -> Array:
    """`steps`, with each click or departure thinned to what the first `counted` steps make plausible.

    A burst is one surprise. Taken once for each of its clicks, it would teach the weights to trust whichever
    source happened to name its page."""
    page, outcome = visits.page, visits.following + 1
    keys = state_keys(page, outcome)
    _, kind, repeats = np.unique(keys[steps], return_inverse=True, return_counts=True)

    def among(values: Array, part: slice | Array) -> Array:
        """How often each step's value occurs in that part of the visits."""
        ordered = np.sort(values[part])
        return ordered.searchsorted(values[steps], "right") - ordered.searchsorted(values[steps])

    # A page with no past is expected to do as the whole site does.
    past = slice(counted)
    chance = (among(keys, past) + among(outcome, past) / counted) / (among(page, past) + 1)
    rate = (_SURGE * chance * among(page, steps) + _SLACK) / repeats[kind]

    order, place = grouped(kind), np.empty(len(steps))
    place[order] = place_in_run(begins_run(kind[order]))
    return steps[np.floor((place + 1) * rate) > np.floor(place * rate)]
