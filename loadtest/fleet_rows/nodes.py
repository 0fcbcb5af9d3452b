"""Valkey, nodes and a slow origin on loopback, for as long as a measurement takes."""

import asyncio
import json
import os
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from aiohttp import web
from bench.machine import BenchError, free_port, is_listening, wait_until
from bench.stage import FORECACHE, call


class Node(NamedTuple):
    port: int
    admin_port: int

    def stats(self) -> dict[str, Any]:
        return json.loads(call(self.admin_port, "/stats"))


class Rig(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="forecache-fleet-")))

    def valkey(self) -> str:
        """Starts one, and returns its URL."""
        server = shutil.which("valkey-server") or shutil.which("redis-server")
        if not server:
            raise BenchError("Neither valkey-server nor redis-server is installed.")
        port = free_port()
        self._start(port, [server, "--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", self.folder])
        return f"redis://127.0.0.1:{port}"

    def node(self, origin: str, model: Path | None = None, **settings: str) -> Node:
        """`settings` are named as in the environment, less the prefix."""
        node = Node(free_port(), free_port())
        state = self.folder / str(node.port)
        state.mkdir()
        if model:
            shutil.copy2(model, state / "model.npz")
        ports = ["--listen", f"127.0.0.1:{node.port}", "--admin", f"127.0.0.1:{node.admin_port}"]
        command = [FORECACHE, "serve", "--origin", origin, "--state", state, *ports]
        settings |= {"trusted_proxies": "127.0.0.1", "training__first_after": "3600"}
        self._start(node.port, command, {f"FORECACHE_{name.upper()}": v for name, v in settings.items()})
        wait_until(lambda: not model or node.stats()["model"]["loaded"], "the model to load", pause=0.1)
        return node

    def _start(self, port: int, command: list[object], settings: dict[str, str] | None = None) -> None:
        path = self.folder / f"{port}.txt"
        environment = {name: text for name, text in os.environ.items() if not name.startswith("FORECACHE_")}
        with path.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, env=environment | (settings or {})
            )
        self.callback(process.wait)
        self.callback(process.kill)
        wait_until(lambda: process.poll() is not None or is_listening(port), f"port {port}")
        if process.poll() is not None:
            raise BenchError(f"{command[0]} stopped:\n{path.read_text()}")


class Origin:
    """Every path is a page whose text is the current `version`."""

    def __init__(self, lifetime: int, delay: float = 0) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.version = self.fetches = 0
        self._headers = {"Cache-Control": f"max-age={lifetime}", "Surrogate-Key": "all"}
        self._delay = delay

    async def _answer(self, _: web.BaseRequest) -> web.Response:
        self.fetches += 1
        await asyncio.sleep(self._delay)
        return web.Response(text=str(self.version), content_type="text/html", headers=self._headers)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port).start()
        try:
            yield
        finally:
            await runner.cleanup()
