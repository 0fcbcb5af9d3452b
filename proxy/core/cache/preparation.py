"""The slow work on a stored body. It reads only what never changes in an entry, so a thread may do it."""

from collections.abc import Callable

from ....model.links import links_in
from ....model.pages import PageOf
from ..http.codings import decode, other_codings
from .entry import Entry


def prepare(
    entry: Entry, largest: int, page_of: PageOf, rest: Callable[[], None] = lambda: None
) -> tuple[dict[bytes, bytes], bytes]:
    """The entry's other codings, and the pages it links to between newlines. It rests between steps."""
    coding = entry.original.coding
    plain = decode(entry.original.content, coding, largest)
    if plain is None:
        return {}, b""
    contents = other_codings(plain, coding, rest) if entry.recodable else {}
    # A page that only one address may see must not vouch for the URLs in it.
    if not entry.is_page or entry.address is not None:
        return contents, b""
    rest()
    return contents, "\n".join(["", *links_in(plain, entry.key.host, entry.key.page, page_of), ""]).encode()
