"""Which headers may name someone."""

import re
from collections.abc import Callable, Iterable

_IDENTITY_HEADERS = """
    remote-* x-remote-* *api-key* *apikey* x-auth* auth-* authentication *-authorization *-token token
    x-user* user-id x-email* x-session* *-session-id *jwt* x-wp-nonce x-client-id x-tenant* x-consumer-*
    cf-access-* x-goog-authenticated-* x-goog-iap-* x-amzn-oidc-* x-ms-client-principal* x-webauth-*
    x-forwarded-user x-forwarded-email x-forwarded-groups x-forwarded-preferred-username x-pomerium-*
    *client-cert* ssl-client-* x-ssl-client-* tailscale-user-* oidc-* shib-* eppn signature dpop
    """.split()


def any_of(patterns: Iterable[str], letter: bytes) -> bytes:
    """A regular expression for names in which * is any letters and ? is one."""
    escaped = b"|".join(re.escape(pattern.encode()) for pattern in patterns)
    return b"(?:%b)" % escaped.replace(rb"\*", letter + b"*").replace(rb"\?", letter)


def identity_matcher(more: Iterable[str]) -> Callable[[bytes], object]:
    """Takes a header's name in lower case, with hyphens."""
    extra = [name.lower().replace("_", "-") for name in more]
    return re.compile(any_of([*_IDENTITY_HEADERS, *extra], b".")).fullmatch
