"""One request, as any access log tells it."""

from enum import StrEnum
from typing import NamedTuple


class Purpose(StrEnum):
    """Why a request was made. Only forecache's own log knows."""

    UNKNOWN = "-"
    NAVIGATE = "navigate"  # the browser says that it is opening a page
    EMBED = "embed"  # an asset, a frame or a script's call
    PREFETCH = "prefetch"  # a browser's guess, which may never be opened
    HINTED = "hinted"  # a click on a page that the browser had prefetched
    WARM = "warm"  # forecache's own fetch


class Record(NamedTuple):
    """A text field is "" where the log has none."""

    time: float
    client: str
    method: str
    target: str
    status: int
    size: int = 0
    referrer: str = ""
    agent: str = ""
    host: str = ""
    content_type: str = ""
    purpose: Purpose = Purpose.UNKNOWN
    outcome: str = ""
    origin_time: float | None = None
