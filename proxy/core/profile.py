"""Everything that follows from a request's steady header fields, worked out once for each distinct set."""

import re
from functools import lru_cache
from hashlib import blake2b

from ...model.logs.record import Purpose
from .agent import AGENTS
from .changing import CHANGING, CONDITIONS, Pick, Values, picker
from .codings import CHOICE, CHOICES, GZIP
from .directives import CACHE_CONTROL, Directives
from .fields import Fields, by_name, deserialise, members, serialise
from .forwarded import ADDRESS_HEADERS, forwarded_parameter
from .memo import Memo
from .negotiation import normalised
from .purpose import may_be_click, purpose_of
from .reasons import Reason
from .vocabulary import Role, Vocabulary

CHUNKED = -1
HINT_TAG = "forecache"

_HOST = re.compile(rb"(?:[a-z0-9_.-]{1,253}|\[[0-9a-f:]{2,39}(?:\.\d{1,3}){0,3}\])(?::\d{1,5})?")
_USUAL_OPTIONS = frozenset((b"close", b"keep-alive", b"upgrade", b"te", b"http2-settings"))
_REQUEST_DIRECTIVES = ("no-cache", "no-store", "max-age", "min-fresh", "max-stale", "only-if-cached")
_NO_DIRECTIVES: Directives = {}
_WRITTEN_ANEW = frozenset((b"x-forwarded-for", b"x-forwarded-proto", b"referer"))


# One copy of each for the many profiles, and stored keys, that hold it.
_ACCEPTS, _TEXTS = Memo(bytes), Memo(bytes.decode)
_NAMES = Memo(lambda names: tuple(names.split()))


