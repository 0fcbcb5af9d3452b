"""A request to the origin, as a driver is to send it."""

from dataclasses import dataclass
from enum import Enum, auto

from ..http.reasons import Reason
from ..request.changing import CONDITIONS
from ..request.framing import CHUNKED
from ..request.request import Request

_NEGOTIATED_HERE = frozenset((*CONDITIONS, b"accept-encoding"))


class Kind(Enum):
    PASS = auto()  # the visitor's request as it came; never stored
    SOLO = auto()  # may be stored, but nobody waits for it, so it keeps the visitor's conditions
    SHARED = auto()  # asks for the whole page on behalf of all who want it
    OUTSIDER = auto()  # the same, but from nobody's address
    WARMING = auto()  # an outsider's that no visitor has asked for
    CHECK = auto()  # the same, to compare with another answer
    PROBE = auto()  # only to compare; never stored


@dataclass(eq=False, slots=True)
class Fetch:
    """Send `head()` to `origin`, then report `Head` or `Failed`."""

    kind: Kind
    request: Request
    started: float = 0.0
    origin: str = ""
    visitor: Request | None = None  # who may get the origin's own answer
    reason: Reason | None = None  # why it is a pass
    validators: bytes | None = None  # of the copy that it revalidates

    def head(self) -> bytes:
        """What the key leaves out, a fetch that may be stored leaves out."""
        request, profile = self.request, self.request.profile
        method, target, extra = "GET", request.line.page, b""
        if self.kind is Kind.PASS:
            method, target, length = request.line.method, request.line.target, profile.framing.body_length
            fields = profile.onward.serialised(None, request.values)
            if profile.framing.upgrade:
                extra = b"Connection: upgrade\r\nUpgrade: websocket\r\n"
            elif length == CHUNKED:
                extra = b"Transfer-Encoding: chunked\r\n"
            elif length or method in ("POST", "PUT", "PATCH"):
                extra = b"Content-Length: %d\r\n" % length
        elif self.kind is Kind.SOLO and self.validators is None:
            fields = profile.onward.serialised(frozenset(), request.values)
        else:
            fields = profile.onward.serialised(_NEGOTIATED_HERE, request.values)
            extra = b"Accept-Encoding: %b\r\n%b" % (profile.offer or b"identity", self.validators or b"")
        if request.cookies.variant and self.kind is not Kind.PASS:
            extra += b"Cookie: %b\r\n" % request.cookies.variant
        if request.referrer.value:
            extra += b"Referer: %b\r\n" % request.referrer.value
        start = f"{method} {target} HTTP/1.1\r\nHost: {profile.host}\r\n"
        end = f"X-Forwarded-For: {request.client}\r\nX-Forwarded-Proto: {profile.scheme}\r\n\r\n"
        return b"".join((start.encode(), fields, extra, end.encode()))
