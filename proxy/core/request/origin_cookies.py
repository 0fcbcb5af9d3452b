"""The names of the unlisted cookies that the origin has been seen to set."""

from collections.abc import Iterable
from enum import Enum

MOST_NAMES = 1000
_LONGEST_NAME = 128  # a longer one is known by its beginning


class Gap(Enum):
    """Why the table may lack a name."""

    FULL = f"the origin has set cookies under {MOST_NAMES:,} unlisted names"
    LOST = "the record of the cookies that the origin sets is lost"
    CUT_OFF = "this node cannot hear which cookies the origin sets through the others"


class OriginCookies:
    """It outlives reloads. Change it through `CookiePolicy`, which forgets its verdicts when it does."""

    def __init__(self) -> None:
        self.names: frozenset[bytes] = frozenset()
        self.read: frozenset[bytes] = frozenset()  # those that were seen to change a page
        self.gaps: set[Gap] = set()

    def may_include(self, name: bytes) -> bool:
        return bool(self.gaps) or name[:_LONGEST_NAME] in self.names

    def replace(self, names: Iterable[bytes]) -> None:
        self.names = frozenset(sorted({name[:_LONGEST_NAME] for name in names})[:MOST_NAMES])
        self.mark(Gap.FULL, len(self.names) == MOST_NAMES)

    def mark(self, gap: Gap, present: bool) -> None:
        (self.gaps.add if present else self.gaps.discard)(gap)
