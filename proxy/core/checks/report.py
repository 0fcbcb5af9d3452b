"""What the comparisons have shown, for /stats."""

from collections.abc import Iterable
from typing import Any

from ..evidence.evidence import ADDRESS, COOKIE, Evidence
from ..http.log_line import escape
from ..request.cookies import CookiePolicy, Verdict
from ..request.traits import subject_of

_MOST_NAMES = 50


def guess_figures(evidence: Evidence, cookies: CookiePolicy) -> list[dict[str, Any]]:
    figures = []
    for (host, for_files), site in sorted(evidence.sites.items()):
        harmless = [trait.removeprefix(COOKIE) for trait in site.settled if trait.startswith(COOKIE)]
        figures.append(
            {
                "host": host,
                "of": "files" if for_files else "pages",
                "varies_by": _names([*map(subject_of, site.apart), *[ADDRESS] * bool(site.closed)]),
                "kept_apart": _names(site.apart),
                "settled": _names(trait for trait in site.settled if not trait.startswith(COOKIE)),
                "pages_by_address": len(site.closed),
                "harmless_cookies": _names(
                    name for name in harmless if cookies.verdicts[name] is Verdict.UNLISTED
                ),
            }
        )
    return figures


def _names(traits: Iterable[bytes]) -> list[str]:
    return [escape(trait) for trait in sorted(set(traits))[:_MOST_NAMES]]
