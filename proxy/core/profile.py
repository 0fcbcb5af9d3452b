"""Everything that follows from a request's header fields, worked out once for each distinct set."""

import re
from enum import Enum, auto
from typing import NamedTuple

from ...config.settings import Settings
from ...model.crawlers.identify import Crawler, crawler_of
from ...model.logs.record import Purpose
from ...model.visits.agents import looks_like_person
from .codings import CHOICE, CHOICES, GZIP
from .directives import CACHE_CONTROL, Directives
from .fields import HOP_BY_HOP, Fields, by_name, deserialise, members, serialise
from .forwarded import ADDRESS_HEADERS, Networks, describes_place, forwarded_parameter
from .identity import Identity, cookie_names
from .logline import escape
from .memo import Memo
from .negotiation import normalised
from .reasons import Reason

CHUNKED = -1
HINT_TAG = "forecache"
CONDITIONS = frozenset((b"if-none-match", b"if-modified-since", b"range", b"if-range"))

_HOST = re.compile(rb"(?:[a-z0-9_.-]{1,253}|\[[0-9a-f:.]{2,45}\])(?::\d{1,5})?")
_PHONE = re.compile(rb"Mobi|Android|iPhone|iPod|Silk/|Kindle|BlackBerry|Opera Mini")
_ROBOT = re.compile(rb"(?i)bot|crawl|spider|scrap")
_CHROME = re.compile(rb"Chrome/(\d{1,4})\.")
_OVERRIDES = frozenset(
    b"x-original-url x-original-uri x-rewrite-url x-override-url x-http-method-override x-http-method"
    b" x-method-override x-middleware-prefetch x-middleware-subrequest x-invoke-path".split()
)
_USUAL_OPTIONS = frozenset((b"close", b"keep-alive", b"upgrade", b"te", b"http2-settings"))
_REQUEST_DIRECTIVES = ("no-cache", "no-store", "max-age", "min-fresh", "max-stale", "only-if-cached")
_NO_DIRECTIVES: Directives = {}


