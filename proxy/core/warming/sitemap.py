"""Reads a site's sitemaps, so that spare budget can fetch a page before its first visitor."""

import html
import re
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from itertools import islice
from string import punctuation
from typing import Any
from urllib.parse import quote, urlsplit

from ..cache.actions import may_act
from ..cache.purge import target_of
from ..checks.keeping import Charge
from ..checks.runner import Check, Probe
from ..http.codings import GZIP, decode
from ..request.request import Request
from .targets import request_for

MOST_PAGES = 5000
_MOST_FILES = 24
_LONGEST_FILE, _LONGEST_ROBOTS, _LONGEST_PATH = 2 << 20, 64 << 10, 256
_LOCATION = re.compile(rb"<loc>\s*+(?:<!\[CDATA\[)?([^<\]]{1,2048})")


def read_sitemaps(outsider: Request, pages: deque[str]) -> Check:
    """Adds to `pages` those on the outsider's host that have no query and that robots.txt allows."""
    from protego import Protego

    host, site = outsider.profile.host, outsider.profile.site
    rules = yield from _read(outsider, "/robots.txt", _LONGEST_ROBOTS)
    if rules is None:
        return
    robots = Protego.parse(rules.decode(errors="replace"))
    files = [path for url in robots.sitemaps if (path := _path_on(host, url))] or ["/sitemap.xml"]
    for path in islice(files, _MOST_FILES):
        text = (yield from _read(outsider, path, _LONGEST_FILE)) or b""
        urls = (
            html.unescape(found[1].decode(errors="replace").strip()) for found in _LOCATION.finditer(text)
        )
        paths = [path for url in islice(urls, MOST_PAGES - len(pages)) if (path := _path_on(host, url))]
        if b"<sitemapindex" in text[:2048]:
            files += [path for path in paths[:_MOST_FILES] if path not in files]
        else:
            pages += (
                path for path in paths if "?" not in path and robots.can_fetch(site + path, "forecache")
            )


def _read(outsider: Request, path: str, longest: int) -> Generator[object, Any, bytes | None]:
    """Nothing if the origin has no such file, and None if that is not known."""
    if may_act(path) or not (request := request_for(outsider.profile, path, outsider.time)):
        return None
    yield Charge()
    sample = yield Probe(request, is_document=True)
    if sample is None:
        return None
    if sample.head[0] != 200:
        return b"" if sample.head[0] in (404, 410) else None
    return decode(sample.content, GZIP if sample.content.startswith(b"\x1f\x8b") else sample.coding, longest)


def _path_on(host: str, url: str) -> str | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        path = target_of(parts)
        if parts.netloc.lower() == host and len(path) <= _LONGEST_PATH:
            return quote(path, safe=punctuation)
    return None
