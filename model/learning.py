"""People's views in, a model out. The server's retraining and replay both come through here."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from .arrays import Array, distinct
from .blend.counting import count_evidence, is_settled
from .blend.evidence import state_keys
from .blend.fitting import fit_weights
from .blend.layout import Layout
from .blend.rows import PAGE_BITS, PAGE_MASK
from .logs.column import Numbering
from .site import Facts, Sample, Site, Totals
from .trained import Model
from .visits.sessions import Visits, visits_of
from .visits.views import Views

MOST_PAGES = 200_000
MOST_PAGES_OPENED_ONCE = 20_000  # or ever-new URLs would fill the model, and the server's memory
MOST_LINKS = 2_000_000
MOST_HEIRS = 4
SAMPLE_STEPS = 300_000
_PATHS = 50

# Given a host, each of its pages that has known links, with them.
LinksOf = Callable[[str], Iterable[tuple[str, Sequence[str]]]]


def learn(views: Views, previous: Model | None = None, links_of: LinksOf = lambda _: ()) -> Model:
    """Counts are always made afresh. The weights of `previous` stay until there are enough new visits to
    try others on, and then unless those do at least as well. Weights outside the limits go at once."""
    by_host = _rows_by_host(views)
    sites: dict[str, Site] = {}
    for host, rows in by_host.items():
        champion = previous.site(host) if previous else None
        if champion and not champion.weights.is_within_limits():
            champion = None
        sites[host] = _learn_site(views if rows.all() else views[rows], champion, links_of(host))
    if len(sites) == 1:
        sessions = next(iter(sites.values())).totals.sessions
    else:
        own = (views[views.host == number] for number in distinct(views.host))
        sessions = sum(int(visits_of(each).begins.sum()) for each in own)
    return Model(sites, time.time(), len(views), sessions)


def _rows_by_host(views: Views) -> dict[str, Array]:
    """Logs that name no host are the past of the busiest host, and of others that have the same pages."""
    counts = np.bincount(views.host)
    busiest: list[int] = [number for number in np.argsort(-counts, kind="stable").tolist() if counts[number]]
    rows = {views.hosts[number]: views.host == number for number in busiest}
    if "" not in rows or len(rows) == 1:
        return rows
    nameless = rows.pop("")
    known = np.bincount(views.page[nameless], minlength=len(views.pages)) > 0
    first, *others = rows
    heirs = [first, *(host for host in others if known[distinct(views.page[rows[host]])].mean() > 0.5)]
    return rows | {host: rows[host] | nameless for host in heirs[:MOST_HEIRS]} | {"": nameless}


def _learn_site(views: Views, champion: Site | None, linking: Iterable[tuple[str, Sequence[str]]]) -> Site:
    page_views = len(views)
    views, rate = _renumbered(views)
    pages, links, linked = _with_links(views.pages, linking)
    visits = visits_of(views)
    layout, settled = Layout.of(pages, links), is_settled(visits)

    totals = Totals(page_views, int(visits.begins.sum()), len(visits), float(views.time[-1]))
    keeps_weights = champion is not None and not _is_due(champion.totals, visits)
    if champion and keeps_weights:
        weights = champion.weights
        totals = champion.totals._replace(page_views=totals.page_views, sessions=totals.sessions)
    else:
        weights = fit_weights(visits, layout, settled, champion.weights if champion else None)

    last_access = np.zeros(len(pages))
    last_access[views.page] = views.time
    people = np.bincount(distinct(state_keys(views.visitor, views.page)) & PAGE_MASK, minlength=len(pages))
    latest = visits[visits.start_of_visit(max(0, len(visits) - SAMPLE_STEPS)) :]
    rate = np.pad(rate, (0, len(pages) - len(rate)))
    facts = Facts(people.astype(np.int32), last_access, rate, linked, _common_paths(latest))
    sample = Sample(np.column_stack([latest.begins, latest.page, latest.referrer]).astype(np.int32), links)
    site = Site(pages, totals, facts, count_evidence(visits, layout, settled), weights, sample)
    # Choosing them costs more than all the rest, so a replay does it only as the views double.
    if champion and champion.totals.page_views.bit_length() == page_views.bit_length():
        site.published_choices = champion.published_choices
    return site


def _is_due(fitted: Totals, visits: Visits) -> bool:
    news = max(abs(len(visits) - fitted.fitted_steps), int((visits.time > fitted.fitted_until).sum()))
    return news >= min(0.1 * fitted.fitted_steps, 5000)


def _renumbered(views: Views) -> tuple[Views, Array]:
    """With only this site's pages, the most viewed lately first, and their views a second."""
    rate = _rates(views)
    counts = np.bincount(views.page, minlength=len(views.pages))
    kept = np.flatnonzero(counts)
    room = min(MOST_PAGES, int((counts > 1).sum()) + MOST_PAGES_OPENED_ONCE)
    kept = kept[np.lexsort((-rate[kept], counts[kept] < 2))[:room]]
    kept = kept[np.lexsort((-counts[kept], -rate[kept]))]
    number = np.full(len(views.pages) + 1, -1)
    number[kept] = np.arange(len(kept))
    pages = [views.pages[page] for page in kept.tolist()]
    views = replace(views, page=number[views.page], referrer=number[views.referrer], pages=pages)
    return views[views.page >= 0] if len(kept) == room else views, rate[kept]


def _rates(views: Views) -> Array:
    """A moving average over ten minutes, or over the last 500 views on a quieter site."""
    # A longer silence is a hole in the logs.
    clock = np.cumsum(np.minimum(np.diff(views.time, prepend=views.time[0]), 86400))
    age = clock[-1] - clock
    memory = max(600, age[-500:][0])
    covered = -memory * np.expm1(-max(age[0], 1) / memory)
    return np.bincount(views.page, np.exp(-np.minimum(age / memory, 50)), len(views.pages)) / covered


def _with_links(
    opened: Sequence[str], linking: Iterable[tuple[str, Sequence[str]]]
) -> tuple[list[str], Array, Array]:
    """The pages, with those that only links tell of; the links by number; and which pages are linked to."""
    numbering = Numbering[str]()
    numbering.of(opened)
    parts = [np.empty((0, 2), np.int32)]
    linked = np.zeros(MOST_PAGES, bool)
    room = MOST_LINKS
    for page, targets in linking:
        if len(numbering) + len(targets) >= MOST_PAGES:
            targets = [target for target in targets if target in numbering]
        numbers = numbering.of(targets)
        linked[numbers] = True
        if len(numbers) <= room and (page in numbering or len(numbering) < MOST_PAGES):
            parts.append(np.column_stack([np.full(len(numbers), numbering[page]), numbers]).astype(np.int32))
            room -= len(numbers)
    return list(numbering), np.concatenate(parts), linked[: len(numbering)].copy()


def _common_paths(visits: Visits) -> Array:
    for length in (3, 2):
        keys = state_keys(*(visits.before(back) for back in reversed(range(length))))
        paths, walks = np.unique(keys[keys >= 0], return_counts=True)
        if length == 2 or walks.max(initial=0) > 1:
            break
    best = np.argsort(-walks, kind="stable")[:_PATHS]
    table = np.full((len(best), 4), -1, np.int32)
    table[:, 0] = walks[best]
    for place in range(length):
        table[:, length - place] = paths[best] >> place * PAGE_BITS & PAGE_MASK
    return table
