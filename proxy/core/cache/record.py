"""A stored response as data, and which requests it answers."""

from typing import NamedTuple

from ....config.settings import Settings
from ..http.codings import GZIP, PLAIN, SMALLEST, compresses_well
from ..http.directives import CACHE_CONTROL
from ..http.response import Response
from ..request.profile import Key
from ..request.request import Request
from .freshness import Freshness

ACCEPT_ENCODING = b"accept-encoding"

_DIGESTS = (b"content-md5", b"digest", b"content-digest", b"repr-digest", b"signature", b"content-range")


class VariantKey(NamedTuple):
    """Which requests a response answers, beyond its key."""

    partition: bytes
    variants: tuple[bytes, ...]  # of the varying cookies
    vary: tuple[bytes, ...]
    selector: tuple[bytes | None, ...]
    accept: bytes | None  # under a guessed lifetime, the Accept that fetched it
    address: str | None  # under a guessed lifetime, the only client to get it; None once an outsider has
    kind: bytes | None = None  # under a guessed lifetime, that of the request that fetched it


class Record(NamedTuple):
    """What a tier holds. An `Entry` adds what is ready for the wire."""

    key: Key
    response: Response
    content: bytes
    freshness: Freshness
    variant_key: VariantKey
    origin_time: float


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


def variant_key_of(
    request: Request,
    response: Response,
    freshness: Freshness,
    recodable: bool,
    outsider: bool,
    variants: tuple[bytes, ...],
) -> VariantKey:
    vary = set(response.vary)
    if recodable:
        vary.discard(ACCEPT_ENCODING)
    elif response.coding:
        vary.add(ACCEPT_ENCODING)
    names = tuple(sorted(vary))
    return VariantKey(
        request.profile.partition,
        variants,
        names,
        request.select(names) if names else (),
        request.profile.accept if freshness.guessed else None,
        request.address_key if freshness.guessed and not outsider else None,
        request.kind if freshness.guessed else None,
    )
