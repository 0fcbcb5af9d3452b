"""Which prefetched pages were opened. A click on one sends nothing, so only a later referrer can tell."""

import numpy as np

from ..arrays import Array, begins_run, distinct, find
from .requests import HINTED, NAVIGATED, PREFETCHED, Requests, fingerprint, joined, mixed
from .sessions import TIMEOUT

_PREFETCH_LIFETIME = 300  # seconds, in Chrome
_MOMENT = 2  # seconds; the lines that one click causes are logged this close together, in any order
_MOST_IN_A_SECOND = 16  # more views than this by one visitor are not worth putting in order


class _Timeline:
    """Events, each of a key at a whole second, that can be searched for many keys at once."""

    def __init__(self, key: Array, time: Array) -> None:
        self._keys, number = np.unique(key, return_inverse=True)
        self._start = time.min() - 1 if len(time) else 0
        stamps = self._stamps(number, time)
        self._order = np.argsort(stamps, kind="stable")
        self._sorted = stamps[self._order]
        self._time = time

    def _stamps(self, number: Array, time: Array) -> Array:
        return number.astype(np.int64) << 36 | np.clip(time - self._start, 0, (1 << 36) - 1).astype(np.int64)

    def _nearest(self, key: Array, time: Array, back: int) -> Array:
        if not len(self._sorted):
            return np.full(len(key), -1)
        number = find(self._keys, key)
        place = np.searchsorted(self._sorted, self._stamps(number, time)) - back
        inside = np.clip(place, 0, len(self._sorted) - 1)
        return np.where((place == inside) & (self._sorted[inside] >> 36 == number), self._order[inside], -1)

    def row_before(self, key: Array, time: Array) -> Array:
        """The place of each key's last event before the time, or -1."""
        return self._nearest(key, time, 1)

    def last_before(self, key: Array, time: Array) -> Array:
        return np.append(self._time, -np.inf)[self.row_before(key, time)]

    def first_from(self, key: Array, time: Array) -> Array:
        return np.append(self._time, np.inf)[self._nearest(key, time, 0)]


def openings(requests: Requests) -> Array:
    """`requests.opened`, with each prefetch either left out or made a navigation when its page was opened."""
    opened = requests.opened
    prefetched = opened["certainty"] == PREFETCHED
    if not prefetched.any():
        return opened
    concerned = find(distinct(opened["visitor"][prefetched]), opened["visitor"]) >= 0
    rows = opened[concerned]
    host = np.array(list(map(fingerprint, requests.hosts)), np.uint64)[rows["host"]]
    time = _opening_times(rows, host, requests.mentions)
    rows["time"] = time
    rows = rows[np.isfinite(time)]
    rows["certainty"][rows["certainty"] == PREFETCHED] = NAVIGATED
    return joined([opened[~concerned], _in_order(rows)])


def _opening_times(rows: Array, host: Array, mentions: Array) -> Array:
    """When each row's page was opened; infinite if it was not, or if another row stands for that."""
    time, certainty = np.floor(rows["time"]), rows["certainty"]
    browser = mixed(rows["visitor"], host)
    page, referrer = mixed(browser, rows["page_print"]), mixed(browser, rows["referrer_page"])
    from_site, mentioned_on_site = _from_the_site(rows, host, mentions)
    real, to_itself = certainty != PREFETCHED, from_site & (page == referrer)
    is_click = from_site & (~real | ~to_itself)
    mentions = mentions[mentioned_on_site]
    mentioned = mixed(mixed(mentions["visitor"], mentions["host"]), mentions["referrer_page"])
    mentioned_at = np.floor(mentions["time"])
    shown = _Timeline(np.append(mentioned, page[real]), np.append(mentioned_at, time[real]))

    guesses = np.flatnonzero(~real & ~to_itself)
    start = _starts(guesses, page, referrer, time, is_click, shown)
    order = np.lexsort((time[guesses], start, page[guesses]))
    guesses, start = guesses[order], start[order]
    key, asked = page[guesses], time[guesses]
    # What comes after a page's next prefetch speaks for that one.
    end = np.where(np.roll(begins_run(key), -1), np.inf, np.roll(start, -1))

    def first_of(keys: Array, times: Array, since: Array, patience: float) -> Array:
        found = _Timeline(keys, times).first_from(key, since)
        return np.where((found < end) & (found <= asked + patience), found, np.inf)

    used = first_of(mentioned, mentioned_at, start, _PREFETCH_LIFETIME)
    left = first_of(referrer[is_click], time[is_click], start, TIMEOUT)
    navigated = _Timeline(page[real], time[real]).first_from(key, asked)
    hinted = first_of(page[certainty == HINTED], time[certainty == HINTED], asked, TIMEOUT)
    confirmed = ((used + _MOMENT < navigated) | (left < navigated)) & np.isinf(hinted)

    opening = np.where(real, rows["time"], np.inf)
    opening[guesses[confirmed]] = np.where(used <= left, used, asked)[confirmed]
    # A page known only by the click that left it was opened after the visitor's other pages before that.
    by_click = confirmed & (used > left)
    unsure, left, seen = guesses[by_click], left[by_click], np.isfinite(opening)
    before = _Timeline(browser[seen], np.floor(opening[seen])).last_before(browser[unsure], left)
    opening[unsure] = np.where(before > time[unsure], (before + left) / 2, time[unsure])
    return opening


