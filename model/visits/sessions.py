"""Visits: a visitor's views with no pause of 30 minutes (section 3.2.1.3 of the paper)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, begins_run, grouped, place_in_run
from .views import Views

TIMEOUT = 30 * 60
LONGEST_HISTORY = 200  # pages of a visit that a prediction looks at


@dataclass(frozen=True)
class Visits:
    """The steps of all visits end to end, the visit that began first coming first."""

    begins: Array  # whether a step is the first of its visit
    page: Array
    referrer: Array  # a page, or -1
    time: Array
    visitor: Array
    restored: Array  # whether path completion put the step there

    def __len__(self) -> int:
        return len(self.page)

    def __getitem__(self, steps: slice | Array) -> "Visits":
        columns = (self.begins, self.page, self.referrer, self.time, self.visitor, self.restored)
        return Visits(*(column[steps] for column in columns))

    @cached_property
    def number(self) -> Array:
        """Of each step's visit."""
        return np.cumsum(self.begins) - 1

    @cached_property
    def place(self) -> Array:
        """How many steps of its visit came before each."""
        return place_in_run(self.begins)

    @property
    def ends(self) -> Array:
        return np.roll(self.begins, -1)

    @cached_property
    def following(self) -> Array:
        """The page that each step led to, or -1 for a visit's last.

        It is the next one asked for, unless that is in another tab and a later referrer names this step."""
        following = np.where(self.ends, -1, np.roll(self.page, -1))
        strays = np.flatnonzero((self.referrer >= 0) & ~self.begins & (self.referrer != self.before(1)))
        if not len(strays):
            return following
        steps, pages = len(self), int(max(self.page.max(), self.referrer.max())) + 1
        sightings = np.sort((self.number * pages + self.page) * steps + np.arange(steps))
        wanted = self.number[strays] * pages + self.referrer[strays]
        found, source = np.divmod(sightings[np.searchsorted(sightings, wanted * steps + strays) - 1], steps)
        in_tab = (
            (found == wanted) & (source < strays) & (np.roll(self.referrer, -1)[source] != self.page[source])
        )
        # Backwards, so that of several clicks from one step the first is what stays.
        following[source[in_tab][::-1]] = self.page[strays[in_tab][::-1]]
        return following

    def before(self, steps: int) -> Array:
        """The page so many steps before each in its visit, or -1."""
        return np.where(self.place >= steps, np.roll(self.page, steps), -1)

    def start_of_visit(self, step: int) -> int:
        return step - int(self.place[step]) if step < len(self) else len(self)

    def renumbered(self, number: Array) -> "Visits":
        """`number` has each page's new number, and then -1."""
        return replace(self, page=number[self.page], referrer=number[self.referrer])

    def click_steps(self, most: int) -> Array:
        """The steps that can be predicted, evenly thinned to `most`: not a visit's first, nor restored."""
        steps = np.flatnonzero(~self.begins & ~self.restored)
        return steps if len(steps) <= most else steps[np.linspace(0, len(steps) - 1, most).astype(int)]

    def clicks(self, most: int) -> list[tuple[list[int], int]]:
        """For each of click_steps, the visit so far and the page that came next."""
        steps = self.click_steps(most)
        spans = zip(
            (steps - np.minimum(self.place[steps], LONGEST_HISTORY)).tolist(), steps.tolist(), strict=True
        )
        return [(self.page[start:step].tolist(), self.page.item(step)) for start, step in spans]


def visits_of(views: Views) -> Visits:
    """Reloads are left out: staying on a page is not a step."""
    order = grouped(views.visitor)
    time = views.time[order]
    begins = begins_run(views.visitor[order]) | (np.diff(time, prepend=0) > TIMEOUT)
    moved = begins | begins_run(views.page[order])
    order, begins = order[moved], begins[moved]

    by_start = grouped(order[begins][np.cumsum(begins) - 1])
    order = order[by_start]
    page, referrer = views.page[order].astype(np.int64), views.referrer[order].astype(np.int64)
    referrer[referrer == page] = -1
    restored = np.zeros(len(order), bool)
    return Visits(begins[by_start], page, referrer, views.time[order], views.visitor[order], restored)
