"""Which headers may name someone."""

import re
from collections.abc import Callable, Iterable

import http_sf

SIGNATURE_HEADERS = frozenset((b"signature", b"signature-input", b"signature-agent"))

_IDENTITY_HEADERS = """
    remote-* x-remote-* *api-key* *apikey* x-auth* auth-* authentication *-authorization *-token token
    x-user* user-id x-email* x-session* *-session-id *jwt* x-wp-nonce x-client-id x-tenant* x-consumer-*
    cf-access-* x-goog-authenticated-* x-goog-iap-* x-amzn-oidc-* x-ms-client-principal* x-webauth-*
    x-forwarded-user x-forwarded-email x-forwarded-groups x-forwarded-preferred-username x-pomerium-*
    *client-cert* ssl-client-* x-ssl-client-* tailscale-user-* oidc-* shib-* eppn dpop
    """.split()
_LONGEST_SIGNATURES = 4096
# A front proxy's note of the connection, which one of those patterns would fit.
_NOT_IDENTITY = rb"(?!(?:x-)?remote-port$)"


def any_of(patterns: Iterable[str], letter: bytes) -> bytes:
    """A regular expression for names in which * is any letters and ? is one."""
    escaped = b"|".join(re.escape(pattern.encode()) for pattern in patterns)
    return b"(?:%b)" % escaped.replace(rb"\*", letter + b"*").replace(rb"\?", letter)


def identity_matcher(more: Iterable[str]) -> Callable[[bytes], object]:
    """Takes a header's name in lower case, with hyphens."""
    extra = [name.lower().replace("_", "-") for name in more]
    return re.compile(
        b"|".join((_NOT_IDENTITY + any_of(_IDENTITY_HEADERS, b"."), any_of(extra, b".")))
    ).fullmatch


def is_signed_by_bot(values: dict[bytes, bytes]) -> bool:
    """Whether there are signatures (RFC 9421), and each has the tag of Web Bot Auth, which names a crawler
    and no user (draft-ietf-webbotauth-httpsig-protocol). Any other signature may be a login."""
    if b"signature" not in values:
        return False
    signatures, inputs = _tags(values[b"signature"]), _tags(values.get(b"signature-input", b""))
    return signatures.keys() == inputs.keys() and set(inputs.values()) == {"web-bot-auth"}


def _tags(dictionary: bytes) -> dict[str, str]:
    """Each member's tag, by its label. Empty if the field is malformed, or too long to read quickly."""
    if len(dictionary) > _LONGEST_SIGNATURES:
        return {}
    try:
        members = http_sf.parse(dictionary, tltype="dictionary")
    except (ValueError, http_sf.StructuredFieldError):
        return {}
    assert isinstance(members, dict)
    return {
        label: str(member[1].get("tag")) if isinstance(member, tuple) else ""
        for label, member in members.items()
    }
