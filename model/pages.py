"""What names a page: a path and query, less tracking parameters."""

import re

_TRACKING = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|gbraid|wbraid|dclid|gad_source|gad_campaignid|srsltid|fbclid|msclkid"
    r"|yclid|ttclid|twclid|igshid|mc_cid|mc_eid|_ga|_gl)(?:[=&]|$)"
)


def page_of(target: str) -> str:
    """The target with its tracking parameters taken out and every other byte left alone."""
    path, mark, query = target.partition("?")
    if not mark or not _TRACKING.search(query):
        return target
    kept = [pair for pair in query.split("&") if not _TRACKING.match(pair)]
    return f"{path}?{'&'.join(kept)}" if kept else path
