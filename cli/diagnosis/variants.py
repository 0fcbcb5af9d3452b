"""What a page varies by, and whether the store would tell those visitors apart."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...proxy.core.cache.entry import Entry
from ...proxy.core.request.outsider import OUTSIDER
from .answers import Answers
from .findings import Finding, Level, page_rule
from .site import Sample
from .trial import Trial
from .visitors import ABROAD, API_CLIENT, DESKTOP, FOREIGNER, NEIGHBOUR, PHONE, SCRIPT, Visitor


class _Trait(NamedTuple):
    name: str
    kind: str  # of its finding
    effect: str
    change: str
    setting: str | None = None


def _declare(field: str) -> str:
    return f"Have the site send Vary: {field} with every form of the page."


_TRAITS = {
    PHONE: _Trait(
        "device",
        "phones",
        "phones get other markup",
        "Store phones' pages apart: cache.separate_phones = true.",
        "cache.separate_phones = true",
    ),
    FOREIGNER: _Trait(
        "language", "language", "the answer depends on Accept-Language", _declare("Accept-Language")
    ),
    ABROAD: _Trait(
        "country",
        "country",
        "the answer depends on a CDN's country header",
        "Have the site name its country header in Vary, such as Vary: CF-IPCountry.",
    ),
    NEIGHBOUR: _Trait(
        "address",
        "address",
        "the answer depends on the visitor's address",
        "Keep pages that differ by address out of the store with a bypass rule.",
    ),
    API_CLIENT: _Trait("accept", "accept", "the answer depends on Accept", _declare("Accept")),
    SCRIPT: _Trait(
        "script",
        "script",
        "a script's request gets another answer",
        "Have the site name the script's header in Vary, such as Vary: HX-Request or X-Requested-With.",
    ),
}
# Many sites choose by device or place only for a navigation, so a script's traits would hide the others.
_GROUPS = ((PHONE, FOREIGNER, ABROAD, NEIGHBOUR), (API_CLIENT, SCRIPT))
_SHOWS_ADDRESS = re.compile(rb"\b%b\b" % re.escape(OUTSIDER.encode()))
_SPLIT_BY_AGENT = Finding(
    "vary-user-agent",
    Level.NOTE,
    "Vary names User-Agent, so each version of each browser needs a copy of its own",
    "Take User-Agent out of Vary. If phones get other markup, set cache.separate_phones = true first.",
)


def variant_findings(
    answers: Answers, trial: Trial, cure: Callable[[Sample], Sample], varies_by: list[str]
) -> Iterator[Finding]:
    """Adds to `varies_by`. `cure` makes of an answer what the advised changes would."""
    first = cure(answers.first)
    entry, vary = trial.verdict(first), first.response.vary
    is_guess = isinstance(entry, Entry) and entry.freshness.guessed
    if b"user-agent" in vary:
        yield _SPLIT_BY_AGENT
    for visitor, other in (form for group in _GROUPS for form in answers.forms(group)):
        trait = _TRAITS[visitor]
        # Beside a clock, an address is noise to the comparison, and so to the proxy.
        is_unnoticed = other is None and visitor is NEIGHBOUR and _SHOWS_ADDRESS.search(first.html)
        if other is None and not is_unnoticed:
            continue
        varies_by.append(trait.name)
        if other is None or trial.would_give(first, visitor) or trial.would_give(cure(other), DESKTOP):
            yield _unsafe(visitor, first.page)
        elif is_guess and not any(name.lower().encode() in vary for name, _ in visitor.fields):
            problem = f"{trait.effect}; under a guessed lifetime forecache finds that, and keeps them apart"
            yield Finding(trait.kind, Level.NOTE, problem)


def _unsafe(visitor: Visitor, page: str) -> Finding:
    trait = _TRAITS[visitor]
    if visitor is NEIGHBOUR:
        problem = f"{trait.effect}, so a stored copy would be someone else's"
        return Finding(trait.kind, Level.UNSAFE, problem, trait.change, page_rule(page, "bypass = true"))
    problem = f"{trait.effect}, and the site states a lifetime with no Vary that says so"
    return Finding(trait.kind, Level.UNSAFE, problem, trait.change, trait.setting)
