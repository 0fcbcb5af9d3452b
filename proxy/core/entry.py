"""One stored response, with all that can be worked out before it is asked for."""

from typing import NamedTuple

from ...config.settings import Settings
from .codings import CHOICES, GZIP, PLAIN, SMALLEST, compresses_well
from .conditions import is_unchanged, wanted_range
from .directives import CACHE_CONTROL
from .fields import deserialise, serialise
from .negotiation import prefers
from .policy import Terms, is_for_anyone
from .reasons import Outcome, Reason
from .reply import Reply, hit_status, status_line
from .request import Key, Request
from .response import BODILESS, TAG_HEADERS, Response

_ACCEPT_ENCODING = b"accept-encoding"
_DIGESTS = (b"content-md5", b"digest", b"content-digest", b"repr-digest", b"signature", b"content-range")
# RFC 9110 §15.4.5. A browser keeps the other fields from its own copy.
# Set-Cookie is only ever in an entry made for a single visitor, never in a stored one.
_IN_304 = frozenset(
    b"cache-control cdn-cache-control content-location date etag expires last-modified vary"
    b" set-cookie".split()
)
# Python's own objects for an entry and for each of its bodies, as measured with tracemalloc. A body is
# also charged an eighth more than its length, for the gaps that turnover leaves in the heap.
_ENTRY_OVERHEAD, _BODY_OVERHEAD = 1300, 600


class Audience(NamedTuple):
    """Which requests a response answers, beyond its key."""

    partition: bytes
    variants: tuple[bytes, ...]  # of the varying cookies
    vary: tuple[bytes, ...]
    selector: tuple[bytes | None, ...]
    accept: bytes | None  # under a guessed lifetime, the Accept that fetched it
    address: str | None  # under a guessed lifetime, the only client to get it; None once an outsider has


class Body:
    """The response in one content coding."""

    __slots__ = ("coding", "content", "etag", "head", "unchanged", "whole")

    def __init__(self, coding: bytes, content: bytes, head: bytes, etag: bytes | None) -> None:
        self.coding = coding
        self.content = content
        self.head = head  # the status line and every field but Content-Length, Age and Cache-Status
        self.etag = etag
        self.whole: Reply | None = None
        self.unchanged: Reply | None = None  # the 304


def is_recodable(response: Response, length: int, settings: Settings) -> bool:
    """Whether one stored copy may be given to visitors in other codings than it came in."""
    return (
        settings.cache.compress
        and response.status != 204
        and (response.coding == GZIP or (response.coding == PLAIN and length >= SMALLEST))
        and compresses_well(response.media_type)
        and "no-transform" not in response.directives
        and "no-transform" not in CACHE_CONTROL[response.values.get(b"cache-control", b"")]
        and response.values.keys().isdisjoint(_DIGESTS)
    )


def audience_of(
    request: Request,
    response: Response,
    terms: Terms,
    recodable: bool,
    outsider: bool,
    variants: tuple[bytes, ...],
) -> Audience:
    vary = set(response.vary)
    if recodable:
        vary.discard(_ACCEPT_ENCODING)
    elif response.coding:
        vary.add(_ACCEPT_ENCODING)
    names = tuple(sorted(vary))
    return Audience(
        request.profile.partition,
        variants,
        names,
        request.select(names) if names else (),
        request.profile.accept if terms.guessed else None,
        request.whence if terms.guessed and not outsider else None,
    )


def hidden_fields(settings: Settings) -> tuple[bytes, ...]:
    """Cache tags are for us, unless there is another cache in front."""
    return () if settings.trusted_proxies else TAG_HEADERS


def _dated(head: bytes, age: int, lines: bytes) -> bytes:
    return b"%bAge: %d\r\n%b\r\n" % (head, age if age > 0 else 0, lines)


