"""A settled site under cache.keep, whose pages a test changes by hand."""

from collections import Counter

from forecache.proxy.core.cache.purge import Purge

from .guessing import DESKTOP, Guessing

TTL, KEEP = 300, 36000
EDITOR = DESKTOP | {"cookie": "login=1", "client": "198.51.100.9"}


class Kept(Guessing):
    def __init__(self, paths=("/", "/a", "/b", "/c"), cache=None, **settings):
        self.versions, self.theme, self.extra = Counter(), 0, {}
        super().__init__(self._part, {"keep": KEEP} | (cache or {}), **settings)
        self.settle_on(DESKTOP)
        self.purge(Purge.of_page(None, "/settling", prefix=True))
        for path in paths:
            self.view(path)
            self.advance(1)

    def _part(self, asked):
        extra = self.extra.get(asked.target, lambda: "")()
        return f'<link href="/theme{self.theme}.css"><p>version {self.versions[asked.target]}</p>{extra}'

    def view(self, path):
        return self.get(path, **DESKTOP)

    def is_current(self, path):
        text = self.view(path).text
        return f"version {self.versions[path]}<" in text and f"theme{self.theme}." in text

    def think(self):
        self.engine.step_keeping(self.now)
        while self.engine.step_warming(self.now):
            self.run_commands()
        self.run_commands()

    def settle(self):
        self.think()
        while self.flights:
            self.advance(0.01)
            self.land()
            self.think()

    def wait(self, seconds):
        until = self.now + seconds
        while (due := min(self.engine.keeping.next_due(), self.engine.warmer.next_due())) < until:
            self.now = max(self.now, due)
            self.settle()
        self.now = max(self.now, until)

    def fetches(self, path):
        return sum(asked.target == path and asked.method == "GET" for asked in self.asked)

    @property
    def figures(self):
        return self.engine.keeping.figures()
