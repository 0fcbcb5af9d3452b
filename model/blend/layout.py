"""What a site's addresses and links say about its pages, with no traffic at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Layout:
    folder: Array  # each page's folder_key
    alphabetical: Array  # the pages that have addresses, in their order
    links: Array  # rows of source and target; one source's are together, in document order

    @classmethod
    def of(cls, pages: Sequence[str], links: Array) -> "Layout":
        addressed = [number for number, page in enumerate(pages) if page.startswith("/")]
        alphabetical = np.array(sorted(addressed, key=pages.__getitem__), np.int64)
        return cls(np.fromiter(map(folder_key, pages), np.int64, len(pages)), alphabetical, links)


def folder_of(page: str) -> str:
    """A script counts as the folder of its queries."""
    path, mark, _ = page.partition("?")
    return path if mark else path.rstrip("/").rpartition("/")[0]


def folder_key(page: str) -> int:
    return crc32(folder_of(page).encode(errors="replace"))
