"""Clocks that a test moves by hand, for the servers that are given their `environment` and no others."""

import threading
import time

# Python imports a sitecustomize module before anything else.
_HOOK = """
import pathlib, time

def ahead(clock):
    return float(pathlib.Path(__file__).with_name("ahead").read_text().split()[clock])

time.time = lambda true=time.time: true() + ahead(0)
time.clock_gettime = lambda id, true=time.clock_gettime: true(id) + ahead(1) * (id == time.CLOCK_BOOTTIME)
"""


class Clock:
    def __init__(self, folder):
        self._folder, self._moving = folder / "clock", threading.Lock()
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_HOOK)
        self.environment = {"PYTHONPATH": str(self._folder)}
        self._wall = self._since_boot = 0
        self.step(0)

    def time(self):
        return time.time() + self._wall

    def step(self, seconds):
        """The wall clock is set, and no time passes."""
        self._move(seconds, 0)

    def advance(self, seconds):
        """Time passes at once, as it does for a machine that is suspended."""
        self._move(seconds, seconds)

    def _move(self, wall, since_boot):
        with self._moving:
            self._wall += wall
            self._since_boot += since_boot
            draft = self._folder / "draft"
            draft.write_text(f"{self._wall} {self._since_boot}")
            draft.replace(self._folder / "ahead")
