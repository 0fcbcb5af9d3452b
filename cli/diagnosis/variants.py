"""Pages that differ between visitors whom the store would not tell apart."""

import re
from collections.abc import Callable, Iterator

from ...proxy.core.request.outsider import OUTSIDER
from .findings import Finding, Level, page_rule
from .site import Sample, Site
from .trial import Trial
from .visitors import Visitor

_WORD = re.compile(rb"[\w\x80-\xff-]+")

_MIXED_UP = {
    Visitor.PHONE: Finding(
        "phones",
        Level.UNSAFE,
        "phones get other markup, and Vary does not say so",
        "Store phones' pages apart: cache.separate_phones = true.",
        "cache.separate_phones = true",
    ),
    Visitor.SCRIPT: Finding(
        "accept",
        Level.UNSAFE,
        "the answer depends on Accept, and Vary does not say so",
        "Have the site send Vary: Accept with every form of the page.",
    ),
    Visitor.FOREIGNER: Finding(
        "language",
        Level.UNSAFE,
        "the answer depends on Accept-Language, and Vary does not say so",
        "Have the site send Vary: Accept-Language with every form of the page.",
    ),
}
_TYPES_KEPT_APART = Finding(
    "accept",
    Level.NOTE,
    "the answer depends on Accept with no Vary; under a guessed lifetime each client still gets its own type",
)
_SPLIT_BY_AGENT = Finding(
    "vary-user-agent",
    Level.NOTE,
    "Vary names User-Agent, so each version of each browser needs a copy of its own",
    "Take User-Agent out of Vary. If phones get other markup, set cache.separate_phones = true first.",
)


def address_findings(sample: Sample) -> Iterator[Finding]:
    if re.search(rb"\b%b\b" % re.escape(OUTSIDER.encode()), sample.html):
        yield Finding(
            "address",
            Level.UNSAFE,
            "the page shows the visitor's address, so a stored copy would show someone else's",
            "Keep pages that show an address out of the store with a bypass rule.",
            page_rule(sample.page, "bypass = true"),
        )


def mix_ups(
    site: Site, trial: Trial, usual: list[Sample], cure: Callable[[Sample], Sample]
) -> Iterator[Finding]:
    """`usual` is the desktop's answers so far. `cure` makes of an answer what the advised changes would."""
    first = usual[0]
    vary = first.response.vary
    if b"user-agent" in vary:
        yield _SPLIT_BY_AGENT
    for visitor, finding in _MIXED_UP.items():
        other = _other_form(site, usual, visitor)
        if other is None:
            continue
        if trial.would_give(cure(first), visitor) or trial.would_give(cure(other), Visitor.DESKTOP):
            yield finding
        elif visitor is Visitor.SCRIPT and b"accept" not in vary:
            yield _TYPES_KEPT_APART


def _other_form(site: Site, usual: list[Sample], visitor: Visitor) -> Sample | None:
    """This visitor's answer, if it differs in more than what changes from one request to the next."""
    page = usual[0].page
    others = [site.fetch(page, visitor)]
    if others[0].status == 429 or others[0].status >= 500 or not _differ(usual, others):
        return None
    # Asking in turn once more keeps a clock or a counter in the page from passing for a difference.
    usual = [*usual, site.fetch(page, Visitor.DESKTOP)]
    others.append(site.fetch(page, visitor))
    return others[0] if _differ(usual, others) else None


def _differ(these: list[Sample], those: list[Sample]) -> bool:
    """Whether some word is always in one visitor's answers and never in the other's."""
    ours, theirs = [_words(sample) for sample in these], [_words(sample) for sample in those]
    if any(words != side[0] for side in (ours, theirs) for words in side):
        # Timings and counters take few values, so they repeat by chance.
        for words in (*ours, *theirs):
            words.difference_update([word for word in words if word.isdigit()])
    return bool(set.intersection(*ours).difference(*theirs) or set.intersection(*theirs).difference(*ours))


def _words(sample: Sample) -> set[bytes]:
    return {f"{sample.status} {sample.response.media_type}".encode(), *_WORD.findall(sample.html)}
