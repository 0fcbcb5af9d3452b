"""Tokens in a page that stop working, or stop protecting, when the page is stored."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser

from ...model.links import LONGEST_HTML
from ...proxy.core.cache.entry import Entry
from .findings import Finding, Level, listed, page_rule
from .site import Sample

# WordPress accepts a nonce for 12 to 24 hours. Half of the least leaves time to read the page.
_LONGEST_SAFE = 6 * 3600
# Only a page's first visitor after a long quiet gets so old a copy, and still has two hours.
_LONGEST_KEEP = 10 * 3600

_NAME = r"(?:nonce|csrf|xsrf|authenticity_token|verificationtoken|form_key|\b_token)"
_VALUE = r"[\w+/-]{8,200}"
_FIELD_NAME = re.compile(rf"(?i)[\w-]{{0,40}}?{_NAME}[\w-]{{0,40}}")
# As in a script's settings, an attribute or a link's query.
_ASSIGNED = re.compile(rf"""(?i)({_NAME}[\w-]{{0,40}})\\?["']?(?:\s?[:=]\s?\\?["']|=)({_VALUE})""")
_NOT_A_WORD = re.compile(r"\d|^[a-f]+$")


def nonces_in(html: bytes) -> dict[str, str]:
    """The first value under each name."""
    text = html[:LONGEST_HTML].decode(errors="replace")
    pairs = _ASSIGNED.findall(text)
    for node in LexborHTMLParser(text).css("input[name][value], meta[name][content]"):
        name, value = node.attributes["name"], node.attributes.get("value") or node.attributes.get("content")
        if _FIELD_NAME.fullmatch(name or "") and re.match(_VALUE, value or ""):
            pairs.append((name, value))
    return {name: value for name, value in reversed(pairs) if _NOT_A_WORD.search(value)}


def nonce_findings(first: Sample, second: Sample, entry: Entry, kept_for: float) -> Iterator[Finding]:
    """`first` and `second` answer the same request, and `entry` is how they would be stored."""
    nonces, again = nonces_in(first.html), nonces_in(second.html)
    single_use = [name for name, value in nonces.items() if again.get(name, value) != value]
    if single_use:
        yield Finding(
            "nonce",
            Level.UNSAFE,
            f"the page holds a new nonce for each request ({listed(single_use)}), which all would share",
            "Keep pages with such a nonce out of the store with a bypass rule, or fetch it by script.",
            page_rule(first.page, "bypass = true"),
        )
    elif nonces:
        freshness = entry.freshness
        oldest = freshness.lifetime + max(freshness.while_revalidating, freshness.if_down)
        problem = (
            f"the page holds a nonce that may expire ({listed(nonces)}), and a copy may be served"
            f" for {max(oldest, kept_for) / 3600:.1f} h; WordPress's last at least 12 h"
        )
        if kept_for > _LONGEST_KEEP:
            change = f"Keep pages for less time than their nonces last: --keep {_LONGEST_KEEP}."
            yield Finding("nonce", Level.UNSAFE, problem, change, f"cache.keep = {_LONGEST_KEEP}")
        if oldest <= _LONGEST_SAFE:
            if kept_for <= _LONGEST_KEEP:
                yield Finding("nonce", Level.NOTE, problem)
        elif oldest - freshness.lifetime < _LONGEST_SAFE - 3600:
            change = "Keep the lifetime of such pages well below the nonce's, with a ttl rule."
            yield Finding("nonce", Level.UNSAFE, problem, change, page_rule(first.page, "ttl = 3600"))
        else:
            change = (
                "Keep the lifetime, cache.stale_cover and the site's stale-* directives below the nonce's."
            )
            yield Finding("nonce", Level.UNSAFE, problem, change)
