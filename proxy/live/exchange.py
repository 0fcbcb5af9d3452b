"""Carries one flight: the request to the origin, the answer to its visitor and to the store."""

import logging
from time import time
from typing import TYPE_CHECKING

from ..core.fields import serialise
from ..core.flight import Flight, Kind
from ..core.policy import largest_body
from ..core.reasons import Reason
from ..core.reply import status_line
from ..core.response import BODILESS, Response
from .connection import Connection
from .origin_connection import OriginConnection

if TYPE_CHECKING:
    from .dispatcher import Dispatcher

_ENDLESS_TIMEOUT = 3600
_HELD_UP_BY_VISITOR = 5
_LARGE_BODY = 256 * 1024
_LONGEST_ROBOTS = 512 * 1024

_log = logging.getLogger(__name__)


class Exchange:
    __slots__ = (
        "_body", "_connection", "_dispatcher", "_paused", "_robots", "_size", "_streaming", "_visitor",
        "flight", "is_endless", "is_sent", "is_tunnel", "retried",
    )  # fmt: skip

    def __init__(self, flight: Flight, dispatcher: "Dispatcher") -> None:
        self.flight = flight
        self.retried = False
        self.is_tunnel = False
        self.is_endless = False
        self.is_sent = not flight.request.profile.body_length
        self._dispatcher = dispatcher
        self._connection: OriginConnection | None = None
        self._streaming = False
        self._paused = False
        self._body: list[bytes] | None = None  # while it is being collected for the store
        self._size = 0
        self._robots: bytearray | None = None
        self._visitor: Connection | None = None
        if flight.leader is not None and flight.leader.caller.awaits(flight.leader):
            self._visitor = visitor = flight.leader.caller
            visitor.exchange = self

    @property
    def is_for_person(self) -> bool:
        return self.flight.request.profile.agent.crawler is None and not self.flight.warming

    @property
    def may_repeat(self) -> bool:
        return self.flight.request.line.reads and not self.flight.request.profile.body_length

    @property
    def is_wanted(self) -> bool:
        return self._visitor is not None or self.flight.kind is not Kind.PASS

    @property
    def is_forsaken(self) -> bool:
        """Whether its only visitor has left, or has at least closed their side, while it was queued."""
        flight = self.flight
        if flight.leader is None or flight.waiters:
            return False
        return self._visitor is None or (self._visitor.has_ended and self.may_repeat)

    @property
    def leaves_connection_clean(self) -> bool:
        """An origin that ignores a body reads it as the next request. NTLM logs the connection in."""
        profile = self.flight.request.profile
        return not profile.body_length and not profile.binds_connection

    @property
    def takes_more(self) -> bool:
        return self._connection is not None and not self._connection.is_backed_up

    # Towards the origin

    def attach(self, connection: OriginConnection) -> None:
        flight = self.flight
        self._connection = connection
        connection.begin(self, flight.kind is not Kind.PASS or flight.request.line.method != "HEAD")
        if not self.is_wanted:
            self._drop()
        elif connection.transport.is_closing():
            connection.fail(Reason.BROKEN)
        else:
            connection.transport.write(flight.head())
            if not self.is_sent:
                self.origin_drained()

    def send(self, pieces: list[bytes]) -> None:
        assert self._connection and self._visitor
        self.is_sent = not self._visitor.is_uploading
        self._connection.since = time()
        if not self._connection.transport.is_closing():
            self._connection.transport.writelines(pieces)

    def origin_drained(self) -> None:
        if self._visitor is not None:
            self._visitor.advance()

    # From the origin

    def interim(self, response: Response) -> None:
        visitor = self._visitor
        if visitor is not None and response.status != 100 and self.flight.request.line.http11:
            head = status_line(response.status, response.phrase) + serialise(response.fields)
            visitor.interim(head + b"\r\n")

    def received(self, response: Response | None, pieces: list[bytes], done: bool) -> None:
        if done:
            self._connection = None
        try:
            self._carry(response, pieces, done)
        except Exception:
            _log.exception("An answer from the origin could not be handled.")
            self._drop()
            if self._visitor is not None:
                self._visitor.abort()
            self.failed(Reason.BROKEN)
        self._dispatcher.obey()

    def _carry(self, response: Response | None, pieces: list[bytes], done: bool) -> None:
        head = b"" if response is None else self._land(response)
        if self._robots is not None:
            self._copy_robots(self._robots, pieces, done)
        if self._body is not None:
            self._collect(self._body, pieces, done)
        if self._visitor is not None:
            self._visitor.stream(head, pieces, done)
            if self.is_tunnel and head:
                self.origin_drained()
        elif self._body is None:
            self._drop()

    def _land(self, response: Response) -> bytes:
        """Tells the engine, and returns the head for the visitor if the origin's body is theirs."""
        flight, visitor = self.flight, self._visitor
        reply = self._dispatcher.engine.landings.responded(flight, response, time())
        self._dispatcher.responded(flight, response)
        if flight.request.line.page == "/robots.txt" and flight.request.line.is_get:
            self._robots = bytearray()
        if flight.terms is not None:
            self._body = []
        if reply is None or visitor is None:
            self._part_from_visitor()
            return b""
        self._streaming = True
        self.is_tunnel = response.status == 101
        if self.is_tunnel or response.media_type == "text/event-stream":
            self.is_endless = True
            self._dispatcher.origin.set_aside(self)
        if flight.request.line.method != "HEAD":
            return visitor.open_stream(reply, response.length is not None or response.status in BODILESS)
        # A stored copy is refreshed with GET, whose body is not for this visitor.
        self._part_from_visitor()
        visitor.stream(visitor.open_stream(reply, has_end=True), [], done=True)
        return b""

    def _collect(self, body: list[bytes], pieces: list[bytes], done: bool) -> None:
        dispatcher, size = self._dispatcher, sum(map(len, pieces))
        body += pieces
        self._size += size
        dispatcher.collecting += size
        if self._size > largest_body(dispatcher.engine.settings.cache):
            self._give_up(Reason.TOO_LARGE)
        elif done:
            self._stop_collecting()
            dispatcher.finished(self.flight, b"".join(body))
        elif self._size > _LARGE_BODY and dispatcher.collects_too_much:
            self._give_up(Reason.BUSY)

    def _copy_robots(self, copy: bytearray, pieces: list[bytes], done: bool) -> None:
        """Stored or not, it is what crawlers are held against."""
        if len(copy) < _LONGEST_ROBOTS:
            copy += b"".join(pieces)
        if done and self.flight.response is not None:
            self._dispatcher.on_robots(self.flight.request.profile.host, self.flight.response, bytes(copy))

    def _stop_collecting(self) -> None:
        self._dispatcher.collecting -= self._size
        self._body, self._size = None, 0

    def _give_up(self, reason: Reason) -> None:
        self._stop_collecting()
        self._dispatcher.engine.landings.overflowed(self.flight, reason, time())
        self.pace()

    def pace(self) -> None:
        """A body for the store is read at the origin's pace, any other at the visitor's."""
        paused = self._body is None and self._visitor is not None and self._visitor.is_backed_up
        if self._connection is not None and paused != self._paused and (self._streaming or not paused):
            self._paused, self._connection.since = paused, time()
            transport = self._connection.transport
            if not transport.is_closing():
                (transport.pause_reading if paused else transport.resume_reading)()

    # Endings

    def visitor_left(self) -> None:
        self._visitor = None
        flight = self.flight
        # A write that has reached the origin is seen out, since its answer invalidates what it changed.
        sees_out = flight.kind is not Kind.PASS or (flight.request.line.writes and self.is_sent)
        if self._body is None and (self._streaming or not sees_out):
            self._drop()

    def failed(self, fault: Reason, may_retry: bool = False) -> None:
        self._connection = None
        dispatcher = self._dispatcher
        if may_retry and self.may_repeat and not self.retried:
            self.retried = True
            dispatcher.origin.submit(self)
            return
        if self.flight.response is None or self.flight in dispatcher.engine.departures.flights:
            self._stop_collecting()
            dispatcher.engine.landings.failed(self.flight, fault, time())
        if self._visitor is not None and self._streaming:
            self._visitor.cut()
        self._part_from_visitor()
        dispatcher.obey()

    def _part_from_visitor(self) -> None:
        if self._visitor is not None:
            self._visitor.exchange = None
            self._visitor = None

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def check_time(self, now: float) -> None:
        connection, origin = self._connection, self._dispatcher.origin
        if connection is None:
            return
        timeout = origin.limits.origin_timeout
        if self._paused or (not self.is_sent and not connection.is_backed_up):
            # The visitor is the slow one, and its own connection times that.
            if now - self.flight.started > _HELD_UP_BY_VISITOR:
                origin.set_aside(self)
        elif now - connection.since > (_ENDLESS_TIMEOUT if self.is_endless else timeout):
            connection.fail(Reason.TIMEOUT)
        elif self._body is not None and now - self.flight.answered > timeout:
            self._give_up(Reason.STREAM)
            if self._visitor is None:
                self._drop()
            self._dispatcher.obey()
