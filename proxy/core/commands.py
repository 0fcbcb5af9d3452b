"""What the engine asks of whoever drives it."""

from typing import NamedTuple

from .entry import Entry
from .flight import Flight
from .purge import Purge
from .reply import Reply
from .request import Request


class Fetch(NamedTuple):
    """Send `flight.head()`, then report to `Engine.landings`."""

    flight: Flight


class Answer(NamedTuple):
    request: Request
    reply: Reply


class Prepare(NamedTuple):
    """Make the entry's other codings and read its links, then call `Engine.prepared`."""

    entry: Entry
    urgent: bool = False


class Announce(NamedTuple):
    """This purge was applied here, and any other node needs it too."""

    purge: Purge


class Confirm(NamedTuple):
    """Sweep the store until this purge's count is whole, then answer the request with its confirmation."""

    request: Request
    purge: Purge


class LogView(NamedTuple):
    """A page that the browser had prefetched was opened. No request came for it, so log this one."""

    request: Request
    reply: Reply


Command = Fetch | Answer | Prepare | Announce | Confirm | LogView
