"""Why a browser made a request, as its header fields tell."""

from ....model.logs.record import Purpose

_SAY_PREFETCH = (b"sec-purpose", b"purpose", b"x-sec-purpose", b"x-purpose", b"x-moz")
# Libraries that replace the page by script when a link is clicked: htmx, Turbolinks and pjax.
_SAY_CLICK = (b"hx-boosted", b"hx-history-restore-request", b"turbolinks-referrer", b"x-pjax")
_TURBO_ACCEPT = b"text/html, application/xhtml+xml"


def purpose_of(values: dict[bytes, bytes]) -> Purpose:
    if b"hx-preloaded" in values or any(b"prefetch" in values.get(name, b"") for name in _SAY_PREFETCH):
        return Purpose.PREFETCH
    destination = values.get(b"sec-fetch-dest")
    if destination == b"document" or (destination in (None, b"empty") and _is_scripted_click(values)):
        return Purpose.NAVIGATE
    is_call = b"hx-request" in values or b"turbo-frame" in values
    if destination or is_call or values.get(b"x-requested-with") == b"XMLHttpRequest":
        return Purpose.EMBED
    return Purpose.UNKNOWN


def _is_scripted_click(values: dict[bytes, bytes]) -> bool:
    if values.get(b"sec-fetch-mode") == b"navigate" or not values.keys().isdisjoint(_SAY_CLICK):
        return True  # a service worker passes a click on with no destination
    is_turbo = b"x-turbo-request-id" in values or values.get(b"accept", b"").endswith(_TURBO_ACCEPT)
    return is_turbo and b"turbo-frame" not in values


def may_be_click(purpose: Purpose, values: dict[bytes, bytes]) -> bool:
    """A site's own speculation rules send a click as a prefetch, and no request after it."""
    if purpose is not Purpose.PREFETCH:
        return purpose is not Purpose.EMBED
    is_foreign = values.get(b"sec-fetch-site") == b"cross-site" or b"anonymous-client-ip" in values.get(
        b"sec-purpose", b""
    )
    is_part = (
        values.get(b"sec-fetch-dest", b"empty") not in (b"document", b"empty") or b"turbo-frame" in values
    )
    return b"referer" in values and not is_foreign and not is_part
