"""What comparing answers has shown of each site, and so who may be given one copy."""

from collections import deque
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from cachetools import LRUCache

from ..request.outsider import OUTSIDER
from ..request.request import Request
from ..request.traits import traits_in

ADDRESS, COOKIE = b"address", b"cookie "
"""Traits besides a kind's: coming from a visitor and not an outsider, and having the cookie so named."""

SETTLING_PAGES = 10
_WITNESSES = 3  # addresses that must have had the outsider's page, on a site that tells addresses apart
_CLOSED_FOR = 7 * 86400
_MOST_SITES, _MOST_TRAITS, _MOST_PAGES, _MOST_PAIRS = 128, 256, 20_000, 1024
_MOST_CLOSED = 256


def number_of(text: str) -> int:
    """A short name for a page or an address, the same in every process."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest())


_HOME = number_of("/")


class Finding(NamedTuple):
    """On one page, these traits made no difference, or did. As a command: tell the other nodes."""

    host: str
    for_files: bool
    page: int
    traits: tuple[bytes, ...]
    is_same: bool
    witness: int  # the visitor's address
    time: float


class Site:
    """One host's pages, or its static files. Neither says anything of the other."""

    def __init__(self, for_files: bool, witnesses: LRUCache[tuple[int, int], frozenset[int]]) -> None:
        self.visited = 0.0
        self.credit = 0.0  # fetches that sampling may still make
        self.inquiries: set[bytes] = set()  # traits that may be the cause of a difference
        self.inquired_until = 0.0
        self.last_sampled: deque[object] = deque(maxlen=8)  # kinds and addresses
        # The pages on which each trait made no difference. Made-up traits cannot push out the settled.
        self.settled: LRUCache[bytes, tuple[int, ...]] = LRUCache(_MOST_TRAITS)
        self.unsettled: LRUCache[bytes, tuple[int, ...]] = LRUCache(_MOST_TRAITS)
        self.apart: LRUCache[bytes, float] = LRUCache(_MOST_TRAITS)  # and since when
        self.closed: LRUCache[int, float] = LRUCache(
            _MOST_CLOSED
        )  # pages that differ by address, and since when
        self.for_files, self._witnesses = for_files, witnesses
        self._everywhere: set[tuple[bytes, bytes, bool]] = set()  # pairs of kinds that are settled as alike

    def lets(self, stored: bytes, page: int, request: Request, is_own: bool) -> bool:
        """Whether a copy of this page that was fetched for the `stored` kind may answer the request."""
        kind = request.profile.kind(self.for_files)
        # The value of such a header matters and is in no key, so not even one address may share a copy.
        if is_own and any(trait.endswith(b"=*") and trait in self.apart for trait in traits_in(kind)):
            return False
        if (question := (stored, kind, page == _HOME)) not in self._everywhere:
            unlike = set(traits_in(stored)).symmetric_difference(traits_in(kind))
            if not all(self.is_cleared(trait, page) for trait in unlike):
                return False
            if all(trait in self.settled and self.is_cleared(trait, page) for trait in (*unlike, ADDRESS)):
                if len(self._everywhere) >= _MOST_PAIRS:
                    self._everywhere.clear()
                self._everywhere.add(question)
        elif not self.closed:
            return True
        return is_own or request.client == OUTSIDER or self.is_open(page)

    def is_cleared(self, trait: bytes, page: int) -> bool:
        """Whether the trait is known to make no difference on that page.

        The home page is where a site most often picks a language, so it is always compared for itself."""
        if trait in self.settled:
            return page != _HOME or _HOME in self.settled[trait]
        return page in self.unsettled.get(trait, ())

    def is_open(self, page: int) -> bool:
        """Whether visitors get what an outsider gets."""
        if len(self.closed) > 1:
            return page not in self.closed and len(self._witnesses.get((id(self), page), ())) >= _WITNESSES
        return page not in self.closed and self.is_cleared(ADDRESS, page)

    def open_questions(self, kind: bytes, page: int) -> list[bytes]:
        return [t for t in traits_in(kind) if t not in self.apart and not self.is_cleared(t, page)]

    def class_of(self, kind: bytes) -> bytes:
        """The kind, less the traits that the site is known not to tell apart."""
        return b"\n".join(trait for trait in traits_in(kind) if trait not in self.settled)

    def note(self, finding: Finding) -> None:
        self._everywhere.clear()
        for trait in finding.traits:
            pages = self.settled.pop(trait, None) or self.unsettled.pop(trait, ())
            if finding.is_same:
                self._add(trait, pages, finding)
            elif trait == ADDRESS:
                self.closed[finding.page] = finding.time
            else:
                self.apart[trait] = finding.time

    def _add(self, trait: bytes, pages: tuple[int, ...], finding: Finding) -> None:
        page = finding.page
        if page not in pages and (len(pages) < SETTLING_PAGES or page == _HOME):
            pages += (page,)
        if len(pages) >= SETTLING_PAGES:
            self.settled[trait] = pages
            self.apart.pop(trait, None)
        else:
            self.unsettled[trait] = pages
        if (
            trait == ADDRESS
            and len(seen := self._witnesses.get((id(self), page), frozenset[int]())) < _WITNESSES
        ):
            self._witnesses[id(self), page] = seen | {finding.witness}

    def reopen(self, now: float) -> None:
        for page in [page for page, since in self.closed.items() if now - since > _CLOSED_FOR]:
            del self.closed[page]
        for trait in [
            t for t, since in self.apart.items() if now - since > _CLOSED_FOR and t.endswith(b"=*")
        ]:
            del self.apart[trait]

    def forget(self) -> None:
        """Entries that still refer to it are then shared with nobody."""
        for table in (self.settled, self.unsettled, self._everywhere):
            table.clear()


