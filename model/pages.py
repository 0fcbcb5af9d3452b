"""What names a page: a path and query, less tracking parameters."""

import re
from collections.abc import Callable, Iterable

PageOf = Callable[[str], str]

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


def page_namer(more: Iterable[str]) -> PageOf:
    """`page_of` for a site whose owner lists `more` patterns in cache.tracking_parameters."""
    patterns = [re.escape(pattern).replace(r"\*", "[^=&]*").replace(r"\?", "[^=&]") for pattern in more]
    if not patterns:
        return page_of
    is_tracking = re.compile(f"(?:{'|'.join(patterns)})(?:=|$)").match

    def without_more(target: str) -> str:
        path, mark, query = page_of(target).partition("?")
        kept = [pair for pair in query.split("&") if not is_tracking(pair)]
        return f"{path}{mark}{'&'.join(kept)}" if kept else path

    return without_more
