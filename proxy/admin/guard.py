"""Who may use the admin listener."""

import hmac
from base64 import b64decode
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from ...config.settings import Admin


def check_access(request: web.Request, admin: Admin) -> None:
    """Raises the refusal, if there is one."""
    host = request.headers.get("Host", "")
    origin = request.headers.get("Origin")
    from_elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    # A link to the dashboard may be followed from anywhere: the page that holds it reads nothing.
    follows_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    if (origin is not None and origin.partition("://")[2] != host) or (from_elsewhere and not follows_link):
        raise web.HTTPForbidden(text="403: another site's page may not use the admin listener\n")
    if admin.token:
        if not hmac.compare_digest(_offered(request), admin.token.get_secret_value().encode()):
            raise web.HTTPUnauthorized(
                text="401: send admin.token as a Bearer token, or as the password\n",
                headers={"WWW-Authenticate": 'Basic realm="forecache", charset="UTF-8"'},
            )
    elif not _is_loopback(host):
        # A web page can point a name of its own at 127.0.0.1, and then counts as our origin.
        raise web.HTTPForbidden(
            text="403: without admin.token, the Host must be localhost or a loopback address\n"
        )
    elif not request.headers.keys().isdisjoint(("X-Forwarded-For", "Forwarded", "X-Real-IP", "Via")):
        raise web.HTTPForbidden(
            text="403: set admin.token before putting a proxy in front of this listener\n"
        )


def _offered(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
    try:
        user, _, password = b64decode(credentials).partition(b":")
    except ValueError:
        return b""
    return password or user


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
