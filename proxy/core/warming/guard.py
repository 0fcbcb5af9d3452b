"""Which URLs may be asked for, or named in a hint, when no visitor has clicked on them."""

from functools import lru_cache
from typing import TYPE_CHECKING

from ..paths import has_token, is_action
from ..request import Subject

if TYPE_CHECKING:
    from ....model.site import Site
    from ..engine import Engine

LONGEST_PAGE = 2048


def may_anticipate(
    engine: "Engine", model: "Site", subject: Subject, now: float, people: int = 0, linked: bool = False
) -> bool:
    """`people` and `linked` are what is known since the model was trained: how many have opened the page,
    and whether a shared page links to it."""
    (site, page), _ = subject
    if len(page) > LONGEST_PAGE or not page.startswith("/"):
        return False
    acts, secret = _spelling(page)
    linked = linked or model.is_linked(page)
    if acts or (secret and not linked) or max(people, model.people(page)) < (1 if linked else 2):
        return False
    return (
        engine.rules.of(site.partition("://")[2], page).warm
        and engine.memory.why_unshareable(subject) is None
        and engine.memory.open_to_outsiders(subject, now) is not False
    )


def links_to(links: bytes | None, page: str) -> bool:
    """`links` is Entry.links."""
    return bool(links) and b"\n%b\n" % page.encode() in links


@lru_cache(maxsize=2048)
def _spelling(page: str) -> tuple[bool, bool]:
    return is_action(page), has_token(page)
