"""Whether the origin takes a visitor's address from X-Forwarded-For, as its own status page shows."""

from enum import StrEnum

from ...proxy.core.request.outsider import OUTSIDER
from .findings import Finding, Level
from .site import Sample, Site, Unanswered
from .visitors import Visitor

# In plain text, so that a site's catch-all page is not taken for one.
_STATUS_PAGES = {b"apache": "/server-status?auto", b"nginx": "/nginx_status"}

IGNORED = Finding(
    "forwarded-for",
    Level.UNSAFE,
    "the origin gave its status page to an outsider's X-Forwarded-For",
    "Have the origin read X-Forwarded-For (mod_remoteip, or set_real_ip_from). It gave its status page to"
    " an outsider, so whatever it allows only to this machine is likely open to all through forecache.",
)


class ForwardedFor(StrEnum):
    READ = "read"
    IGNORED = "ignored"
    UNKNOWN = "unknown"


def forwarded_for(site: Site, first: Sample | None) -> ForwardedFor:
    """Only a server on this machine is asked, since another would refuse us whatever the header says."""
    server = first.response.values.get(b"server", b"") if first else b""
    page = _STATUS_PAGES.get(server.partition(b"/")[0].lower())
    if page is None or not site.is_local:
        return ForwardedFor.UNKNOWN

    def shows_status(client: str) -> bool:
        sample = site.fetch(page, Visitor(client=client))
        return sample.status == 200 and sample.response.media_type == "text/plain"

    try:
        if not shows_status("127.0.0.1"):
            return ForwardedFor.UNKNOWN
        return ForwardedFor.IGNORED if shows_status(OUTSIDER) else ForwardedFor.READ
    except Unanswered:
        return ForwardedFor.UNKNOWN
