"""Replay's caches, put in front of the changing site, with each answer checked against it."""

from collections import deque
from typing import Any

from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.checks.runner import Compare
from forecache.proxy.core.events import Compared
from forecache.proxy.core.evidence.comparison import compare
from forecache.proxy.core.fetch.fetch import Fetch
from forecache.proxy.core.fetch.steps import Answer
from forecache.proxy.core.http.reply import Reply
from forecache.proxy.core.request.request import Request
from forecache.proxy.replay.keeping import WithKeeping
from forecache.proxy.replay.stage import Stage

from .promise import OldAnswer
from .site import BODY_LENGTH, Cause, Site


class Audited(Stage):
    def __init__(self, site: Site, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._site = site
        self._fields = list((dict(self._fields) | {b"Content-Length": b"%d" % BODY_LENGTH}).items())
        self.old_answers: list[OldAnswer] = []  # scored or not
        self._unscored = 0

    @property
    def scored_ages(self) -> list[float]:
        return [answer.age for answer in self.old_answers[self._unscored :]]

    def begin_scoring(self) -> None:
        super().begin_scoring()
        self._unscored = len(self.old_answers)

    def view(self, request: Request) -> Reply | None:
        if reply := super().view(request):
            self._audit(request, reply, request.time)
        return reply

    def _audit(self, request: Request, reply: Reply, now: float) -> None:
        page = request.line.page
        if missing := self._site.missing_from(bytes(reply.body or b""), page, now):
            self.old_answers.append(OldAnswer(now, page, missing))

    def _run_commands(self, now: float) -> None:
        """Replay takes the fetches. These are the commands that it has no use for."""
        while commands := list(self.engine.commands):
            super()._run_commands(now)
            for command in commands:
                if isinstance(command, Answer):
                    self._audit(*command, now)
                elif isinstance(command, Compare):
                    largest = self.engine.settings.cache.max_object
                    difference = compare(command.one, command.other, largest, command.volatile)
                    self.engine.receive(Compared(command, difference), now)

    def _answer(self, fetch: Fetch, now: float) -> None:
        self._body = self._site.body(fetch.request.line.page, fetch.started)
        super()._answer(fetch, now)


class PurgedOnEdit(Audited):
    """Has a perfect plug-in, which at once purges just the pages that an edit changed."""

    def __init__(self, site: Site, *arguments: Any) -> None:
        super().__init__(site, *arguments)
        self._edits = deque(change for change in site.changes if change.cause is Cause.EDIT)

    def run_until(self, time: float) -> None:
        while self._edits and self._edits[0].time <= time:
            now, _, page = self._edits.popleft()
            super().run_until(now)
            self.engine.purge(Purge.of_page(None, page) if page else Purge("all"), now)
        super().run_until(time)


class _Checking(WithKeeping):
    def view(self, request: Request) -> Reply | None:
        """Passes over replay's grant that every guess is right, so they are checked and sampled."""
        return super(WithKeeping, self).view(request)


class Forecache(Audited, _Checking):
    """With `cache.keep`, and all the fetches that the server would make."""
