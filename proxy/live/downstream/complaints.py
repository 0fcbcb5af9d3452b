"""Says what is wrong without flooding standard error."""

import logging

from ..clock import time

_EVERY = 60


class Complaints:
    """Each message goes out at most once a minute, whatever its arguments."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._said: dict[str, float] = {}

    def say(self, message: str, *arguments: object) -> None:
        if time() - self._said.get(message, 0) >= _EVERY:
            self._said[message] = time()
            self._log.error(message, *arguments)