class Entry:
    __slots__ = (
        "__weakref__", "_fields", "_hidden", "_modified", "_phrase", "accept", "address", "bodies", "born",
        "by_choice", "checked", "expires", "for_anyone", "is_page", "key", "links", "media_type",
        "origin_time", "original", "partition", "recodable", "selector", "size", "status", "tags", "terms",
        "uses", "variants", "vary", "warmed",
    )  # fmt: skip

    def __init__(
        self,
        key: Key,
        response: Response,
        content: bytes,
        terms: Terms,
        audience: Audience,
        settings: Settings,
        origin_time: float = 0.0,
    ) -> None:
        self.key = key
        self.status = response.status
        self.media_type = response.media_type
        self.is_page = response.is_page
        self.tags = response.tags
        self.terms = terms
        self.born = terms.born
        self.expires = terms.born + terms.lifetime
        self.partition, self.variants, self.vary, self.selector, self.accept, self.address = audience
        self.for_anyone = is_for_anyone(response)
        self.recodable = is_recodable(response, len(content), settings)
        self.origin_time = origin_time
        self.warmed = False  # the warmer fetched it, and no visitor has had it yet
        self.links: bytes | None = None  # once prepared, the pages it links to, between newlines
        self.uses = 0
        self.checked = 0
        self._phrase = response.phrase
        self._fields = serialise(response.fields)
        self._hidden = hidden_fields(settings)
        self._modified = response.values.get(b"last-modified")
        self.bodies: dict[bytes, Body] = {}
        self.original = self._body(response, response.coding, content)
        self._index()

    @property
    def audience(self) -> Audience:
        return Audience(self.partition, self.variants, self.vary, self.selector, self.accept, self.address)

    @property
    def is_unprepared(self) -> bool:
        return self.links is None and (self.recodable or self.is_page)

    def response(self) -> Response:
        """The head as the origin sent it. Parsed anew each time, since that is rare and memory is not."""
        return Response(self.status, deserialise(self._fields), self.born, self._phrase)

    def validators(self) -> bytes:
        """The fields that ask the origin whether this has changed."""
        fields = ((b"If-None-Match", self.original.etag), (b"If-Modified-Since", self._modified))
        return serialise((name, value) for name, value in fields if value)

    def extend(self, contents: dict[bytes, bytes], links: bytes) -> None:
        """Takes what was made from the body off the event loop."""
        if contents:
            response = self.response()
            for coding, content in contents.items():
                self._body(response, coding, content)
        self.links = links
        self._index()

    def keep_to_its_coding(self) -> None:
        """For a gzip body that cannot be decoded: it suits only visitors who take gzip."""
        self.recodable = False
        self.vary, self.selector = (*self.vary, _ACCEPT_ENCODING), (*self.selector, GZIP)
        self._index()

    def _body(self, response: Response, coding: bytes, content: bytes) -> Body:
        dropped = {b"age", *self._hidden}
        added = []
        etag = response.values.get(b"etag")
        if coding != response.coding:
            # These bytes are ours, so the origin's tag only vouches for their meaning.
            dropped |= {b"etag", b"content-encoding"}
            etag = etag and b"W/" + etag.removeprefix(b"W/")
            added = [(name, v) for name, v in ((b"ETag", etag), (b"Content-Encoding", coding)) if v]
        if self.recodable and _ACCEPT_ENCODING not in response.vary:
            added.append((b"Vary", b"Accept-Encoding"))
        fields = [field for field in response.fields if field[0].lower() not in dropped] + added
        body = Body(coding, content, status_line(self.status, self._phrase) + serialise(fields), etag)
        self.bodies[coding] = body
        return body

    def _index(self) -> None:
        bodies = self.bodies
        self.by_choice: tuple[Body | None, ...] = (self.original,) * len(CHOICES)
        if self.recodable:
            self.by_choice = tuple(
                next((bodies[c] for c in choice if c in bodies), None) for choice in CHOICES
            )
        texts = (self._fields, self.tags, self.links or b"", self.partition, *self.key, self.accept or b"")
        self.size = (
            _ENTRY_OVERHEAD
            + sum(map(len, (*texts, *self.variants, *filter(None, self.selector))))
            + sum(
                _BODY_OVERHEAD + len(body.content) * 9 // 8 + 2 * len(body.head) for body in bodies.values()
            )
        )

    def suits(self, request: Request, any_address: bool = False) -> bool:
        """Whether this is the response to that request, fresh or not."""
        profile = request.profile
        if self.partition != profile.partition or request.cookies.variant not in self.variants:
            return False
        if profile.personal is not None and not self.for_anyone:
            authorized = profile.personal is Reason.AUTHORIZATION and self.terms.for_authorized
            if not authorized:
                return False
        if self.accept is not None:
            if self.address is not None and self.address != request.whence and not any_address:
                return False
            if self.accept != profile.accept and not prefers(profile.accept, self.media_type.encode()):
                return False
        return not self.vary or self.selector == request.select(self.vary)

    def hit(self, request: Request, body: Body, now: float) -> Reply:
        """A reply that many visitors get alike is made once, and its Age then follows the clock."""
        if request.profile.conditions is None:
            reply = body.whole = body.whole or self._hit(request, body)
        elif is_unchanged(request.conditions, body.etag, self._modified or b""):
            reply = body.unchanged = body.unchanged or self._hit(request, body)
        else:
            reply = self._hit(request, body)
        age = int(now - self.born)
        if age != reply.age:
            status = hit_status(int(self.expires - self.born) - age)
            reply.age, reply.head = age, _dated(reply.head.rpartition(b"Age: ")[0], age, status)
        return reply

    def _hit(self, request: Request, body: Body) -> Reply:
        return self.answer(request, body, self.born, b"", Outcome.HIT)

    def answer(
        self,
        request: Request,
        body: Body,
        now: float,
        lines: bytes,
        outcome: Outcome,
        reason: Reason | None = None,
        origin_time: float | None = None,
    ) -> Reply:
        """The whole response, a part of it or 304, as the request's conditions have it."""
        status, head, content = self.status, body.head, body.content
        if request.profile.conditions and status == 200:
            status, head, content = self._conditional(request, request.conditions, body)
        length = b"" if status in BODILESS else b"Content-Length: %d\r\n" % len(content)
        head = _dated(head + length, int(now - self.born), lines)
        return Reply(status, head, content, outcome, reason, origin_time, self.media_type)

    def _conditional(
        self, request: Request, conditions: dict[bytes, bytes], body: Body
    ) -> tuple[int, bytes, bytes | memoryview]:
        if is_unchanged(conditions, body.etag, self._modified or b""):
            kept = [line for line in body.head.splitlines(True) if line.partition(b":")[0].lower() in _IN_304]
            return 304, status_line(304) + b"".join(kept), b""
        plain = self.bodies.get(PLAIN, body)
        # A date names the page, not the coding that the visitor holds a part of.
        modified = self._modified if body is self.original is plain else None
        wanted = wanted_range(conditions, len(plain.content), plain.etag, modified)
        if wanted is None or not request.line.is_get:
            return 200, body.head, body.content
        if not wanted:
            return 416, status_line(416) + b"Content-Range: bytes */%d\r\n" % len(plain.content), b""
        span = b"Content-Range: bytes %d-%d/%d\r\n" % (wanted.start, wanted.stop - 1, len(plain.content))
        head = status_line(206) + plain.head.partition(b"\r\n")[2] + span
        return 206, head, memoryview(plain.content)[wanted.start : wanted.stop]
