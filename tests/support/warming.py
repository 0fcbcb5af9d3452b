"""A model made from visits written out in a test, and the bench with its warmer running."""

from itertools import pairwise

import numpy as np

from forecache.model.learning import learn
from forecache.model.visits.views import Views

from .bench import START, Bench

WARMER = "192.0.2.1"


def model_of(visits, links=None):
    """Each visit is a list of pages, and is another person's. Without `links`, each step is a link."""
    if links is None:
        clicks = {pair for visit in visits for pair in pairwise(visit)}
        links = {page: sorted(to for start, to in clicks if start == page) for page, _ in sorted(clicks)}
    steps = [(visitor, page) for visitor, visit in enumerate(visits) for page in visit]
    pages = sorted({page for _, page in steps})
    views = Views(
        [""],
        pages,
        START - 10.0 * np.arange(len(steps), 0, -1),
        np.array([visitor for visitor, _ in steps]),
        np.zeros(len(steps), np.int32),
        np.array([pages.index(page) for _, page in steps], np.int32),
        np.full(len(steps), -1, np.int32),
        np.full(len(steps), np.nan),
    )
    return learn(views, links_of=lambda _: links.items())


class WarmingBench(Bench):
    """Every page of `visits` is served fresh for `lifetime`, and the origin takes `delay` to answer."""

    def __init__(self, visits, lifetime=300, links=None, **settings):
        super().__init__(**settings)
        self.delay = 0.1
        self.warmer = self.engine.warmer
        self.warmer.model = model_of(visits, links)
        for page in {page for visit in visits for page in visit}:
            self.serves(page.partition("?")[0], page, cache_control=f"max-age={lifetime}")

    @property
    def warmed(self):
        return [asked.target for asked in self.asked if "sec-purpose" in asked.headers]

    def think(self):
        """Lets the warmer launch what it will, and lands nothing."""
        while self.engine.step_warming(self.now):
            self.run_commands()

    def settle(self):
        self.think()
        while self.flights:
            self.advance(self.delay)
            for _ in list(self.flights):
                self.land()
            self.think()

    def wait(self, seconds):
        until = self.now + seconds
        while (due := self.warmer.next_due()) < until:
            self.now = max(self.now, due)
            self.settle()
        self.now = max(self.now, until)
        self.settle()
