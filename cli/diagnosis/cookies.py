"""What to do about the cookies that a page sets. A value may be a live session, so only names are shown."""

import re
from collections.abc import Iterable, Iterator

from ...config.settings import Cache
from ...proxy.core.http.reasons import Reason
from ...proxy.core.request.cookies import CookiePolicy, Verdict
from ...proxy.core.request.origin_cookies import OriginCookies
from .findings import Finding, Level, listed
from .site import Sample
from .trial import Trial

_LIKE_A_SESSION = re.compile(r"(?i)sess|sid$|csrf|xsrf|token|auth|login|user|cart")
_SOURCES = {
    "PHPSESSID": "PHPSESSID comes from session_start(), often in a plug-in.",
    "csrftoken": "Django sets csrftoken with {% csrf_token %}; give the form a page of its own.",
}


def blocking_cookies(trial: Trial, sample: Sample) -> list[str]:
    """The cookies that would each keep this answer out of the store. An ignored one would not."""
    bare = sample.without(b"set-cookie")
    return [
        name
        for name, line in sample.cookies_set.items()
        if trial.verdict(bare.with_field(b"Set-Cookie", line)) is Reason.SETS_COOKIE
    ]


def unknown_cookies(names: Iterable[str], cache: Cache) -> list[str]:
    """Those that no setting lists, and that are not named like a session or a token."""
    verdicts = CookiePolicy(cache, OriginCookies()).verdicts
    unlisted = (name for name in names if verdicts[name.encode()] is Verdict.UNLISTED)
    return [name for name in unlisted if not _LIKE_A_SESSION.search(name)]


def cookie_advice(names: list[str], cache: Cache) -> str:
    """Never to ignore a cookie that may name someone: that would share one visitor's session or token."""
    verdicts = CookiePolicy(cache, OriginCookies()).verdicts
    varying = [name for name in names if verdicts[name.encode()] is Verdict.VARIES]
    unknown = unknown_cookies(names, cache)
    advice = [
        "Have the site set a cookie only when a visitor logs in or acts. One set for everyone keeps this"
        " answer out of the store, and takes its holder past the store on later pages.",
        *(_SOURCES[name] for name in names if name in _SOURCES),
    ]
    if varying:
        advice.append(f"An answer that switches {listed(varying)} from its default is never stored.")
    if unknown:
        advice.append(
            f"Or, for {listed(unknown)}: list one that picks a language or currency in cache.vary_cookies,"
            " and one that no page reads and no visitor needs in cache.analytics_cookies."
        )
    return " ".join(advice)


def dropped_cookie_findings(stored: Sample) -> Iterator[Finding]:
    if names := listed(stored.cookies_set):
        problem = f"the copy is stored without its Set-Cookie ({names}), so a hit sets no cookie"
        yield Finding("cookie-dropped", Level.NOTE, problem)
