"""All that keeps a page out of the store. Each cure is tried on the recorded answer, which shows the next."""

from collections.abc import Container
from typing import NamedTuple

from ...proxy.core.cache.freshness import largest_body
from ...proxy.core.http.log_line import escape
from ...proxy.core.http.reasons import Reason
from .applications import application_in, preset_advice
from .cookies import blocking_cookies, cookie_advice
from .findings import Finding, Level, listed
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
        cure = _preset(reason, trial, sample) or _CURES.get(reason, _incurable)(reason, trial, sample)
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


def _preset(reason: Reason, trial: Trial, sample: Sample) -> Cure | None:
    """The application's preset, if none is in use and it would clear this obstacle."""
    app = None if trial.settings.app else application_in(sample)
    if app is None or (preset := trial.with_app(app)).verdict(sample) is reason:
        return None
    advice = preset_advice(app)
    detail = listed(sample.cookies_set) if reason is Reason.SETS_COOKIE else ""
    return Cure(_blocks(reason, advice.change, advice.setting, detail), preset, sample)


def _cookie(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    names = blocking_cookies(trial, sample)
    finding = _blocks(reason, cookie_advice(names, trial.settings.cache), detail=listed(names))
    return Cure(finding, trial, sample.without(b"set-cookie"))


def _no_lifetime(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    guessing = trial.with_cache(page_ttl=_LIFETIME)
    if guessing.verdict(sample) is reason:
        return _forbidden(reason, trial, sample)
    change = f"Give pages a lifetime: --page-ttl {_LIFETIME}. Visitors with a session still go to the origin."
    return Cure(_blocks(reason, change, f"cache.page_ttl = {_LIFETIME}"), guessing, sample)


def _forbidden(reason: Reason, trial: Trial, sample: Sample) -> Cure:
    """No setting overrides what a site says of its own page."""
    change = f"If any stranger may see the page, have the site send them Cache-Control: {_SHARED}"
    if reason is Reason.PRIVATE and application_in(sample) == "mediawiki":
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
