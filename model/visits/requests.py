"""The first half of cleaning, a line at a time: what a log says that browsers opened, and how they behaved.

Who of them is a person can only be told from the whole, in people.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from ..arrays import Array
from ..logs.batch import Batch
from ..logs.column import Column, Numbering
from ..logs.fields import split_url, target_of
from ..logs.record import Purpose
from ..pages import PageOf
from .agents import looks_like_person
from .kinds import VIEW_STATUSES, Kind, can_name_page, is_html, kind_of

# How sure it is that a request opened a page.
GUESSED, TYPED, NAVIGATED, GIVEN = range(4)

# A referrer is kept only as fingerprints, 0 for none: another site's URL may hold someone's search.
OPENED = np.dtype(
    [
        ("time", "<f8"),
        ("visitor", "<u8"),
        ("host", "<i4"),
        ("page", "<i4"),
        ("page_print", "<u8"),
        ("referrer_host", "<u8"),
        ("referrer_page", "<u8"),
        ("origin_time", "<f4"),
        ("certainty", "u1"),
    ]
)
CONDUCT = np.dtype([("visitor", "<u8"), ("assets", "<u4"), ("errors", "<u4"), ("robots_txt", "<u4")])

_ODD = np.uint64(0x9E3779B97F4A7C15)
_NOT_OPENED = (Purpose.EMBED, Purpose.PREFETCH, Purpose.WARM)


@dataclass(frozen=True)
class Requests:
    opened: Array  # of OPENED; host and page are places in the lists below
    conduct: Array  # of CONDUCT; a visitor may have several rows
    hosts: Sequence[str]
    pages: Sequence[str]


class Gathering:
    """Joins requests into one table, keeping one copy of each name."""

    def __init__(self) -> None:
        self._opened = [np.empty(0, OPENED)]
        self._conduct = [np.empty(0, CONDUCT)]
        self._hosts = Numbering[str]()
        self._pages = Numbering[str]()

    def add(self, part: Requests) -> None:
        opened = _as_bytes(part.opened).copy().view(OPENED)
        opened["host"] = self._hosts.of(part.hosts)[opened["host"]]
        opened["page"] = self._pages.of(part.pages)[opened["page"]]
        self._opened.append(opened)
        self._conduct.append(part.conduct)

    def whole(self) -> Requests:
        opened = np.concatenate(list(map(_as_bytes, self._opened))).view(OPENED)
        conduct = np.concatenate(list(map(_as_bytes, self._conduct))).view(CONDUCT)
        return Requests(opened, conduct, list(self._hosts), list(self._pages))


def _as_bytes(table: Array) -> Array:
    # numpy copies a structured array a field at a time.
    return table.view(np.uint8)


@lru_cache(maxsize=1 << 16)
def fingerprint(text: str) -> int:
    """64 bits that are the same in every process, and 0 for ""."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) if text else 0


def mixed(*columns: Array) -> Array:
    """One fingerprint of several."""
    result = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        result = (result ^ column.astype(np.uint64)) * _ODD
        result ^= result >> np.uint64(29)
    return result


def visitors_of(batch: Batch, secret: bytes) -> Array:
    """A number for each row's address and user agent. Without the secret it gives away neither."""
    digests = [blake2b(secret + client.encode(), digest_size=8).digest() for client in batch.client.values]
    addresses = np.frombuffer(b"".join(digests), "<u8")[batch.client.codes]
    return mixed(addresses, batch.agent.array(fingerprint, np.uint64))


def requests_in(batch: Batch, visitors: Array, wanted: Array, page_of: PageOf) -> Requests:
    """`wanted` leaves rows out."""
    kind = batch.target.array(kind_of, np.uint8)
    typed = batch.content_type.array(bool)
    page = kind == Kind.PAGE
    if typed.any():
        page = np.where(typed, batch.content_type.array(is_html) & batch.target.array(can_name_page), page)
    browser = wanted & _from_browser(batch)
    answered = np.isin(batch.status, VIEW_STATUSES) & batch.method.array("GET".__eq__)
    rows = np.flatnonzero(browser & answered & page & ~batch.purpose.array(_NOT_OPENED.__contains__))

    hosts = batch.host.take(rows)
    pages = batch.target.take(rows).map(page_of)
    opened = np.empty(len(rows), OPENED)
    opened["time"] = batch.time[rows]
    opened["visitor"] = visitors[rows]
    opened["host"] = hosts.codes
    opened["page"] = pages.codes
    opened["page_print"] = pages.array(fingerprint, np.uint64)
    opened["referrer_host"], opened["referrer_page"] = _referrer_prints(batch.referrers(rows), page_of)
    opened["origin_time"] = batch.origin_time[rows]
    navigated = batch.purpose.array((Purpose.NAVIGATE, Purpose.HINTED).__contains__)
    opened["certainty"] = np.where(navigated, NAVIGATED, np.where(typed, TYPED, GUESSED))[rows]

    asset = (kind == Kind.ASSET) & ~page
    deeds = {
        "assets": asset & answered,
        "errors": ~asset & (batch.status >= 400) & (batch.status < 500),
        "robots_txt": kind == Kind.ROBOTS_TXT,
    }
    return Requests(opened, _conduct(visitors, browser, deeds), hosts.values, pages.values)


def _from_browser(batch: Batch) -> Array:
    browser = batch.agent.array(looks_like_person)
    if any(batch.agent.values):
        return browser | batch.lacks_agent
    # A log without user agents cannot tell. Ours has them, and is known by its outcomes.
    return ~batch.outcome.array(bool)


def _referrer_prints(referrers: Column[str], page_of: PageOf) -> Array:
    prints = [_prints_of_url(url, page_of) for url in referrers.values]
    return np.array(prints, np.uint64).reshape(-1, 2)[referrers.codes].T


@lru_cache(maxsize=1 << 15)
def _prints_of_url(url: str, page_of: PageOf) -> tuple[int, int]:
    host, target = split_url(url)
    return fingerprint(host), fingerprint(page_of(target_of(target)))


def _conduct(visitors: Array, browser: Array, deeds: dict[str, Array]) -> Array:
    rows = np.flatnonzero(browser & np.logical_or.reduce(list(deeds.values())))
    doers, doer = np.unique(visitors[rows], return_inverse=True)
    conduct = np.empty(len(doers), CONDUCT)
    conduct["visitor"] = doers
    for name, done in deeds.items():
        conduct[name] = np.bincount(doer, done[rows], len(doers))
    return conduct
