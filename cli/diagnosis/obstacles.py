"""All that keeps a page out of the store. Each cure is tried on the recorded answer, which shows the next."""

import re
from collections.abc import Container
from typing import NamedTuple

from ...proxy.core.logline import escape
from ...proxy.core.policy import largest_body
from ...proxy.core.reasons import Reason
from .findings import Finding, Level
from .site import Sample
from .trial import Trial

_LIFETIME = 300
_SHARED = f"max-age=0, s-maxage={_LIFETIME}"
_LIFETIME_FIELDS = b"cache-control cdn-cache-control surrogate-control x-accel-expires expires pragma".split()
_MAY_BE_MEANT = (
    Reason.SETS_COOKIE,
    Reason.PRIVATE,
    Reason.NO_STORE,
    Reason.NO_LIFETIME,
    Reason.EXPIRED,
    Reason.VARY,
)
_MEDIAWIKI = re.compile(rb'<meta name="generator" content="MediaWiki')
_COOKIE_SOURCES = {
    "PHPSESSID": "PHPSESSID comes from session_start(), often in a plug-in.",
    "csrftoken": "Django sets csrftoken with {% csrf_token %}; give the form a page of its own.",
}


class Cure(NamedTuple):
    """A finding, and how things would stand after its change."""

    finding: Finding
    trial: Trial
    sample: Sample


def obstacles(trial: Trial, sample: Sample, usual: Container[str] | None = None) -> list[Cure]:
    """`usual` is the kinds of obstacle on the site's first page, or None for that page itself."""
    cures: list[Cure] = []
    met: set[Reason] = set()
    while isinstance(reason := trial.verdict(sample), Reason) and reason not in met:
        met.add(reason)
        cure = _CURES.get(reason, _incurable)(reason, trial, sample)
        if usual is not None and reason.token not in usual and reason in _MAY_BE_MEANT:
            # A page that stands out so is likely personal, and is best left as it is.
            cure = Cure(cure.finding._replace(change=None, setting=None), trial, sample)
        cures.append(cure)
        _, trial, sample = cure
    return cures


def _blocks(reason: Reason, change: str | None, setting: str | None = None, detail: str = "") -> Finding:
    problem = f"{reason.value} ({detail})" if detail else reason.value
    return Finding(reason.token, Level.BLOCKS, problem, change, setting)


def _incurable(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    return Cure(_blocks(reason, None), trial, sample)


def _cookie(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    # A value may be a live session, and so may a cookie with no name, so only names are shown.
    cookies = [value.partition(b";")[0] for name, value in sample.fields if name.lower() == b"set-cookie"]
    names = sorted({escape(cookie.partition(b"=")[0], 80) for cookie in cookies if b"=" in cookie})[:10]
    change = (
        "Have the site set a cookie only when a visitor logs in or acts. One set for everyone keeps this"
        " answer out of the store, and takes its holder past the store on later pages."
    )
    sources = [_COOKIE_SOURCES[name] for name in names if name in _COOKIE_SOURCES]
    finding = _blocks(reason, " ".join([change, *sources]), detail=", ".join(names))
    return Cure(finding, trial, sample.without(b"set-cookie"))


def _no_lifetime(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    guessing = trial.with_cache(page_ttl=_LIFETIME)
    if guessing.verdict(sample) is reason:
        return _forbidden(reason, trial, sample)
    change = f"Give pages a lifetime: --page-ttl {_LIFETIME}. Visitors with a cookie still go to the origin."
    return Cure(_blocks(reason, change, f"cache.page_ttl = {_LIFETIME}"), guessing, sample)


def _forbidden(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    """No setting overrides what a site says of its own page."""
    change = f"If any stranger may see the page, have the site send them Cache-Control: {_SHARED}"
    if reason is Reason.PRIVATE and _MEDIAWIKI.search(sample.html):
        change = "Set $wgUseCdn = true in LocalSettings.php, and list forecache in $wgCdnServers."
    said = [(name, value) for name, value in sample.fields if name.lower() in _LIFETIME_FIELDS]
    detail = "; ".join(escape(b"%b: %b" % field, 100) for field in said[:4])
    cured = sample.without(*_LIFETIME_FIELDS).with_field(b"Cache-Control", _SHARED.encode())
    return Cure(_blocks(reason, change, detail=detail), trial, cured)


def _vary(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    change = "If the page is the same at every address, have Vary name only the fields that change it."
    detail = escape(sample.response.values[b"vary"], 100)
    return Cure(_blocks(reason, change, detail=detail), trial, sample.without(b"vary"))


def _unframed(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    change = "Use a server that sends Content-Length or chunks. Development servers, such as php -S, may not."
    return Cure(_blocks(reason, change), trial, sample.with_field(b"Transfer-Encoding", b"chunked"))


def _too_large(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    largest = largest_body(trial.settings.cache)
    change = (
        f"Raise cache.max_object, and cache.max_size to at least twice that. The limit is {largest:,} bytes."
    )
    return Cure(_blocks(reason, change), trial, sample)


_CURES = {
    Reason.SETS_COOKIE: _cookie,
    Reason.NO_LIFETIME: _no_lifetime,
    Reason.PRIVATE: _forbidden,
    Reason.NO_STORE: _forbidden,
    Reason.EXPIRED: _forbidden,
    Reason.VARY: _vary,
    Reason.UNFRAMED: _unframed,
    Reason.TOO_LARGE: _too_large,
}
