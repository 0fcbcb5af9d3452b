"""Conditional and Range requests against a stored response (RFC 9110 §13 and §14, RFC 9111 §4.3.2)."""

import re

from .fields import members, parse_date

_RANGE = re.compile(rb"(?i)bytes=\s*(\d{0,18})-(\d{0,18})")


def is_unchanged(conditions: dict[bytes, bytes], etag: bytes | None, modified: bytes) -> bool:
    if b"if-none-match" in conditions:
        if conditions[b"if-none-match"] == etag:
            return True
        tags = [tag.removeprefix(b"W/") for tag in members(conditions[b"if-none-match"])]
        return b"*" in tags or (etag is not None and etag.removeprefix(b"W/") in tags)
    since, changed = parse_date(conditions.get(b"if-modified-since", b"")), parse_date(modified)
    return since is not None and changed is not None and changed <= since


def tags_to_ask_with(etag: bytes | None, coding: bytes) -> bytes | None:
    """The If-None-Match that revalidates a body in this coding.

    Apache adds the coding to the tag that it sends, and then knows the tag only without it."""
    suffix = b'-%b"' % coding
    if etag and coding and etag.endswith(suffix):
        return b'%b, %b"' % (etag, etag.removesuffix(suffix))
    return etag


def wanted_range(
    conditions: dict[bytes, bytes], length: int, etag: bytes | None, modified: bytes | None
) -> range | None:
    """The bytes asked for: empty if there are none such, None if the whole body is the answer.

    Several ranges at once get the whole body, as RFC 9110 §14.2 allows.
    """
    found = _RANGE.fullmatch(conditions.get(b"range", b""))
    if not found or not (found[1] or found[2]) or not length:
        return None
    validator = conditions.get(b"if-range")
    if validator is not None and (validator.startswith(b"W/") or validator not in (etag, modified)):
        return None
    if not found[1]:
        return range(max(0, length - int(found[2])), length)
    if found[2] and int(found[2]) < int(found[1]):
        return None
    return range(int(found[1]), min(int(found[2]) + 1, length) if found[2] else length)
