"""Whether a response may be stored, and for how long (RFC 9111 §3 and §4.2, and docs/caching.md)."""

from http import HTTPStatus
from typing import NamedTuple

from ....config.settings import Cache
from ..http.directives import delta_seconds
from ..http.fields import parse_date
from ..http.reasons import Reason
from ..http.response import Response
from ..request.changing import CHANGING, CONDITIONS
from ..request.forwarding import ADDRESS_HEADERS
from .path_rules import PathRule

# These answer one request rather than describe the URL (RFC 6585, RFC 9110 §15).
ABOUT_THE_REQUEST = frozenset(
    (206, 304, 406, 407, 408, 411, 412, 413, 416, 417, 421, 425, 428, 429, 431, 511)
)

_HEURISTIC_STATUSES = frozenset((200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501))
_KNOWN_STATUSES = frozenset(HTTPStatus)
# Vary names for which no two requests can be compared. A shared fetch has no cookie or condition at all.
_UNMATCHABLE = frozenset((b"*", *ADDRESS_HEADERS, *CHANGING)) - {b"cookie", b"referer", *CONDITIONS}
_STREAMS = ("text/event-stream", "multipart/x-mixed-replace")
_LONGEST_GUESS, _LONGEST_ASSET_GUESS = 300, 3600
_SCRIPTS = ("text/css", "text/javascript", "application/javascript", "application/x-javascript")
_ASSET_FAMILIES = ("image/", "font/", "application/font-", "application/x-font-", "application/vnd.ms-font")


class Freshness(NamedTuple):
    """How a stored response may be used. Times are seconds."""

    born: float  # the moment at which its age was zero
    lifetime: float = 0
    guessed: bool = False
    while_revalidating: float = 0
    if_error: float = 0  # after any server error, because the origin said so
    if_down: float = 0  # when the origin is unreachable or a gateway says so
    for_authorized: bool = False

    @property
    def is_shareable(self) -> bool:
        """A response that must always be validated is no answer for anyone who did not ask the origin."""
        return self.lifetime > 0 or self.while_revalidating > 0


def is_asset(media_type: str) -> bool:
    """A stylesheet, script, font or image."""
    return media_type in _SCRIPTS or media_type.startswith(_ASSET_FAMILIES)


def is_for_anyone(response: Response) -> bool:
    """Whether a stored copy may go to a request that names someone."""
    return response.status == 200 and is_asset(response.media_type) and b"cookie" not in response.vary


def judge(
    response: Response, authorized: bool, rule: PathRule, cache: Cache, asked: float, now: float
) -> Freshness | Reason:
    """How the answer to a GET sent at `asked` may be shared, or why it may not."""
    if reason := _forbidden(response):
        return reason
    if is_too_large(response.length or 0, cache):
        return Reason.TOO_LARGE
    directives, arrived = response.directives, response.calendar_time(now)
    date = parse_date(response.values[b"date"]) or int(arrived)
    lifetime = _stated_lifetime(response, date)
    guessed = lifetime is None
    for_authorized = not guessed and not directives.keys().isdisjoint(
        ("public", "s-maxage", "must-revalidate")
    )
    if authorized and not for_authorized:
        return Reason.AUTHORIZATION
    if lifetime is None:
        lifetime = _guessed_lifetime(response, date, rule, cache)
        if not lifetime:
            return Reason.NO_LIFETIME
    if rule.ttl is not None:
        lifetime = min(lifetime, rule.ttl)

    while_revalidating = if_error = if_down = 0.0
    if directives.keys().isdisjoint(("no-cache", "must-revalidate", "proxy-revalidate")):
        while_revalidating = directives.get("stale-while-revalidate") or 0
        if_error = if_down = directives.get("stale-if-error") or 0
        # s-maxage forbids stale answers too (§5.2.2.10), short of the two directives that ask for them.
        if lifetime and directives.keys().isdisjoint(("stale-if-error", "s-maxage")):
            if_down = cache.stale_cover
            if_error = if_down if cache.cover_500 else 0
    has_validator = b"etag" in response.values or b"last-modified" in response.values
    if not (lifetime or has_validator or while_revalidating or if_error):
        return Reason.EXPIRED

    age = delta_seconds(response.values.get(b"age", b"").partition(b",")[0].strip()) or 0
    if not guessed:
        # §4.2.3. Date is rounded down, so its last second proves no age.
        age = max(age + now - asked, arrived - date - 1)
    return Freshness(now - age, lifetime, guessed, while_revalidating, if_error, if_down, for_authorized)


def largest_body(cache: Cache) -> int:
    return min(cache.max_object, cache.max_size // 2)


def is_too_large(length: int, cache: Cache) -> bool:
    return length > largest_body(cache)


def _forbidden(response: Response) -> Reason | None:
    values, directives = response.values, response.directives
    if b"set-cookie" in values:
        return Reason.SETS_COOKIE
    if "private" in directives:
        return Reason.PRIVATE
    if response.status in ABOUT_THE_REQUEST:
        return Reason.STATUS
    if "must-understand" in directives:
        if response.status not in _KNOWN_STATUSES:
            return Reason.STATUS
    elif "no-store" in directives:
        return Reason.NO_STORE
    # An application written for Varnish or nginx may mark its private pages in their words alone.
    if b"no-store" in values.get(b"surrogate-control", b"") or values.get(b"x-accel-expires") == b"0":
        return Reason.NO_STORE
    if b"vary" in values and not _UNMATCHABLE.isdisjoint(response.vary):
        return Reason.VARY
    return Reason.STREAM if response.media_type in _STREAMS else None


def _stated_lifetime(response: Response, date: int) -> float | None:
    directives = response.directives
    if "no-cache" in directives and response.status in _HEURISTIC_STATUSES:
        return 0
    stated = directives.get("s-maxage", directives.get("max-age"))
    if stated is None and b"expires" in response.values and not response.targeted:
        stated = max(0, (parse_date(response.values[b"expires"]) or 0) - date)
    return 0 if stated and "no-cache" in directives else stated


def _guessed_lifetime(response: Response, date: int, rule: PathRule, cache: Cache) -> float:
    values, directives = response.values, response.directives
    silent = b"cache-control" not in values and b"cdn-cache-control" not in values
    if "no-cache" in directives or (silent and b"no-cache" in values.get(b"pragma", b"").lower()):
        return 0
    if silent and response.status == 200 and rule.ttl is not None:
        return rule.ttl
    if silent and response.is_page and cache.page_ttl:
        return cache.page_ttl
    modified = parse_date(values.get(b"last-modified", b""))
    if modified is None or not (response.status in _HEURISTIC_STATUSES or "public" in directives):
        return 0
    longest = _LONGEST_ASSET_GUESS if is_asset(response.media_type) else _LONGEST_GUESS
    return max(0, min((date - modified) // 10, longest))
