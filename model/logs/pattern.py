"""Field extraction by a regular expression, a block of lines at a time."""

import re
from collections.abc import Sequence

from .fields import ABSENT


def with_plain_quotes(text: str) -> str:
    """Apache's escapes spelt as nginx's, so that every quote left is the edge of a field."""
    return text.replace("\\\\", r"\x5C").replace('\\"', r"\x22") if "\\" in text else text


def originals(text: str, changed: str, rest: str) -> str:
    """The lines of `text` that are in `rest` once they are changed, as `changed` has them line for line."""
    if changed is text or not rest:
        return rest
    unread = set(rest.split("\n"))
    pairs = zip(text.split("\n")[:-1], changed.split("\n"), strict=False)
    return "".join(line + "\n" for line, form in pairs if form in unread)


def cut_into_cells(
    pattern: re.Pattern[str], names: Sequence[str], text: str
) -> tuple[dict[str, list[str]], str]:
    """The cells of each of the pattern's groups, and the lines that it did not match."""
    parts = pattern.split(text)
    width = len(names) + 1
    cells = {name: parts[place::width] for place, name in enumerate(names, 1)}
    for name in cells.keys() & {"referrer", "agent"}:
        if not all(cells[name]):
            cells[name] = [ABSENT if cell is None else cell for cell in cells[name]]
    return cells, "".join(parts[::width])
