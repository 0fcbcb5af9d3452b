"""A body that is collected for the store. A slow visitor reads from it, and so needs no copy."""

from io import BytesIO

from ...core.http.reasons import Outcome, Reason
from ...core.http.reply import Reply, cache_status
from ...core.request.profile import Key
from ..downstream.transit import LARGEST_PIECE, Transit


class Spool:
    __slots__ = ("_buffer", "_key", "_later", "_reserved", "_sealed", "_sent", "_transit", "size")

    def __init__(self, transit: Transit, key: Key) -> None:
        self._transit, self._key = transit, key
        self._buffer = BytesIO()  # gives its bytes up without copying them, unlike a list or a bytearray
        self._sealed: bytes | None = None
        self._later: list[bytes] = []  # came after collecting had stopped
        self.size = self._sent = self._reserved = 0

    def reserve(self, size: int) -> bool:
        """Returns whether there is room for a body of that size in all. A small one always has it."""
        if (more := size - self._reserved) > 0:
            if size > LARGEST_PIECE and not self._transit.has_room(more):
                return False
            self._reserved = size
            self._transit.reserve(more)
        return True

    def add(self, pieces: list[bytes], is_sent: bool) -> None:
        """`is_sent` is whether the visitor gets them directly."""
        if self._sealed is not None:
            self._later += pieces
            return
        self._buffer.writelines(pieces)
        self.size = self._buffer.tell()
        if is_sent:
            self._sent = self.size

    def seal(self) -> bytes:
        """Ends the collecting. The body stays in memory until `close`."""
        self._sealed = self._buffer.getvalue()
        self._buffer.close()
        self._transit.reserve(-self._reserved)
        self._transit.hold(self._sealed, self._key)
        return self._sealed

    @property
    def is_drained(self) -> bool:
        return self._sent == self.size and not self._later

    def take(self) -> list[bytes]:
        """The next of what the visitor has yet to get."""
        if self._sent == self.size:
            pieces, self._later = self._later, []
            return pieces
        start, self._sent = self._sent, min(self.size, self._sent + self._transit.piece)
        if self._sealed is not None:
            return [self._sealed[start : self._sent]]
        with self._buffer.getbuffer() as view:
            return [bytes(view[start : self._sent])]

    def close(self) -> None:
        assert self._sealed is not None
        self._transit.release(self._sealed)


def without_room(reply: Reply) -> Reply:
    """The same head, for a body that will not be collected after all."""
    name, value = cache_status("", Reason.BUSY)
    ours, _, detail = value.partition(b";")
    fields = [
        (name, told.replace(b"; stored", b";" + detail))
        if each == name and told.startswith(ours)
        else (each, told)
        for each, told in reply.fields
    ]
    waited = reply.origin_time
    return Reply(
        reply.status, fields, None, Outcome.PASS, Reason.BUSY, waited, reply.media_type, reply.phrase
    )
