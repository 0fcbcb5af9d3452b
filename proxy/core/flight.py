"""One exchange with the origin, and the request that is sent in it."""

from enum import Enum, auto
from typing import NamedTuple

from .changing import CONDITIONS
from .entry import Entry
from .policy import Terms
from .profile import CHUNKED
from .purge import Purge
from .reasons import Outcome, Reason
from .request import Request
from .response import Response

_NOTHING: frozenset[bytes] = frozenset()
_NEGOTIATED_HERE = frozenset((*CONDITIONS, b"accept-encoding"))


class Kind(Enum):
    PASS = auto()  # the visitor's request as it came; never stored
    SOLO = auto()  # may be stored, but nobody waits for it, so it keeps the visitor's conditions
    SHARED = auto()  # asks for the whole page on behalf of all who want it


class Waiter(NamedTuple):
    request: Request
    rounds: int = 0  # flights that it has waited for in vain
    failures: int = 0  # of those, the ones that failed
    served: tuple[bytes, Outcome, Reason | None, float | None] | None = (
        None  # while its body is being decoded
    )


class Flight:
    __slots__ = (
        "adopted", "answered", "failures", "forward", "kind", "leader", "like", "outsider", "purges",
        "reason", "request", "response", "rounds", "slot", "stale", "started", "terms", "variants",
        "waiters", "warming",
    )  # fmt: skip

    def __init__(
        self, kind: Kind, request: Request, now: float, forward: str, reason: Reason | None = None
    ) -> None:
        self.kind = kind
        self.request = request
        self.started = now
        self.answered = now
        self.forward = forward  # why the origin is asked, in the words of RFC 9211 §2.2
        self.reason = reason  # why the answer is not stored
        self.leader: Request | None = request  # the visitor who gets the origin's own answer
        self.waiters: list[Waiter] = []
        self.slot: object = None  # where later requests find it
        self.stale: Entry | None = None  # the copy that it revalidates
        self.rounds = self.failures = 0  # as in Waiter, for the visitor who started it
        self.adopted = False
        self.outsider = False
        self.warming = False
        self.like: Response | None = None  # a signed-in visitor's answer, which this one must match
        self.variants: tuple[bytes, ...] = ()  # of the varying cookies, for which its answer stands
        self.purges: list[Purge] = []  # those that came since it left and may cover its answer
        self.response: Response | None = None
        self.terms: Terms | None = None  # set while the body is to be collected for the store

    @property
    def origin_time(self) -> float:
        return self.answered - self.started

    @property
    def is_as_asked(self) -> bool:
        """Whether a fetch that may be stored keeps the visitor's own conditions and Accept-Encoding."""
        return self.kind is Kind.SOLO and self.stale is None

    def head(self) -> bytes:
        """The request for the origin. What the key leaves out, a fetch that may be stored leaves out."""
        request, profile = self.request, self.request.profile
        method, target, extra = "GET", request.line.page, b""
        if self.kind is Kind.PASS:
            method, target = request.line.method, request.line.target
            fields = profile.onward(None, request.values)
            if profile.upgrade:
                extra = b"Connection: upgrade\r\nUpgrade: websocket\r\n"
            elif profile.body_length == CHUNKED:
                extra = b"Transfer-Encoding: chunked\r\n"
            elif profile.body_length or method in ("POST", "PUT", "PATCH"):
                extra = b"Content-Length: %d\r\n" % profile.body_length
        elif self.is_as_asked:
            fields = profile.onward(_NOTHING, request.values)
        else:
            fields = profile.onward(_NEGOTIATED_HERE, request.values)
            extra = b"Accept-Encoding: %b\r\n" % (profile.offer or b"identity")
            if self.stale:
                extra += self.stale.validators()
        if request.cookies.variant and self.kind is not Kind.PASS:
            extra += b"Cookie: %b\r\n" % request.cookies.variant
        if request.referrer.value:
            extra += b"Referer: %b\r\n" % request.referrer.value
        start = f"{method} {target} HTTP/1.1\r\nHost: {profile.host}\r\n"
        end = f"X-Forwarded-For: {request.client}\r\nX-Forwarded-Proto: {profile.scheme}\r\n\r\n"
        return b"".join((start.encode(), fields, extra, end.encode()))
