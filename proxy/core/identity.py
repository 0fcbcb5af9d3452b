"""Which cookies and headers may name someone."""

import re
from collections.abc import Iterable

from .third_party_cookies import THIRD_PARTY_COOKIES

_IDENTITY_HEADERS = """
    remote-* x-remote-* *api-key* *apikey* x-auth* auth-* authentication *-authorization *-token token
    x-user* user-id x-email* x-session* *-session-id *jwt* x-wp-nonce x-client-id x-tenant* x-consumer-*
    cf-access-* x-goog-authenticated-* x-goog-iap-* x-amzn-oidc-* x-ms-client-principal* x-webauth-*
    x-forwarded-user x-forwarded-email x-forwarded-groups x-forwarded-preferred-username x-pomerium-*
    *client-cert* ssl-client-* x-ssl-client-* tailscale-user-* oidc-* shib-* eppn signature dpop
    """.split()


def _any_of(patterns: Iterable[str], letter: bytes) -> bytes:
    """A regular expression for names in which * is any letters and ? is one."""
    escaped = b"|".join(re.escape(pattern.encode()) for pattern in patterns)
    return b"(?:%b)" % escaped.replace(rb"\*", letter + b"*").replace(rb"\?", letter)


class Identity:
    def __init__(self, analytics_cookies: Iterable[str], identity_headers: Iterable[str]) -> None:
        names = _any_of([*THIRD_PARTY_COOKIES, *analytics_cookies], b"[^=;]")
        self.is_only_analytics = re.compile(rb"[; \t]*+(?:%b=[^;]*+[; \t]*+)*+" % names).fullmatch
        extra = [name.lower().replace("_", "-") for name in identity_headers]
        self.is_identity_header = re.compile(_any_of([*_IDENTITY_HEADERS, *extra], b".")).fullmatch

    def naming_cookies(self, header: bytes) -> list[bytes]:
        """A cookie with no name is all value, which may be a secret, so it is listed as b""."""
        pairs = [pair.partition(b"=") for pair in header.split(b";") if not self.is_only_analytics(pair)]
        return [name.strip() if equals else b"" for name, equals, _ in pairs]
