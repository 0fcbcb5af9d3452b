"""What would stop a page from being kept: text or a form's token that changes from one fetch to the next."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...proxy.core.evidence.comparison import TEXT, TOKEN, is_noticed
from .answers import difference
from .findings import Finding, Level, listed
from .selectors import ChangingParts
from .site import Sample

_MOST_PLACES, _MOST_SELECTORS = 500, 5

_FORM_TOKEN = Finding(
    "form-token",
    Level.NOTE,
    "a form's token changes with each fetch, so the page is never kept past its lifetime",
    "To have such pages kept, fetch the form's token by script, or give the form a page of its own.",
)
_UNNAMED = Finding(
    "volatile",
    Level.NOTE,
    "the page changes with each fetch, in more than a few parts that a selector can name, so it is not kept",
    "To have such pages kept, put what changes in an element with a class, and list that in cache.volatile.",
)


class Restlessness(NamedTuple):
    has_token: bool = False
    selectors: Sequence[str] = ()  # with these in cache.volatile, the page would be kept
    is_unnamed: bool = False

    def findings(self, volatile: Sequence[str]) -> Iterator[Finding]:
        """`volatile` is the setting that would suit the whole site."""
        if self.has_token:
            yield _FORM_TOKEN
        if self.is_unnamed:
            yield _UNNAMED
        if self.selectors:
            setting = f"cache.volatile = {json.dumps(list(volatile), ensure_ascii=False)}"
            problem = f"the text of {listed(self.selectors)} keeps changing, so the page is not kept"
            yield Finding("volatile", Level.NOTE, problem, f"If those parts may be old: {setting}.", setting)


def restlessness(answers: Sequence[Sample], volatile: Sequence[str]) -> Restlessness:
    """`answers` are to one request. A token is never offered as volatile, since an old one breaks a form."""

    def noticed(selectors: Sequence[str]) -> list[str]:
        return list(filter(is_noticed, difference(answers, answers, selectors).noise))

    if not (parts := noticed(volatile)):
        return Restlessness()
    if any(f" |{TOKEN}" in part for part in parts):
        return Restlessness(has_token=True)
    places = {part.partition(" |")[0] for part in noticed(()) if f" |{TEXT}" in part}
    if len(places) <= _MOST_PLACES:
        selectors = ChangingParts(dict.fromkeys(each.html for each in answers), places).selectors(volatile)
        if len(selectors) <= _MOST_SELECTORS and not noticed([*volatile, *selectors]):
            return Restlessness(selectors=selectors)
    return Restlessness(is_unnamed=True)
