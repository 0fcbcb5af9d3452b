"""Cache-Control (RFC 9111 §5.2) and CDN-Cache-Control (RFC 9213)."""

import re
from collections.abc import Mapping

import http_sf

from .fields import members
from .memo import Memo

Directives = Mapping[str, int | None]
"""Seconds for the directives that take them, otherwise None."""

FOREVER = 2**31
_TAKE_SECONDS = frozenset(
    ("max-age", "s-maxage", "stale-while-revalidate", "stale-if-error", "min-fresh", "max-stale")
)
_FORBIDDING = re.compile(rb"(?<![\w-])(?:private|no-store|no-cache)(?![\w-])")


def delta_seconds(value: bytes) -> int | None:
    if not value.isdigit():
        return None
    digits = value.lstrip(b"0") or b"0"
    return FOREVER if len(digits) > 10 else min(int(digits), FOREVER)


def _cache_control(value: bytes) -> Directives:
    directives: dict[str, int | None] = {}
    # "max-age=60; private" is a common slip, and its author meant private.
    directives.update((word.decode(), None) for word in _FORBIDDING.findall(value.lower()))
    for member in members(value.lower()):
        raw_name, has_argument, argument = member.partition(b"=")
        name = raw_name.strip().decode("latin-1")
        if name not in _TAKE_SECONDS:
            directives[name] = None
            continue
        if name == "max-stale" and not has_argument:
            seconds = FOREVER
        else:
            # A value that cannot be read makes the response stale (§4.2.1); of two, the shorter counts.
            seconds = delta_seconds(argument.strip(b'"')) or 0
        earlier = directives.get(name)
        directives[name] = seconds if earlier is None else min(seconds, earlier)
    return directives


def _targeted(value: bytes) -> Directives | None:
    """None where the field is to be ignored (RFC 9213 §2.2)."""
    try:
        parsed = http_sf.parse(value, tltype="dictionary")
    except (ValueError, http_sf.StructuredFieldError):
        return None
    assert isinstance(parsed, dict)
    directives: dict[str, int | None] = {}
    for name, member in parsed.items():
        argument = member[0] if isinstance(member, tuple) else member
        if name in _TAKE_SECONDS:
            if type(argument) is not int or argument < 0:
                return None
            directives[name] = min(argument, FOREVER)
        elif argument is not False:
            directives[name] = None
    return directives or None


CACHE_CONTROL = Memo(_cache_control)
CDN_CACHE_CONTROL = Memo(_targeted)
