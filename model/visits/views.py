"""People's page views in order of time: what all learning starts from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..arrays import Array


class View(NamedTuple):
    time: float
    visitor: int
    host: str
    page: str
    referrer: str  # a page of the same site, or ""
    origin_time: float | None


@dataclass(frozen=True)
class Views:
    """Slice it, as in views[:1000], at no cost; iterate over it for View tuples."""

    hosts: Sequence[str]
    pages: Sequence[str]
    time: Array
    visitor: Array  # small numbers
    host: Array  # places in `hosts`
    page: Array  # places in `pages`
    referrer: Array  # likewise, or -1
    origin_time: Array  # NaN where unknown

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Array) -> "Views":
        return Views(self.hosts, self.pages, *(column[rows] for column in self._columns()))

    def __iter__(self) -> Iterator[View]:
        pages = [*self.pages, ""]
        columns = (
            self.time.tolist(),
            self.visitor.tolist(),
            map(self.hosts.__getitem__, self.host.tolist()),
            map(pages.__getitem__, self.page.tolist()),
            map(pages.__getitem__, self.referrer.tolist()),
            [None if math.isnan(seconds) else seconds for seconds in self.origin_time.tolist()],
        )
        return map(View._make, zip(*columns, strict=True))

    def _columns(self) -> tuple[Array, ...]:
        return self.time, self.visitor, self.host, self.page, self.referrer, self.origin_time