class BadRequest(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class Profile:
    __slots__ = (
        "_block", "_selected", "_signed_in", "_told", "_trusted", "_vary", "_vocabulary", "accept", "agent",
        "binds_connection", "body_length", "chain", "changing", "choice", "client", "closes", "conditions",
        "cookie", "directives", "expects", "hinted", "host", "keeps_alive", "opens","partition", "passes",
        "personal", "purpose", "purpose_text", "referrer", "relayed", "scheme", "site", "sweeps", "text",
        "upgrade", "usual", "views",
    )  # fmt: skip

    def __init__(self, block: bytes, scheme: str, trusted: bool, vocabulary: Vocabulary) -> None:
        """`block` is the header fields as llhttp accepted them, with the changing ones' values cut out.
        `trusted` is about the connection's peer."""
        self._block = block
        self._trusted = trusted
        self._vocabulary = vocabulary
        self._vary: tuple[bytes, ...] | None = None
        self._selected: tuple[bytes | None, ...] = ()
        self._signed_in: Profile | None = None

        fields = deserialise(block)
        values = by_name(fields)
        special = {name: role for name in values if (role := vocabulary.roles[name])}
        self.changing = _NAMES[b" ".join([low for name, _ in fields if (low := name.lower()) in CHANGING])]
        self.referrer, self.cookie = picker(self.changing, b"referer"), picker(self.changing, b"cookie")
        self.agent = AGENTS[values.get(b"user-agent", b"")]
        self.sweeps = self.agent.sweeps
        self._read_connection(values)
        self._read_place(values, special, scheme)
        self._read_wishes(values)
        self.personal: Reason | None = None
        if any(map(vocabulary.names_someone, special)):
            self.personal = Reason.IDENTITY
        elif b"authorization" in values:
            self.personal = Reason.AUTHORIZATION
        self.text = f'"{self.agent.text}" host={self.host} scheme={self.scheme}'

    @property
    def signed_in(self) -> "Profile":
        """The same, for a request whose cookies may name someone."""
        if self._signed_in is None:
            self._signed_in = Profile(self._block, self.scheme, self._trusted, self._vocabulary)
            self._signed_in.personal = Reason.COOKIE
        return self._signed_in

    def _read_connection(self, values: dict[bytes, bytes]) -> None:
        options = members(values[b"connection"].lower()) if b"connection" in values else ()
        self.passes = None if _USUAL_OPTIONS.issuperset(options) else Reason.CONNECTION
        self.closes = b"close" in options
        self.keeps_alive = b"keep-alive" in options
        self.expects = values.get(b"expect", b"").lower() == b"100-continue"
        if len(length := values.get(b"content-length", b"0")) > 20:
            raise BadRequest(400, "the Content-Length is too long")
        self.body_length = int(length)
        self.binds_connection = values.get(b"authorization", b"").lower().startswith((b"ntlm", b"negotiate"))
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
        self.host = _TEXTS[host]
        self.relayed = b"via" in values or Role.ADDRESS in special.values()
        self.client: str | None = None  # by Forwarded
        self.chain: Pick | None = None  # the forwarded addresses, which outrank that
        # Whatever else tells the origin where it is, or who to lay the page out for, splits the store.
        partition = b"phone" if self.agent.phone and self._vocabulary.cache.separate_phones else b""
        self._told: tuple[bytes, ...] = ()
        if self._trusted:
            self._told = tuple(
                [
                    n + b":" + values[n]
                    for n, role in special.items()
                    if role is Role.ADDRESS and n != b"x-forwarded-for"
                ]
            )
            forwarded = values.get(b"forwarded", b"")
            if chain := forwarded_parameter(forwarded, b"for"):
                self.client = self._vocabulary.proxies.clients[b",".join(chain)]
            self.chain = picker(self.changing, b"x-forwarded-for")
            if not (self.chain or chain):
                self.chain = picker(self.changing, b"x-real-ip")
            told = members(values.get(b"x-forwarded-proto", b"")) or forwarded_parameter(forwarded, b"proto")
            if told and told[0].lower() in (b"http", b"https"):
                scheme = told[0].lower().decode()
            for name, role in sorted(special.items()):
                if role is Role.PLACE and name != b"x-forwarded-proto":
                    partition += b"\n%b=%b" % (name, values[name])
            for name in (b"host", b"proto") if forwarded else ():
                partition += b"\n%b=%b" % (name, b",".join(forwarded_parameter(forwarded, name)))
        self.scheme = scheme
        self.site = _TEXTS[b"%b://%b" % (scheme.encode(), host)]
        self.partition = partition

    def _read_wishes(self, values: dict[bytes, bytes]) -> None:
        self.accept = _ACCEPTS[values.get(b"accept", b"")]
        self.choice = CHOICE[values.get(b"accept-encoding", b"")]
        self.conditions = [
            (n, pick) for n in CONDITIONS if n in values and (pick := picker(self.changing, n))
        ] or None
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
        self.purpose = purpose_of(values)
        self.purpose_text = str(self.purpose)  # formats several times faster than the member
        self.views = self.agent.person and not self.hinted and may_be_click(self.purpose, values)
        self.opens = self.views and self.purpose is not Purpose.PREFETCH  # for certain

    @property
    def offer(self) -> bytes | None:
        """The Accept-Encoding of a shared fetch: one that leaves two variants at most."""
        return GZIP if GZIP in CHOICES[self.choice] else None

    def other_addresses(self, values: Values) -> str:
        """What a trusted proxy tells the origin of the visitor's address, besides our X-Forwarded-For."""
        if not self._told:
            return ""
        changing = zip(self.changing, values, strict=False)
        told = [value for name, value in changing if name in ADDRESS_HEADERS and name != b"x-forwarded-for"]
        return " " + blake2b(b"\n".join((*self._told, *told)), digest_size=16).hexdigest()

    def naming_cookies(self, values: Values) -> list[bytes]:
        return self._vocabulary.cookies.naming(self.cookie(values)) if self.cookie else []

    def get(self, name: bytes) -> bytes | None:
        """A steady field as the visitor sent it."""
        return by_name(deserialise(self._block)).get(name)

    def passing_on(self, shared: bool) -> list[tuple[bytes, bytes, int | None]]:
        """The fields for the origin, each changing one with its place among a request's values."""
        fields = deserialise(self._block)
        dropped = _WRITTEN_ANEW.union(members(by_name(fields).get(b"connection", b"").lower()))
        roles = [Role.HOP]
        if not self._trusted:
            roles += Role.ADDRESS, Role.PLACE, Role.FORWARDED_IDENTITY
        if shared:
            roles.append(Role.OVERRIDE)
            dropped |= {b"cookie"}
        kept, places = [], iter(range(len(self.changing)))
        for spelling, value in fields:
            name = spelling.lower()
            place = next(places) if name in CHANGING else None
            # Accept_Language would reach a CGI program as Accept-Language, unseen by Vary.
            if b"_" in name and (shared or name.replace(b"_", b"-") in dropped):
                continue
            if name not in dropped and self._vocabulary.roles[name] not in roles:
                kept.append((spelling, value, place))
        return kept

    def fields(self, shared: bool) -> Fields:
        """The steady fields for the origin, in a fetch that may be stored or in one that may not."""
        return [(name, value) for name, value, place in self.passing_on(shared) if place is None]

    def onward(self, without: frozenset[bytes] | None, values: Values) -> bytes:
        """All fields for the origin: as they came for None, else for a shared fetch and less those named."""
        steady, changing = _onward(self, without)
        return steady + serialise([(name, values[place]) for name, place in changing])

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


@lru_cache(512)
def _onward(profile: Profile, without: frozenset[bytes] | None) -> tuple[bytes, list[tuple[bytes, int]]]:
    """The steady fields serialised, and the places of the changing ones."""
    kept = [f for f in profile.passing_on(without is not None) if f[0].lower() not in (without or ())]
    return (
        serialise((name, value) for name, value, place in kept if place is None or value),
        [(name, place) for name, value, place in kept if place is not None and not value],
    )