class Evidence:
    def __init__(self) -> None:
        self.changes = 0
        self.sites: dict[tuple[str, bool], Site] = {}
        self._witnesses: LRUCache[tuple[int, int], frozenset[int]] = LRUCache(_MOST_PAGES)

    def known(self, request: Request) -> Site | None:
        """None until a lifetime has been guessed there."""
        return self.sites.get((request.profile.host, request.line.is_file))

    def site(self, host: str, for_files: bool) -> Site:
        if (host, for_files) not in self.sites:
            if len(self.sites) >= _MOST_SITES:
                # Anyone can make up a host, so the one of which least is known goes.
                self.sites.pop(
                    min(reversed(self.sites), key=lambda name: len(self.sites[name].settled))
                ).forget()
                self._witnesses.clear()
            self.sites[host, for_files] = Site(for_files, self._witnesses)
        return self.sites[host, for_files]

    def note(self, finding: Finding) -> None:
        self.changes += 1
        self.site(finding.host, finding.for_files).note(finding)

    def forget(self) -> None:
        self.changes += 1
        self._witnesses.clear()
        while self.sites:
            self.sites.popitem()[1].forget()

    def findings(self) -> Iterator[Finding]:
        """Noted in this order, they give all that is known now."""
        for (host, for_files), site in self.sites.items():
            yield from (
                Finding(host, for_files, page, (ADDRESS,), False, 0, at) for page, at in site.closed.items()
            )
            yield from (
                Finding(host, for_files, 0, (trait,), False, 0, at) for trait, at in site.apart.items()
            )
            for trait, pages in (*site.settled.items(), *site.unsettled.items()):
                yield from (Finding(host, for_files, page, (trait,), True, 0, 0) for page in pages)

    def cookies_read(self) -> frozenset[bytes]:
        """The cookies that have made a difference to some page."""
        apart = (trait for site in self.sites.values() for trait in site.apart)
        return frozenset(trait.removeprefix(COOKIE) for trait in apart if trait.startswith(COOKIE))
