"""Turns a Location that names the origin's own port into one that the visitor can reach."""

import re
from urllib.parse import unquote_to_bytes, urlsplit

from ..http.response import Response
from .fetch import Fetch, Kind

_URL = re.compile(rb"(?is)(https?)://([^/?#@:\[]+|\[[^\]]+\])(?::(\d{1,5}))?([/?#].*)?")
_PORTS = {"http": 80, "https": 443}
_FOLLOWED, _REPEATED = (301, 302, 303), (307, 308)


def public_location(fetch: Fetch, response: Response) -> bytes | None:
    """The Location to give in place of the origin's, or None if that one stands."""
    if not (found := _URL.fullmatch(response.values.get(b"location", b""))):
        return None
    profile, origin = fetch.request.profile, urlsplit(fetch.origin)
    scheme, name, rest = found[1].lower().decode(), found[2].lower().decode("latin-1"), found[4] or b""
    own_scheme = "https" if origin.scheme == "https" else "http"
    if (scheme, int(found[3] or _PORTS[scheme])) != (own_scheme, origin.port or _PORTS[own_scheme]):
        return None
    if name != re.sub(r":\d+$", "", profile.host) and name.strip("[]") != origin.hostname:
        return None
    if scheme == "https" and not found[3] and profile.scheme == "http":
        return None  # a site that sends its visitors to HTTPS
    return None if _would_loop(fetch, response.status, rest) else profile.site.encode() + rest


def _would_loop(fetch: Fetch, status: int, rest: bytes) -> bool:
    """A site that insists on its own port redirects to the very target that it was asked for."""
    line = fetch.request.line
    if status not in _REPEATED and not (status in _FOLLOWED and line.reads):
        return False
    asked, told = line.target if fetch.kind is Kind.PASS else line.page, rest.partition(b"#")[0]
    return unquote_to_bytes(asked) == unquote_to_bytes(told if told.startswith(b"/") else b"/" + told)
