"""Renames stored requests whose pages hold a parameter that has since become a tracking one."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, find
from ..logs.column import Numbering
from ..pages import PageOf
from .requests import GIVEN, Requests, fingerprint


def folded(requests: Requests, page_of: PageOf) -> Requests:
    """Changes the arrays of `requests` in place. A sessions file's words stay as they were given."""
    names = list(map(page_of, requests.pages))
    changed = [number for number, name in enumerate(names) if name != requests.pages[number]]
    if not changed:
        return requests
    old = np.array([fingerprint(requests.pages[number]) for number in changed], np.uint64)
    new = np.array([fingerprint(names[number]) for number in changed], np.uint64)
    order = np.argsort(old)

    def renamed(prints: Array) -> Array:
        place = find(old[order], prints)
        return np.where(place < 0, prints, new[order][place])

    numbering = Numbering[str]()
    numbering.of(requests.pages)
    opened = requests.opened
    logged = opened["certainty"] != GIVEN
    opened["page"][logged] = numbering.of(names)[opened["page"][logged]]
    opened["page_print"][logged] = renamed(opened["page_print"][logged])
    for table in (opened, requests.mentions):
        table["referrer_page"] = renamed(table["referrer_page"])
    return replace(requests, pages=list(numbering))
