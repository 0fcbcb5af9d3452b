"""A real HTTP origin in a thread, scripted by each test."""

import socket
import socketserver
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .bench import header_pairs, page


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    handler: "Handler"
    _body: bytes | None = None

    @property
    def client(self):
        return self.headers["x-forwarded-for"]

    @property
    def body(self):
        if self._body is None:
            self._body = b"".join(self.pieces())
        return self._body

    def pieces(self):
        self._body, file = b"", self.handler.rfile
        if self.headers.get("transfer-encoding") == "chunked":
            while size := int(file.readline().strip() or b"0", 16):
                yield file.read(size)
                file.readline()
            file.readline()
        left = int(self.headers.get("content-length", 0))
        while left and (piece := file.read(min(left, 1 << 18))):
            left -= len(piece)
            yield piece

    def write(self, data):
        self.handler.wfile.write(data)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.answer

    def log_message(self, *_):
        pass

    def answer(self):
        origin, target = self.server.origin, self.requestline.split()[1]
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        seen = Seen(self.command, target, headers, self)
        origin.seen.append(seen)
        answer = origin.routes.get(target.partition("?")[0], origin.otherwise)(seen)
        if answer is None:  # the route has written what it wanted to
            self.close_connection = True
            return
        assert seen.body is not None
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        length = {} if answer.status in (204, 304) else {"content_length": len(body)}
        fields = "".join(f"{name}: {value}\r\n" for name, value in header_pairs(answer.headers | length))
        head = f"HTTP/1.1 {answer.status} Status\r\n{fields}\r\n".encode("latin-1")
        seen.write(head if self.command == "HEAD" or not length else head + body)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)

    def get_request(self):
        connection, address = super().get_request()
        self.origin.connections.append(connection)
        return connection, address

    def handle_error(self, *_):
        pass  # tests hang up on purpose


class UnixServer(Server):
    address_family = socket.AF_UNIX


class Origin:
    """A route is a function from Seen to a Page, or to None once it has written raw bytes itself."""

    def __init__(self, unix_path=None, tls=None):
        self.routes, self.seen, self.connections = {}, [], []
        self.otherwise = lambda _: page("none", 404)
        self._server = UnixServer(str(unix_path), Handler) if unix_path else Server(("127.0.0.1", 0), Handler)
        self._server.origin = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        scheme = "https" if tls else "http"
        self.url = (
            f"unix:{unix_path}" if unix_path else f"{scheme}://127.0.0.1:{self._server.server_address[1]}"
        )
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def serves(self, path, body="", status=200, delay=0, **headers):
        def route(seen):
            time.sleep(delay)
            return body(seen) if callable(body) else page(body, status, **headers)

        self.routes[path] = route

    def fetches(self, path):
        return [seen for seen in self.seen if seen.target.partition("?")[0] == path]

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        while self.connections:
            try:
                self.connections.pop().shutdown(socket.SHUT_RDWR)
            except OSError:
                continue
