"""Every answered request is told here once, to be logged and counted."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from ..core.http.log_line import escape
from ..core.http.reasons import Outcome, Reason
from ..core.http.reply import Reply
from ..core.request.request import Request
from .access_log import AccessLog, Answered

_COOKIE_NAMES = 200


class Traffic:
    def __init__(self, log: AccessLog, on_crawler: Callable[[Request, Reply, int | None], None]) -> None:
        self.log = log
        self.outcomes: dict[Outcome, int] = dict.fromkeys(Outcome, 0)
        self.reasons: Counter[Reason] = Counter()  # of requests that passed
        self.refusals: Counter[Reason] = Counter()
        self.cookies: Counter[bytes] = Counter()
        self.unstored_pages: Counter[Reason] = Counter()
        self.pages = 0
        self.origin_seconds = 0.0
        self._on_crawler = on_crawler

    def answered(self, *answers: Answered) -> None:
        outcomes = self.outcomes
        for request, reply, size in answers:
            outcomes[reply.outcome] += 1
            if reply.is_page:
                self.pages += 1
            if reply.origin_time is not None:
                self.origin_seconds += reply.origin_time
            if reply.reason is not None:
                self._count_reason(request, reply, reply.reason)
            if request.profile.agent.crawler is not None:
                self._on_crawler(request, reply, size)
        self.log.add(answers)

    def unread(self, client: str, head: bytes, reply: Reply, now: float) -> None:
        self.log.add_unread(client, now, escape(head[:256].partition(b"\n")[0].partition(b"\r")[0]), reply)
        self.outcomes[reply.outcome] += 1
        self.refusals[reply.reason or Reason.BAD_REQUEST] += 1

    def _count_reason(self, request: Request, reply: Reply, reason: Reason) -> None:
        if reply.outcome is Outcome.REFUSED:
            self.refusals[reason] += 1
        elif reply.outcome not in (Outcome.STALE, Outcome.HIT):
            self.reasons[reason] += 1
            if reply.is_page and request.line.is_get:
                self.unstored_pages[reason] += 1
        if reason is Reason.COOKIE:
            for name in request.profile.naming_cookies(request.values)[:20]:
                self.cookies[name[:80]] += 1
            if len(self.cookies) > 2 * _COOKIE_NAMES:
                self.cookies = Counter(dict(self.cookies.most_common(_COOKIE_NAMES)))

    def figures(self) -> dict[str, Any]:
        outcomes, requests = self.outcomes, sum(self.outcomes.values())
        spared = outcomes[Outcome.HIT] + outcomes[Outcome.STALE] + outcomes[Outcome.SHARED]
        # Hint rules and purges are forecache's own business, not the site's.
        for_site = requests - outcomes[Outcome.REFUSED] + self.refusals.total()
        return {
            "requests": requests,
            "hits": outcomes[Outcome.HIT],
            "misses": outcomes[Outcome.MISS] + outcomes[Outcome.REVALIDATED],
            "passes": outcomes[Outcome.PASS],
            "hit_rate": spared / for_site if for_site else None,
            "outcomes": dict(outcomes),
            "pass_reasons": {reason.token: count for reason, count in self.reasons.most_common()},
            "refusals": {reason.token: count for reason, count in self.refusals.most_common()},
            "pass_cookies": {
                escape(name) if name else "(no name)": count for name, count in self.cookies.most_common(10)
            },
            "origin_seconds": self.origin_seconds,
            "log_lines_lost": self.log.lines_lost,
            "log_fault": self.log.files.fault,
        }
