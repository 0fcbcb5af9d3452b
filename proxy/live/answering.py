"""The sending half of a visitor's connection: whole replies, streamed ones, and ways to end."""

import asyncio
import fcntl
import socket
import struct
import termios
from time import time
from typing import TYPE_CHECKING

from ..core.reply import Reply, with_lines
from ..core.request import Request
from .front import Front
from .upload import LAST_CHUNK, Upload, as_chunk

if TYPE_CHECKING:
    from .exchange import Exchange

PIECE = 512 * 1024  # a stored body is written this much at a time, since TLS copies what it is given
_LINGER, _LINGER_OVER_TLS = 5, 0.5


class Answering(asyncio.Protocol):
    __slots__ = (
        "_buffer", "_chunked", "_closing", "_front", "_idle", "_keeps", "_owed", "_reply", "_request",
        "_rest", "_sent", "_since", "_upload", "exchange", "has_ended", "is_backed_up", "secure",
        "transport",
    )  # fmt: skip

    transport: asyncio.Transport
    _since: float  # the latest progress, for timeouts

    def __init__(self, front: Front, secure: bool) -> None:
        self._front = front
        self.secure = secure
        self.exchange: Exchange | None = None  # while the origin is working on this visitor's own request
        self.is_backed_up = False
        self._buffer = bytearray()  # received and not yet read
        self._idle = True  # nothing is buffered, under way or waiting to be written
        self._closing = False
        self.has_ended = False  # the visitor has sent all that it will
        self._request: Request | None = None
        self._upload: Upload | None = None
        self._reply: Reply | None = None  # once an answer has begun that takes more than one write
        self._rest: memoryview | None = None
        self._chunked = False
        self._keeps = True
        self._sent = 0
        self._owed = 0

    def advance(self) -> None:
        """Makes what progress the buffer, the origin and the visitor's reading allow."""
        raise NotImplementedError

    def pause_writing(self) -> None:
        self.is_backed_up, self._idle = True, False
        if self.exchange is not None:
            self.exchange.pace()

    def resume_writing(self) -> None:
        self.is_backed_up = False
        self._since = time()
        self._owe(len(self._rest or b""))
        if self.exchange is not None:
            self.exchange.pace()
        self._front.soon(self.advance)

    def _owe(self, size: int) -> None:
        """Keeps count of the bytes that are in memory only because this visitor is slow."""
        self._front.traffic.owed += size - self._owed
        self._owed = size

    def awaits(self, request: Request) -> bool:
        return self._request is request

    def answer(self, request: Request, reply: Reply) -> None:
        """A whole reply that was not there at once."""
        if self._request is request and not self.transport.is_closing():
            self._since = time()
            self._send(request, reply)
            self._carry_on()

    def _send(self, request: Request, reply: Reply) -> None:
        if self._send_at_once(request, reply):
            self._front.traffic.answered((request, reply, None))
        else:
            self._send_in_pieces(request, reply)

    def _send_at_once(self, request: Request, reply: Reply) -> bool:
        """The usual case: a GET whose reply takes one write."""
        line, head, body = request.line, reply.head, reply.body or b""
        if not line.is_get or len(body) > PIECE:
            return False
        self._request = None
        if line.http11 and request.profile.usual and not self._front.stopping:
            self.transport.writelines((head, body))
        else:
            self.transport.writelines((self._addressed(request, head, framed=True), body))
            if not self._keeps:
                self._close()
        return True

    def _send_in_pieces(self, request: Request, reply: Reply) -> None:
        line, head, body = request.line, reply.head, reply.body or b""
        self._request, self._reply, self._sent = request, reply, 0
        head = self._addressed(request, head, framed=True)
        whole = memoryview(b"" if line.method == "HEAD" else body)
        self._rest, self._idle = whole[PIECE:], False
        self._sent = len(whole) - len(self._rest)
        self.transport.writelines((head, whole[:PIECE]))
        while self._rest is not None and self._send_piece():
            pass
        self._owe(len(whole) if self._rest else 0)

    def _send_piece(self) -> bool:
        assert self._rest is not None
        if not self._rest:
            self._owe(0)
            self._finish()
        elif self.is_backed_up or self.transport.is_closing():
            return False
        else:
            piece, self._rest = self._rest[:PIECE], self._rest[PIECE:]
            self._sent += len(piece)
            self.transport.write(piece)
        return True

    def _addressed(self, request: Request, head: bytes, framed: bool) -> bytes:
        """Decides whether the connection outlives this answer, and has the head say so."""
        line, profile = request.line, request.profile
        wanted = (line.http11 or profile.keeps_alive) and not profile.closes
        self._keeps = wanted and framed and self._upload is None and not self._front.stopping
        if not self._keeps:
            return with_lines(head, b"Connection: close\r\n")
        return head if line.http11 else with_lines(head, b"Connection: keep-alive\r\n")

    def open_stream(self, reply: Reply, has_end: bool) -> bytes:
        """Returns the head, to go with the first `stream`. `has_end` is whether the head states a length."""
        assert self._request is not None
        self._reply, self._sent = reply, 0
        if reply.status == 101:
            self._chunked = self._keeps = False
            return with_lines(reply.head, b"Connection: upgrade\r\nUpgrade: websocket\r\n")
        self._chunked = not has_end and self._request.line.http11
        head = with_lines(reply.head, b"Transfer-Encoding: chunked\r\n") if self._chunked else reply.head
        return self._addressed(self._request, head, has_end or self._chunked)

    def interim(self, head: bytes) -> None:
        if not self.transport.is_closing() and not self.is_backed_up:
            self.transport.write(head)

    def stream(self, head: bytes, pieces: list[bytes], done: bool) -> None:
        size = sum(map(len, pieces))
        self._sent += size
        if self.is_backed_up:
            self._owe(self._owed + size)
        if self._chunked:
            pieces = [*as_chunk(pieces), LAST_CHUNK] if done else as_chunk(pieces)
        if not self.transport.is_closing():
            self.transport.writelines((head, *pieces))
        if done:
            self._finish()
            self._carry_on()

    def _finish(self) -> None:
        assert self._request and self._reply
        self._front.traffic.answered((self._request, self._reply, self._sent))
        self._request = self._reply = self._rest = self.exchange = None
        self._since = time()
        if not self._keeps or self._front.stopping:
            self._close()
        else:
            self._idle = not self._buffer and not self.is_backed_up

    def _carry_on(self) -> None:
        if self._buffer or self.has_ended:
            # Later, so that the engine finishes with this answer before it hears of the next request.
            self._front.soon(self.advance)
        else:
            self._idle = self._request is None and not self._closing and not self.is_backed_up

    def cut(self) -> None:
        """Ends an answer early in a way that the visitor can tell from its end."""
        if self._keeps or self._chunked or (self._reply and b"\r\nContent-Length:" in self._reply.head):
            self._abandon()
            self._close()
        else:
            self.abort()

    def abort(self) -> None:
        self._closing, self._idle = True, False
        try:
            no_linger = struct.pack("ii", 1, 0)
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        except (OSError, AttributeError):
            pass  # already closed
        self.transport.abort()

    def _unacknowledged(self) -> int:
        """Bytes that the kernel still holds. They show progress that a transport's own buffer hides."""
        try:
            number = self.transport.get_extra_info("socket").fileno()
            return struct.unpack("i", fcntl.ioctl(number, termios.TIOCOUTQ, bytes(4)))[0]
        except (OSError, AttributeError, ValueError):
            return 0

    def _abandon(self) -> None:
        request, reply, exchange = self._request, self._reply, self.exchange
        self._request = self._reply = self._rest = self.exchange = None
        if request is not None:
            gone = reply or Reply.of_hang_up()
            self._front.traffic.answered((request, gone, self._sent if reply else 0))
        if exchange is not None:
            exchange.visitor_left()

    def _close(self, unread: bool = False) -> None:
        self._closing, self._idle, self._since = True, False, time()
        unread = unread or self._upload is not None or bool(self._buffer)
        self._buffer.clear()
        if unread and not self.has_ended and not self.transport.is_closing():
            # Closing on unread bytes sends a reset, which can overtake the answer. Drain them a moment.
            self.transport.resume_reading()
            if self.transport.can_write_eof():
                self.transport.write_eof()
            asyncio.get_running_loop().call_later(
                _LINGER_OVER_TLS if self.secure else _LINGER, self.transport.close
            )
        else:
            self.transport.close()