def _from_the_site(rows: Array, host: Array, mentions: Array) -> tuple[Array, Array]:
    """Whether each row's referrer is on the row's own site, and the same for each mention.

    Where no referrer has the host that is logged, a proxy in front changed it, and the commonest is taken."""
    hosts = np.append(host, mentions["host"])
    names = np.append(rows["referrer_host"], mentions["referrer_host"])
    pairs = mixed(mixed(hosts), names)
    _, example, count = np.unique(pairs, return_index=True, return_counts=True)
    site, name = hosts[example], names[example]
    best = np.lexsort((-count, name == 0, name != site, site))
    own = np.isin(pairs, pairs[example[best[begins_run(site[best])]]]) & (names != 0)
    return own[: len(rows)], own[len(rows) :]


def _starts(
    guesses: Array, page: Array, referrer: Array, time: Array, is_click: Array, shown: _Timeline
) -> Array:
    """From when a referrer can speak for each prefetch.

    A page often prefetches the one that led to it, while the click and the last calls from that one are still
    being logged. Those do not show that the visitor went back. `shown` has when pages were surely open."""
    clicks = np.flatnonzero(is_click)
    here, there, asked = referrer[guesses], page[guesses], time[guesses]
    links = _Timeline(mixed(mixed(referrer[clicks]), page[clicks]), time[clicks])
    arrival = np.append(clicks, -1)[links.row_before(mixed(mixed(there), here), asked + 1)]
    # Within a second, the visitor was first on the page with the later sign, or else the later request.
    # A click is the earlier sign in its own second, since it may be what left the page.
    clicked_on = _Timeline(referrer[clicks], time[clicks])
    was_there, was_here = (
        np.maximum(shown.last_before(each, asked), clicked_on.last_before(each, asked) - 0.5)
        for each in (there, here)
    )
    pages, unseen = _Timeline(page, time), was_there == was_here
    was_there[unseen], was_here[unseen] = (pages.last_before(each, asked)[unseen] for each in (there, here))
    came_first = np.where(was_there == was_here, arrival < guesses, was_there > was_here)
    back = (arrival >= 0) & ((time[arrival] < asked) | came_first)
    return np.where(back, np.maximum(asked, time[arrival] + _MOMENT), asked)


def _in_order(rows: Array) -> Array:
    """Logs have whole seconds and workers have files of their own, so referrers order a second's views."""
    order = np.lexsort((rows["time"], rows["visitor"]))
    starts = np.flatnonzero(begins_run(rows["visitor"][order], rows["time"][order]))
    sizes = np.diff(starts, append=len(order))
    tied = (sizes > 1) & (sizes <= _MOST_IN_A_SECOND)
    page, referrer = rows["page_print"], rows["referrer_page"]
    for start, size in zip(starts[tied].tolist(), sizes[tied].tolist(), strict=True):
        waiting = order[start : start + size].tolist()
        for place in range(start, start + size):
            to_come = {page.item(row) for row in waiting}
            order[place] = first = next(
                (row for row in waiting if referrer.item(row) not in to_come), waiting[0]
            )
            waiting.remove(first)
    return rows[order]
