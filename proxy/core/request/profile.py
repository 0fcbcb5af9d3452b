"""Everything that follows from a request's steady header fields, worked out once for each distinct set."""

import re
from collections.abc import Collection
from copy import copy
from hashlib import blake2b
from typing import NamedTuple

from ....model.logs.record import Purpose
from ..http.codings import CHOICE, CHOICES, GZIP
from ..http.directives import CACHE_CONTROL, Directives
from ..http.fields import by_name, deserialise, serialise
from ..http.memo import Memo
from ..http.negotiation import normalised
from ..http.reasons import Reason
from .agent import AGENTS
from .changing import CHANGING, CONDITIONS, Values, picker
from .forwarding import ADDRESS_HEADERS
from .framing import BadRequest, Framing, framing_of
from .header_policy import HeaderPolicy, Role
from .identity import is_signed_by_bot
from .onward import Onward
from .place import Place, told_place
from .purpose import may_be_click, purpose_of
from .traits import kind_in, without_traits

HINT_TAG = "forecache"

_HOST = re.compile(rb"(?:[a-z0-9_.-]{1,253}|\[[0-9a-f:]{2,39}(?:\.\d{1,3}){0,3}\])(?::\d{1,5})?")
_REQUEST_DIRECTIVES = ("no-cache", "no-store", "max-age", "min-fresh", "max-stale", "only-if-cached")
_NO_DIRECTIVES: Directives = {}


# One copy of each for the many profiles, and stored keys, that hold it.
_ACCEPTS, _TEXTS = Memo(bytes), Memo(bytes.decode)
_NAMES = Memo(lambda names: tuple(_ACCEPTS[name] for name in names.split()))


class Key(NamedTuple):
    """What a response is stored under."""

    scheme: str
    host: str
    page: str

    @property
    def site(self) -> str:
        return f"{self.scheme}://{self.host}"


class Profile:
    __slots__ = (
        "__weakref__", "_addresses", "_kinds", "_selected", "_signed_in", "_vary", "accept", "agent", "chain",
        "changing", "choice", "client", "conditions", "cookie", "directives", "framing", "hinted", "host",
        "onward", "opens", "partition", "passes", "personal", "purpose", "purpose_text", "referrer",
        "relayed", "scheme", "signed_by_bot", "site", "sweeps", "text", "usual", "views",
    )  # fmt: skip

    def __init__(self, block: bytes, scheme: str, trusted: bool, headers: HeaderPolicy) -> None:
        self.onward = Onward(block, trusted, headers)
        self._vary: tuple[bytes, ...] | None = None
        self._selected: tuple[bytes | None, ...] = ()
        self._signed_in: Profile | None = None
        self._kinds: list[bytes | None] = [None, None]

        fields = deserialise(block)
        values = by_name(fields)
        special = {name: role for name in values if (role := headers.roles[name])}
        self.changing = _NAMES[b" ".join([low for name, _ in fields if (low := name.lower()) in CHANGING])]
        self.referrer, self.cookie = picker(self.changing, b"referer"), picker(self.changing, b"cookie")
        self.agent = AGENTS[values.get(b"user-agent", b"")]
        self.sweeps = self.agent.sweeps
        self.framing = framing_of(values)
        self.usual = not self.framing.closes and not self.framing.body_length
        if not _HOST.fullmatch(host := values.get(b"host", b"").lower()):
            raise BadRequest(400, "the request needs one valid Host")
        place = told_place(values, self.changing, scheme, headers) if trusted else Place(scheme)
        self.scheme, self.client, self.chain, self._addresses, partition = place
        self.host, self.site = _TEXTS[host], _TEXTS[b"%b://%b" % (self.scheme.encode(), host)]
        self.partition = b"phone" * (self.agent.phone and headers.cache.separate_phones) + partition
        self.relayed = b"via" in values or Role.ADDRESS in special.values()
        self.passes = _why_pass(values, self.framing) if headers.cache.enabled else Reason.DISABLED
        self._read_wishes(values)
        self.personal: Reason | None = None
        self.signed_by_bot = is_signed_by_bot(values)
        if any(map(headers.names_someone, special)) or (b"signature" in values and not self.signed_by_bot):
            self.personal = Reason.IDENTITY
        elif b"authorization" in values:
            self.personal = Reason.AUTHORIZATION
        self.text = f'"{self.agent.text}" host={self.host} scheme={self.scheme}'

    @property
    def signed_in(self) -> "Profile":
        """The same, for a request whose cookies may name someone."""
        if self._signed_in is None:
            self._signed_in = copy(self)
            self._signed_in.personal = Reason.COOKIE
        return self._signed_in

    def kind(self, for_files: bool) -> bytes:
        if (kind := self._kinds[for_files]) is None:
            headers = self.onward.headers
            fields = [field for field in self.onward.steady(True) if not headers.roles[field[0].lower()]]
            kind = self._kinds[for_files] = _ACCEPTS[kind_in(fields, self.agent, for_files)]
        return kind

    def without(self, traits: Collection[bytes], for_files: bool) -> "Profile":
        block = serialise(without_traits(deserialise(self.onward.block), traits, for_files))
        return Profile(block, self.scheme, self.onward.trusted, self.onward.headers)

    def key(self, page: str) -> Key:
        return Key(self.scheme, self.host, page)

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
        if not self._addresses:
            return ""
        changing = zip(self.changing, values, strict=False)
        told = [value for name, value in changing if name in ADDRESS_HEADERS and name != b"x-forwarded-for"]
        return " " + blake2b(b"\n".join((*self._addresses, *told)), digest_size=16).hexdigest()

    def naming_cookies(self, values: Values) -> list[bytes]:
        return self.onward.headers.cookies.naming(self.cookie(values)) if self.cookie else []

    def select(self, vary: tuple[bytes, ...]) -> tuple[bytes | None, ...]:
        """The values that the origin would see for these fields in a shared fetch."""
        if vary != self._vary:
            values = {
                name: normalised(name, v)
                for name, v in by_name(self.onward.steady(True)).items()
                if name in vary
            }
            self._selected = tuple(
                self.offer if name == b"accept-encoding" else values.get(name) for name in vary
            )
            self._vary = vary
        return self._selected


def _why_pass(values: dict[bytes, bytes], framing: Framing) -> Reason | None:
    if framing.upgrade or framing.body_length:
        return Reason.UPGRADE if framing.upgrade else Reason.BODY
    if b"if-match" in values or b"if-unmodified-since" in values:
        return Reason.PRECONDITION
    return Reason.CONNECTION if framing.hides_fields else None
