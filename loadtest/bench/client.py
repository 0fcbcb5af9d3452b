"""Sends each request once and reads the whole answer: for filling caches and for checking them."""

import re
import socket
import ssl
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import httptools

from .machine import BenchError, program

_CONNECTIONS = 8


class Answer:
    """Takes httptools' callbacks."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: dict[bytes, bytes] = {}
        self.size = 0
        self.is_complete = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_body(self, piece: bytes) -> None:
        self.size += len(piece)

    def on_message_complete(self) -> None:
        self.is_complete = True


def connect(port: int, tls: bool = False) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not tls:
        return connection
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(connection)


def cipher_at(port: int) -> str:
    """The protocol, cipher and key exchange that the system's OpenSSL, which wrk uses, agrees on."""
    command = [program("openssl"), "s_client", "-brief", "-connect", f"127.0.0.1:{port}"]
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
    terms = re.findall(r"(?:Protocol version|Ciphersuite|Temp Key|Negotiated \S+ group): (.*)", output)
    if not terms:
        raise BenchError(f"The TLS handshake failed:\n{output}")
    return ", ".join(terms)


def _read(connection: socket.socket) -> Answer:
    answer = Answer()
    parser = httptools.HttpResponseParser(answer)
    while not answer.is_complete:
        if not (data := connection.recv(65536)):
            raise BenchError("The server closed a connection before its answer was complete.")
        parser.feed_data(data)
    answer.status = parser.get_status_code()
    if answer.status not in (200, 304):
        raise BenchError(f"The server answered {answer.status}: {answer.headers}")
    return answer


def fetch_all(port: int, requests: Sequence[bytes], tls: bool = False) -> Iterator[Answer]:
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(port, tls)) for _ in requests[:_CONNECTIONS]]
        for start in range(0, len(requests), _CONNECTIONS):
            batch = requests[start : start + _CONNECTIONS]
            for connection, request in zip(connections, batch, strict=False):
                connection.sendall(request)
            yield from map(_read, connections[: len(batch)])


def fill(port: int, requests: Sequence[bytes]) -> None:
    for _ in fetch_all(port, requests):
        pass
