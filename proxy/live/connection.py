"""One visitor's connection: cutting its bytes into requests, one at a time, within the limits."""

import asyncio
import logging
from time import time
from typing import TYPE_CHECKING, cast

from ..core.profile import CHUNKED, BadRequest
from ..core.reasons import Reason
from ..core.reply import Reply, own_reply, with_lines
from ..core.request import Request
from .accesslog import Answered
from .answering import Answering
from .front import Front
from .upload import Upload

if TYPE_CHECKING:
    from .exchange import Exchange

_SMALL_BODY = 64 * 1024  # arrives whole before the origin is troubled
_MOST_BUFFERED = 256 * 1024
_REQUESTS_A_TURN = 64

_log = logging.getLogger(__name__)


class Connection(Answering):
    __slots__ = ("_arrived", "_held", "_reading", "_searched", "_unsent", "peer", "reader")

    def __init__(self, front: Front, secure: bool = False) -> None:
        super().__init__(front, secure)
        self._arrived = b""  # for the next turn
        self._held = False  # the request waits for its small body, or its first chunk
        self._reading = True
        self._searched = 0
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
        if self._owed or self._request is not None:
            self._owe(0)
            self._abandon()

    def eof_received(self) -> bool:
        """Some clients close their sending side and then wait for the answer."""
        self.has_ended = True
        self._gather()
        whole = self._upload is None or (bool(self._buffer) and not self._held)
        waiting = self._request is not None and self._reply is None and whole
        return not self.secure and not self._closing and (waiting or self.is_backed_up or self._has_head())

    def data_received(self, data: bytes) -> None:
        front = self._front
        if self._idle and len(data) <= front.usual_head:
            self._idle, self._arrived = False, data
            if not front.arrivals:
                front.soon(self._take_turn, front)
            front.arrivals.append(self)
        elif not self._closing:
            if self._idle:
                self._idle, self._since = False, time()
            self._gather(data)
            self.advance()

    def _gather(self, data: bytes = b"") -> None:
        self._buffer += self._arrived
        self._buffer += data
        self._arrived = b""

    @staticmethod
    def _take_turn(front: Front) -> None:
        """Decides for all that one poll brought, and then writes for all. The processor's caches stay
        warm with one kind of work at a time."""
        now, arrivals, front.arrivals = time(), front.arrivals, []
        ready: list[tuple[Connection, Request, Reply]] = []
        for connection in arrivals:
            try:
                connection._since = now
                request = connection.reader.read(connection._arrived, connection.peer, now, False)
                if request is None or connection._closing:
                    connection.advance()
                    continue
                connection._arrived = b""
                if (reply := front.engine.handle(request, now)) is None:
                    connection._request, request.caller = request, connection
                else:
                    ready.append((connection, request, reply))
            except Exception:
                connection._fail()
        sent: list[Answered] = []
        for connection, request, reply in ready:
            try:
                connection._idle = True
                if connection._send_at_once(request, reply):
                    sent.append((request, reply, None))
                else:
                    connection._send_in_pieces(request, reply)
            except Exception:
                connection._fail()
        if sent:
            front.traffic.answered(*sent)
        front.obey()

    def _fail(self) -> None:
        """A fault with one visitor must not strand the others in its turn."""
        if not self.transport.is_closing():
            _log.exception("A request could not be handled.")
        self.abort()

    def advance(self) -> None:
        self._gather()
        try:
            for _ in range(_REQUESTS_A_TURN):
                if self._closing or self.transport.is_closing() or not self._step():
                    break
            else:
                self._front.soon(self.advance)
        except BadRequest as refusal:
            self._refuse(refusal.status, str(refusal))
        except Exception:
            self._fail()
        if self._closing or self.transport.is_closing():
            return
        at_rest = self._request is None and self._rest is None and not self.is_backed_up
        self._idle = at_rest and not self._buffer
        has_room = len(self._buffer) <= max(_MOST_BUFFERED, self._front.limits.head_size)
        if self.has_ended and (not self._has_head() if at_rest else self.is_uploading and not self._buffer):
            self._close()
        elif has_room and not self._reading:
            self.transport.resume_reading()
        elif self._reading and not has_room:
            self.transport.pause_reading()
        self._reading = has_room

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
        if (reply := self._front.engine.handle(request, request.time)) is None:
            self._request, request.caller = request, self
        else:
            self._send(request, reply)
        self._front.obey()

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

    def _refuse(self, status: int, why: str, reason: Reason = Reason.BAD_REQUEST) -> None:
        if self._reply is not None or self.transport.is_closing():
            self.abort()
            return
        now = time()
        reply = own_reply(status, reason, now, f"{status}: {why}\n")
        request, self._request = self._request, None
        if request is None:
            self._front.traffic.unread(self.peer, bytes(self._buffer[:256]), reply, now)
        else:
            self._front.traffic.answered((request, reply, None))
        self._abandon()
        self.transport.writelines((with_lines(reply.head, b"Connection: close\r\n"), reply.body or b""))
        self._close(unread=True)

    def close_if_at_rest(self, now: float) -> None:
        """For a stop. A connection used a moment ago may have its next request on the wire."""
        if self._idle and now - self._since > 0.25:
            self._close()
        elif self.exchange is not None and self.exchange.is_endless:
            self.cut()

    def check_time(self, now: float) -> None:
        limits, waited = self._front.limits, now - self._since
        unsent = self.transport.get_write_buffer_size()
        if unsent or self.is_backed_up or self._closing:
            unsent += self._unacknowledged()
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
