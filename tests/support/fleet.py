"""A real Valkey or Redis, a cable to it that can be cut, and visitors who keep asking."""

import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

import redis

from .needs import program
from .proxy import free_port, until


class Valkey:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.port, self._folder = free_port(), folder
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2)
        self.start()

    def start(self):
        """From its last SAVE, or empty."""
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--dir", self._folder]
        command = [program("valkey-server", "redis-server"), *options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def keys(self, pattern):
        return self.client.keys(f"forecache:*:{pattern}")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cable:
    """One node's way to Valkey. A new connection goes to `valkey`, and `on_call` may hold up each call."""

    def __init__(self, valkey):
        self.valkey, self.on_call = valkey, lambda data: None
        self.is_cut, self._ends = False, []
        cable = self

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                if not cable.is_cut:
                    with socket.create_connection(("127.0.0.1", cable.valkey.port)) as far:
                        cable._ends += [self.request, far]
                        threading.Thread(target=cable._carry, args=(far, self.request), daemon=True).start()
                        cable._carry(self.request, far, outward=True)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
        self._server.daemon_threads = True
        self.url = f"redis://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _carry(self, source, target, outward=False):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not self.is_cut:
                if outward:
                    self.on_call(data)
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.is_cut = True
        while self._ends:
            with suppress(OSError):
                self._ends.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False

    def stop(self):
        self.cut()
        self._server.shutdown()
        self._server.server_close()


def standing(node):
    return node.stats()["fleet"]


def until_joined(*nodes):
    """And until their own purges have been delivered."""
    for node in nodes:
        until(lambda node=node: (fleet := standing(node))["connected"] and not fleet["purges_undelivered"])


def until_alone(*nodes):
    for node in nodes:
        until(lambda node=node: not standing(node)["connected"])


def share(node, target, **options):
    """Asks for a page that the node must fetch, and waits until it is in Valkey."""
    before = standing(node)["shared"]
    answer = node.get(target, **options)
    until(lambda: standing(node)["shared"] > before)
    return answer


class Load:
    """Asks each node for a few pages again and again, and now and then for a new one."""

    def __init__(self, nodes, **headers):
        self._headers = headers
        self.answered, self.failures = 0, []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._browse, args=(node,)) for node in nodes]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.goes_on()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def goes_on(self):
        wanted = self.answered + 60
        until(lambda: self.answered >= wanted or self.failures)

    def _browse(self, node):
        while not self._stop.wait(0.005):
            target = f"/load/{self.answered // 3 if self.answered % 2 else self.answered % 10}"
            try:
                answer = node.get(target, **self._headers)
                assert (answer.status, answer.text) == (200, target)
            except Exception as error:
                self.failures.append(error)
            self.answered += 1
