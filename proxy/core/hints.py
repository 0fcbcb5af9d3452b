"""Speculation rules that have the browser prefetch a likely next page from the store."""

from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote

from cachetools import LRUCache

from ...model.logs.record import Purpose
from .commands import LogView
from .entry import Entry
from .fields import serialise
from .flight import Waiter
from .hint_desk import HintDesk, rules_reply
from .hint_memory import PREFETCH_KEPT, HintMemory
from .profile import BadRequest, Profile
from .reasons import Outcome, Reason
from .reply import Reply, own_reply
from .request import NO_REFERRER, Line, Referrer, Request
from .warming.guard import LONGEST_PAGE
from .warming.visitors import visitor_id

if TYPE_CHECKING:
    from .engine import Engine

RULES_PATH = "/_forecache/rules?"

_CLEAR = b'Clear-Site-Data: "prefetchCache"\r\n'
# A prefetch also lands in the browser's ordinary cache, which that header leaves alone. From there
# the anonymous page would be shown after a login, for as long as its max-age.
_NOT_FOR_LATER = b"Cache-Control: private, no-cache\r\n"
_MOST_DRESSED = 1024
_LONGEST_ACCEPT = 512
_LONGEST_RULES_URL = 1024  # nginx in front answers 502 to a head of over 4 KB
_NAVIGATION = {b"sec-fetch-dest": b"document", b"sec-fetch-mode": b"navigate"}


class Hints:
    """The rules' URL says all that is needed to answer it, so any node of a fleet can."""

    def __init__(self, engine: "Engine") -> None:
        self.desk = HintDesk(engine)
        self.memory = HintMemory()
        self._engine = engine
        self._dressed: dict[Reply, Reply] = {}  # hits' shared replies, for the current second
        self._second = 0
        self._accepts: LRUCache[int, bytes] = LRUCache(_MOST_DRESSED)  # each browser's, for a page
        self._prefetched = self._opened = 0

    def claims(self, request: Request) -> bool:
        """A request for rules, or a hinted prefetch of a page that another node may have."""
        if request.line.page.startswith(RULES_PATH):
            return request.line.reads
        return request.profile.hinted and self.desk.may_borrow(request)

    def answer(self, request: Request, now: float) -> Reply | None:
        if request.line.page.startswith(RULES_PATH):
            return self._rules(request, now)
        self.desk.borrow(request, partial(self._answer_prefetch, request), now)
        return None

    def _answer_prefetch(self, request: Request, now: float) -> None:
        engine = self._engine
        if self.desk.may_borrow(request):
            engine.answer(request, engine.departures.pass_on(request, now))  # which refuses it
        else:
            engine.resume(Waiter(request), now)

    def _rules(self, request: Request, now: float) -> Reply | None:
        """The rules for a page. They are chosen in `step`, off the path of requests."""
        query = dict(parse_qsl(request.line.page.removeprefix(RULES_PATH)))
        try:
            view = self._view_of(request, query.get("page", ""))
            prefetched = float(query.get("prefetched", 0))
        except (BadRequest, ValueError):
            return own_reply(400, Reason.BAD_REQUEST, now)
        # A page that is prerendered asks for its rules before anyone has seen it.
        if request.profile.purpose is Purpose.PREFETCH:
            return rules_reply([], now)
        if abs(now - prefetched) < PREFETCH_KEPT:
            self.desk.borrow(view, lambda _: self._count_view(view, prefetched), now)
        if request.profile.personal is not None or not request.profile.agent.takes_hints:
            return rules_reply([], now)
        return self.desk.take(request, view, now)

    def step(self, now: float) -> None:
        if int(now) != self._second:
            self._second = int(now)
            self._dressed.clear()
        self.desk.step(now)

    def dismiss(self, now: float) -> None:
        """Hints have been turned off, so `step` will not be called again."""
        self.desk.dismiss(now)

    def dress(self, request: Request, entry: Entry | None, reply: Reply) -> Reply:
        profile = request.profile
        if not profile.agent.takes_hints:
            return reply
        dressed = profile.opens and profile.personal is None and self._dressed.get(reply)
        if dressed and dressed.age == reply.age:
            return dressed
        if self._outdates_prefetches(request, reply):
            return reply.with_lines(_CLEAR)
        public = profile.personal is None and (entry is not None or reply.outcome is Outcome.MISS)
        if not (public and reply.is_page) or profile.purpose is Purpose.EMBED:
            return reply
        return self._with_rules(request, reply)

    def figures(self) -> dict[str, int]:
        return {**self.desk.figures(), "prefetched": self._prefetched, "opened": self._opened}

    def _outdates_prefetches(self, request: Request, reply: Reply) -> bool:
        """A write, a new cookie, or the first sight of one that a script has set."""
        profile = request.profile
        if profile.purpose is Purpose.PREFETCH:
            return False  # the site's own prefetch would drop itself
        return (
            (profile.personal is not None and self.memory.is_first_since_prefetch(request))
            or request.line.writes
            or (reply.outcome is not Outcome.HIT and b"\r\nset-cookie:" in reply.head.lower())
        )

    def _with_rules(self, request: Request, reply: Reply) -> Reply:
        profile = request.profile
        url = f"{RULES_PATH}page={quote(request.line.page)}"
        if profile.purpose is Purpose.PREFETCH:
            url += f"&prefetched={request.time:.3f}"
        lines = b'Speculation-Rules: "%b"\r\n' % url.encode() if len(url) <= _LONGEST_RULES_URL else b""
        if profile.hinted:
            self._prefetched += 1
            self.memory.prefetched(request)
            return reply.with_lines(lines + _NOT_FOR_LATER)
        dressed = reply.with_lines(lines)
        if profile.opens and len(profile.accept) <= _LONGEST_ACCEPT:
            self._accepts[hash(profile.agent.value)] = profile.accept
        is_shared = reply.outcome is Outcome.HIT and profile.conditions is None
        if profile.opens and is_shared and len(self._dressed) < _MOST_DRESSED:
            self._dressed[reply] = dressed
        return dressed

    def _view_of(self, request: Request, page: str) -> Request:
        """The request that this browser would make to open the page, which selects the same variants."""
        if not page.startswith("/") or len(page) > LONGEST_PAGE:
            raise ValueError(page)
        asker = request.profile
        changed = _NAVIGATION | {
            b"accept": self._accepts.get(hash(asker.agent.value), b"text/html"),
            b"host": asker.host.encode(),
        }
        kept = [field for field in asker.fields(shared=True) if field[0].lower() not in changed]
        # What the peer was not trusted to say is gone from these fields already.
        profile = Profile(serialise([*kept, *changed.items()]), asker.scheme, True, self._engine.vocabulary)
        line = Line.for_page(page)
        return Request(line, profile, NO_REFERRER, request.client, request.time, (), request.cookies)

    def _count_view(self, view: Request, prefetched: float) -> None:
        """A click on a prefetched page sends no request, so its rules fetch stands for the view."""
        engine, visitor = self._engine, visitor_id(view)
        # Anyone can make up such a URL, so the page must be a stored one.
        stored = next((entry for entry in engine.store.variants(view.key) if entry.is_page), None)
        if stored is None or not self.memory.is_first_opening(view, prefetched):
            return
        self._opened += 1
        if before := engine.warmer.visitors.recent(visitor, view.time):
            view.referrer = Referrer((view.profile.site + before[-1]).encode())
        reply = Reply(200, b"", b"", Outcome.HIT, media_type=stored.media_type)
        engine.commands.append(LogView(view, reply))
        if view.profile.views:
            engine.warmer.saw(view, engine.store.find(view), reply)