class BadRequest(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class Role(Enum):
    HOP = auto()  # ends here, or is written anew for the origin
    ADDRESS = auto()
    PLACE = auto()
    OVERRIDE = auto()
    IDENTITY = auto()
    FORWARDED_IDENTITY = auto()


class Agent(NamedTuple):
    value: bytes
    text: str  # for the log
    person: bool
    crawler: Crawler | None
    sweeps: bool  # goes through a site page by page, unlike a monitor or a script
    phone: bool
    tags_speculation: bool


def _agent(value: bytes) -> Agent:
    text = escape(value)
    chrome = _CHROME.search(value)
    tags = chrome is not None and int(chrome[1]) >= 136
    crawler = crawler_of(text)
    sweeps = crawler is not None and (crawler.kind in ("search", "ai", "seo") or bool(_ROBOT.search(value)))
    return Agent(value, text, looks_like_person(text), crawler, sweeps, bool(_PHONE.search(value)), tags)


_AGENTS = Memo(_agent, 16384)


class Vocabulary:
    """What names of headers and cookies mean under the owner's settings."""

    def __init__(self, settings: Settings) -> None:
        self.cache = settings.cache
        self.proxies = Networks(settings.trusted_proxies)
        self._identity = Identity(settings.cache.analytics_cookies, settings.cache.identity_headers)
        self.untrusted_relay: str | None = None  # the latest peer whose forwarding headers were ignored
        self.roles = Memo(self._role)
        self.analytics = Memo(self._identity.is_analytics_cookie)

    def names_someone(self, name: bytes) -> bool:
        return self.roles[name] in (Role.IDENTITY, Role.FORWARDED_IDENTITY)

    def _role(self, spelling: bytes) -> Role | None:
        # To CGI and WSGI, X_Real_IP and X-Real-IP are one header.
        name = spelling.replace(b"_", b"-")
        if name in HOP_BY_HOP or name in (b"host", b"expect", b"proxy", b"http2-settings"):
            return Role.HOP
        if name in ADDRESS_HEADERS:
            return Role.ADDRESS
        if self._identity.is_identity_header(name):
            return Role.FORWARDED_IDENTITY if describes_place(name) else Role.IDENTITY
        if describes_place(name):
            return Role.PLACE
        return Role.OVERRIDE if name in _OVERRIDES else None


class Profile:
    __slots__ = (
        "_block", "_onward", "_selected", "_trusted", "_vary", "_vocabulary", "accept", "agent",
        "body_length", "choice", "client", "closes", "conditions", "cookies", "directives", "expects",
        "hinted", "host", "keeps_alive", "partition", "passes", "personal", "purpose", "purpose_text",
        "relayed", "scheme", "site", "text", "upgrade", "usual", "views",
    )  # fmt: skip

    def __init__(self, block: bytes, scheme: str, trusted: bool, vocabulary: Vocabulary) -> None:
        """`block` is the header fields as llhttp accepted them. `trusted` is about the connection's peer."""
        self._block = block
        self._trusted = trusted
        self._vocabulary = vocabulary
        self._onward: dict[frozenset[bytes] | None, bytes] | None = None
        self._vary: tuple[bytes, ...] | None = None
        self._selected: tuple[bytes | None, ...] = ()

        values = by_name(deserialise(block))
        self._read_connection(values)
        special = {name: role for name in values if (role := vocabulary.roles[name])}
        self.agent = _AGENTS[values.get(b"user-agent", b"")]
        self._read_place(values, special, scheme)
        self._read_identity(values, special)
        self._read_wishes(values)
        self.text = f'"{self.agent.text}" host={self.host} scheme={self.scheme}'

    def _read_connection(self, values: dict[bytes, bytes]) -> None:
        options = members(values[b"connection"].lower()) if b"connection" in values else ()
        self.passes = None if _USUAL_OPTIONS.issuperset(options) else Reason.CONNECTION
        self.closes = b"close" in options
        self.keeps_alive = b"keep-alive" in options
        self.expects = values.get(b"expect", b"").lower() == b"100-continue"
        self.body_length = int(values.get(b"content-length", 0))
        if b"transfer-encoding" in values:
            if values[b"transfer-encoding"].lower() != b"chunked":
                raise BadRequest(501, "the only transfer coding supported is chunked")
            self.body_length = CHUNKED
        self.usual = not self.closes and not self.body_length
        if b"upgrade" in values and self.body_length:
            raise BadRequest(400, "a request cannot have both Upgrade and a body")
        # Any other protocol, h2c above all, would carry requests past us unseen.
        self.upgrade = b"upgrade" in options and values.get(b"upgrade", b"").lower() == b"websocket"

    def _read_place(self, values: dict[bytes, bytes], special: dict[bytes, Role], scheme: str) -> None:
        host = values.get(b"host", b"").lower()
        if not _HOST.fullmatch(host):
            raise BadRequest(400, "the request needs one valid Host")
        self.host = host.decode()
        self.relayed = b"via" in values or Role.ADDRESS in special.values()
        self.client: str | None = None
        # Whatever else tells the origin where it is, or who to lay the page out for, splits the store.
        partition = b"phone" if self.agent.phone and self._vocabulary.cache.separate_phones else b""
        if self._trusted:
            forwarded = values.get(b"forwarded", b"")
            chain = members(values.get(b"x-forwarded-for", b"")) or forwarded_parameter(forwarded, b"for")
            self.client = self._vocabulary.proxies.first_outside(
                chain or members(values.get(b"x-real-ip", b""))
            )
            told = members(values.get(b"x-forwarded-proto", b"")) or forwarded_parameter(forwarded, b"proto")
            if told and told[0].lower() in (b"http", b"https"):
                scheme = told[0].lower().decode()
            for name, role in sorted(special.items()):
                if role is Role.PLACE and name != b"x-forwarded-proto":
                    partition += b"\n%b=%b" % (name, values[name])
            for name in (b"host", b"proto") if forwarded else ():
                partition += b"\n%b=%b" % (name, b",".join(forwarded_parameter(forwarded, name)))
        self.scheme = scheme
        self.site = f"{scheme}://{self.host}"
        self.partition = partition

    def _read_identity(self, values: dict[bytes, bytes], special: dict[bytes, Role]) -> None:
        self.cookies: tuple[bytes, ...] = ()
        if b"cookie" in values:
            analytics = self._vocabulary.analytics
            self.cookies = tuple([name for name in cookie_names(values[b"cookie"]) if not analytics[name]])
        roles = special.values()
        self.personal: Reason | None = None
        if self.cookies:
            self.personal = Reason.COOKIE
        elif Role.IDENTITY in roles or Role.FORWARDED_IDENTITY in roles:
            self.personal = Reason.IDENTITY
        elif b"authorization" in values:
            self.personal = Reason.AUTHORIZATION

    def _read_wishes(self, values: dict[bytes, bytes]) -> None:
        self.accept = values.get(b"accept", b"")
        self.choice = CHOICE[values.get(b"accept-encoding", b"")]
        self.conditions = {name: values[name] for name in CONDITIONS & values.keys()} or None
        self.directives = _NO_DIRECTIVES
        if b"cache-control" in values:
            given = CACHE_CONTROL[values[b"cache-control"]]
            self.directives = {name: given[name] for name in _REQUEST_DIRECTIVES if name in given}
        elif b"no-cache" in values.get(b"pragma", b""):
            self.directives = {"no-cache": None}
        if not self._vocabulary.cache.enabled:
            self.passes = Reason.DISABLED
        elif self.upgrade or self.body_length:
            self.passes = Reason.UPGRADE if self.upgrade else Reason.BODY
        elif b"if-match" in values or b"if-unmodified-since" in values:
            self.passes = Reason.PRECONDITION
        self.hinted = values.get(b"sec-speculation-tags") == b'"%b"' % HINT_TAG.encode()
        if self.hinted:
            # A prefetch that only our own rules asked for never costs the origin anything.
            self.directives = {"only-if-cached": None}
        self.purpose = _purpose(values)
        self.purpose_text = str(self.purpose)  # formats several times faster than the member
        self.views = self.agent.person and self.purpose in (Purpose.NAVIGATE, Purpose.UNKNOWN)

    @property
    def offer(self) -> bytes | None:
        """The Accept-Encoding of a shared fetch: one that leaves two variants at most."""
        return GZIP if GZIP in CHOICES[self.choice] else None

    def get(self, name: bytes) -> bytes | None:
        """A field as the visitor sent it."""
        return by_name(deserialise(self._block)).get(name)

    def fields(self, shared: bool) -> Fields:
        """The fields that go on to the origin, for a fetch that may be stored or for one that may not."""
        fields = deserialise(self._block)
        dropped = {b"x-forwarded-for", b"x-forwarded-proto"}
        dropped.update(members(by_name(fields).get(b"connection", b"").lower()))
        roles = [Role.HOP]
        if not self._trusted:
            roles += Role.ADDRESS, Role.PLACE, Role.FORWARDED_IDENTITY
        if shared:
            roles.append(Role.OVERRIDE)
            if not self.cookies:
                dropped.add(b"cookie")
            # Accept_Language would reach a CGI program as Accept-Language, unseen by Vary.
            fields = [field for field in fields if b"_" not in field[0]]
        role_of = self._vocabulary.roles
        return [
            field
            for field in fields
            if role_of[name := field[0].lower()] not in roles and name.replace(b"_", b"-") not in dropped
        ]

    def onward(self, without: frozenset[bytes] | None) -> bytes:
        """`fields`, serialised: as they came for None, otherwise for a shared fetch and less those named."""
        if self._onward is None:
            self._onward = {}
        if without not in self._onward:
            fields = self.fields(shared=without is not None)
            self._onward[without] = serialise(f for f in fields if f[0].lower() not in (without or ()))
        return self._onward[without]

    def select(self, vary: tuple[bytes, ...]) -> tuple[bytes | None, ...]:
        """The values that the origin would see for these fields in a shared fetch."""
        if vary != self._vary:
            values = {
                name: normalised(name, v) for name, v in by_name(self.fields(True)).items() if name in vary
            }
            self._selected = tuple(
                self.offer if name == b"accept-encoding" else values.get(name) for name in vary
            )
            self._vary = vary
        return self._selected


def _purpose(values: dict[bytes, bytes]) -> Purpose:
    if b"prefetch" in (values.get(b"sec-purpose") or values.get(b"purpose") or values.get(b"x-moz", b"")):
        return Purpose.PREFETCH
    if b"sec-fetch-dest" in values:
        return Purpose.NAVIGATE if values[b"sec-fetch-dest"] == b"document" else Purpose.EMBED
    return Purpose.EMBED if values.get(b"x-requested-with") == b"XMLHttpRequest" else Purpose.UNKNOWN
