"""Functionally related pages (step 9 of section 4.1), which the paper leaves to be grouped by hand."""

from collections.abc import Sequence

from ..arrays import Array
from ..blend.layout import folder_of
from ..logs.column import Column

_DEPTH = 2


def groups_of(pages: Sequence[str]) -> Array:
    """Each page's group: its folder, two levels deep at most, or its script. One with neither is alone."""
    return Column.of(
        ["/".join(folder_of(page).split("/")[: _DEPTH + 1]) or page.rstrip("/") for page in pages]
    ).codes
