"""A loopback port that passes connections on from another address, since a browser cannot choose its own."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def relay(port, address):
    """Yields a port whose connections reach `port` from the loopback `address`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port), source_address=(address, 0)) as onward:
                threading.Thread(target=_copy, args=(self.request, onward), daemon=True).start()
                _copy(onward, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
