"""One visitor's connection: cutting its bytes into requests and answering them in order."""

import asyncio
import logging
import socket
import struct
from time import time
from typing import TYPE_CHECKING, cast

from ..core.profile import CHUNKED, BadRequest
from ..core.reasons import Reason
from ..core.reply import Reply, own_reply, with_lines
from ..core.request import Request
from .front import Front
from .upload import LAST_CHUNK, Upload, as_chunk

if TYPE_CHECKING:
    from .exchange import Exchange

PIECE = 512 * 1024  # a stored body is written this much at a time, since TLS copies what it is given
_SMALL_BODY = 64 * 1024  # arrives whole before the origin is troubled
_MOST_BUFFERED = 256 * 1024
_REQUESTS_A_TURN = 64
_LINGER = 5

_log = logging.getLogger(__name__)


class Connection(asyncio.Protocol):
    __slots__ = (
        "_buffer", "_chunked", "_closing", "_ended", "_front", "_held", "_idle", "_keeps", "_reading",
        "_reply", "_request", "_rest", "_searched", "_sent", "_since", "_unsent", "_upload", "exchange",
        "is_backed_up", "peer", "reader", "secure", "transport",
    )  # fmt: skip

    def __init__(self, front: Front, secure: bool = False) -> None:
        self._front = front
        self.secure = secure
        self.exchange: Exchange | None = None  # while the origin is working on this visitor's own request
        self.is_backed_up = False
        self._buffer = bytearray()
        self._searched = 0
        self._idle = True  # nothing is buffered, under way or waiting to be written
        self._reading = True
        self._closing = False
        self._ended = False  # the visitor has sent all that it will
        self._request: Request | None = None
        self._held = False  # the request waits for its small body, or its first chunk
        self._upload: Upload | None = None
        self._reply: Reply | None = None  # once a streamed answer has begun
        self._rest: memoryview | None = None
        self._chunked = False
        self._keeps = True
        self._sent = 0
        self._unsent = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        front = self._front
        self.transport = cast(asyncio.Transport, transport)
        self.peer: str = (transport.get_extra_info("peername") or ("0.0.0.0",))[0].removeprefix("::ffff:")
        self.reader = front.reader_for(self.peer, self.secure)
        self._since = time()
        front.connections.add(self)
        if len(front.connections) > front.limits.connections:
            self._refuse(503, "there are too many connections", Reason.BUSY)

    def connection_lost(self, exc: Exception | None) -> None:
        self._front.connections.discard(self)
        self._closing = True
        self._abandon()

    def eof_received(self) -> bool:
        """Some clients close their sending side and then wait for the answer."""
        self._ended = True
        waiting = self._request is not None and self._reply is None and self._upload is None
        return not self.secure and not self._closing and (waiting or self.is_backed_up or self._has_head())

    def pause_writing(self) -> None:
        self.is_backed_up, self._idle = True, False
        if self.exchange is not None:
            self.exchange.pace()

    def resume_writing(self) -> None:
        self.is_backed_up = False
        self._since = time()
        if self.exchange is not None:
            self.exchange.pace()
        asyncio.get_running_loop().call_soon(self.advance)

    # Requests in

    def data_received(self, data: bytes) -> None:
        if self._idle:
            self._since = now = time()
            request = self.reader.read(data, self.peer, now, False)
            if request is not None:
                self._begin(request)
                return
            self._idle = False
        if not self._closing:
            self._buffer += data
            self.advance()

    def advance(self) -> None:
        """Makes what progress the buffer, the origin and the visitor's reading allow."""
        try:
            for _ in range(_REQUESTS_A_TURN):
                if self._closing or not self._step():
                    break
            else:
                asyncio.get_running_loop().call_soon(self.advance)
        except BadRequest as refusal:
            self._refuse(refusal.status, str(refusal))
        if self._closing:
            return
        at_rest = self._request is None and self._rest is None and not self.is_backed_up
        self._idle = at_rest and not self._buffer
        if at_rest and self._ended and not self._has_head():
            self._close()
        elif self._reading != (
            reading := len(self._buffer) <= max(_MOST_BUFFERED, self._front.limits.head_size)
        ):
            self._reading = reading
            self.transport.resume_reading() if reading else self.transport.pause_reading()

    def _step(self) -> bool:
        if self._rest is not None:
            return self._send_piece()
        if self._request is None:
            return bool(self._buffer) and not self.is_backed_up and self._read_head()
        if self._held:
            length = self._request.profile.body_length
            if len(self._buffer) < max(length, 1):
                return False
            if length == CHUNKED:
                Upload(length).take(bytes(self._buffer))  # so that one malformed from the start goes nowhere
            self._held = False
            self._begin(self._request)
            return True
        if self._buffer and self.exchange is not None and self.exchange.takes_more:
            self._send_on(self.exchange)
        return False

    def _has_head(self) -> bool:
        return b"\r\n\r\n" in self._buffer

    def _read_head(self) -> bool:
        buffer = self._buffer
        if buffer[0] in b"\r\n":  # RFC 9112 §2.2
            buffer[:] = buffer.lstrip(b"\r\n")
        end = buffer.find(b"\r\n\r\n", self._searched) + 4
        if (end if end > 3 else len(buffer)) > self._front.limits.head_size:
            raise BadRequest(431, f"the request's head is over {self._front.limits.head_size} bytes")
        if end == 3:
            if buffer and (not buffer[:1].isalpha() or buffer.find(b"\n\n", self._searched) >= 0):
                raise BadRequest(400, "this is not HTTP/1.1 with lines that end in CRLF")
            self._searched = max(0, len(buffer) - 3)
            return False
        self._since, self._searched = time(), 0
        request = self.reader.read(bytes(buffer[:end]), self.peer, self._since)
        assert request is not None
        del buffer[:end]
        if length := request.profile.body_length:
            self._upload = Upload(length)
            if request.profile.expects and request.line.http11 and not buffer:
                self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            if length <= _SMALL_BODY:
                self._request, self._held = request, True
                return True
        self._begin(request)
        return True

    def _begin(self, request: Request) -> None:
        front = self._front
        try:
            reply = front.engine.handle(request, request.time)
        except Exception:
            _log.exception("A request could not be handled.")
            reply = own_reply(500, None, request.time, "500 Internal Server Error\n")
        if reply is None:
            self._request, self._idle, request.caller = request, False, self
        else:
            self._send(request, reply)
        if front.engine.commands:
            front.obey()

    def _send_on(self, exchange: "Exchange") -> None:
        if self._upload is not None:
            pieces, used = self._upload.take(bytes(self._buffer))
            if self._upload.done:
                self._upload = None
        elif exchange.is_tunnel:
            pieces, used = [bytes(self._buffer)], len(self._buffer)
        else:
            return
        del self._buffer[:used]
        self._since = time()
        exchange.send(pieces)

    @property
    def is_uploading(self) -> bool:
        return self._upload is not None

    # Answers out

    def awaits(self, request: Request) -> bool:
        return self._request is request

    def answer(self, request: Request, reply: Reply) -> None:
        """A whole reply that was not there at once."""
        if self._request is request and not self.transport.is_closing():
            self._since = time()
            self._send(request, reply)
            self._carry_on()

    def _send(self, request: Request, reply: Reply) -> None:
        line, head, body = request.line, reply.head, reply.body or b""
        if line.usual and request.profile.usual and len(body) <= PIECE and not self._front.stopping:
            self._request = None
            self.transport.writelines((head, body))
            self._front.traffic.answered(request, reply)
            return
        self._request, self._reply, self._sent = request, reply, 0
        head = self._addressed(request, head, framed=True)
        whole = memoryview(b"" if line.method == "HEAD" else body)
        self._rest, self._idle = whole[PIECE:], False
        self._sent = len(whole) - len(self._rest)
        self.transport.writelines((head, whole[:PIECE]))
        while self._rest is not None and self._send_piece():
            pass

    def _send_piece(self) -> bool:
        assert self._rest is not None
        if not self._rest:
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
        self._sent += sum(map(len, pieces))
        if self._chunked:
            pieces = [*as_chunk(pieces), LAST_CHUNK] if done else as_chunk(pieces)
        if not self.transport.is_closing():
            self.transport.writelines((head, *pieces))
        if done:
            self._finish()
            self._carry_on()

    def _finish(self) -> None:
        assert self._request and self._reply
        self._front.traffic.answered(self._request, self._reply, self._sent)
        self._request = self._reply = self._rest = self.exchange = None
        self._since = time()
        if not self._keeps or self._front.stopping:
            self._close()
        else:
            self._idle = not self._buffer and not self.is_backed_up

    def _carry_on(self) -> None:
        if self._buffer or self._ended:
            # Later, so that the engine finishes with this answer before it hears of the next request.
            asyncio.get_running_loop().call_soon(self.advance)
        else:
            self._idle = self._request is None and not self._closing and not self.is_backed_up

    # Endings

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

    def _abandon(self) -> None:
        request, reply, exchange = self._request, self._reply, self.exchange
        self._request = self._reply = self._rest = self.exchange = None
        if request is not None:
            gone = reply or Reply.of_hang_up()
            self._front.traffic.answered(request, gone, self._sent if reply else 0)
        if exchange is not None:
            exchange.visitor_left()

    def _refuse(self, status: int, why: str, reason: Reason = Reason.BAD_REQUEST) -> None:
        if self._reply is not None:
            self.abort()
            return
        now = time()
        reply = own_reply(status, reason, now, f"{status}: {why}\n")
        request, self._request = self._request, None
        if request is None:
            self._front.traffic.unread(self.peer, bytes(self._buffer[:256]), reply, now)
        else:
            self._front.traffic.answered(request, reply)
        self._abandon()
        self.transport.writelines((with_lines(reply.head, b"Connection: close\r\n"), reply.body or b""))
        self._close(unread=True)

    def _close(self, unread: bool = False) -> None:
        self._closing, self._idle, self._since = True, False, time()
        unread = unread or self._upload is not None or bool(self._buffer)
        self._buffer.clear()
        if unread and not self._ended and not self.transport.is_closing():
            # Closing on unread bytes sends a reset, which can overtake the answer. Drain them a moment.
            self.transport.resume_reading()
            if self.transport.can_write_eof():
                self.transport.write_eof()
            asyncio.get_running_loop().call_later(_LINGER if not self.secure else 0.5, self.transport.close)
        else:
            self.transport.close()

    def close_if_at_rest(self, now: float) -> None:
        """For a stop. A connection used a moment ago may have its next request on the wire."""
        if self._idle and now - self._since > 0.25:
            self._close()
        elif self.exchange is not None and self.exchange.is_endless:
            self.cut()

    def check_time(self, now: float) -> None:
        limits, waited = self._front.limits, now - self._since
        unsent = self.transport.get_write_buffer_size()
        if unsent != self._unsent:
            self._unsent, self._since = unsent, now
        elif unsent or self.is_backed_up or self._closing:
            if waited > limits.stall_timeout:
                self.abort()
        elif self._idle:
            if waited > limits.idle_timeout:
                self._close()
        elif self._request is None:
            if waited > limits.head_timeout:
                self._refuse(408, f"the request's head took over {limits.head_timeout:g} s")
        elif waited > limits.stall_timeout and (self._held or (self.is_uploading and not self._buffer)):
            self._refuse(408, f"the request's body stalled for {limits.stall_timeout:g} s")
