"""One run of wrk."""

import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from .machine import LOAD_CORE, SERVER_CORE, BenchError, busy_seconds, program
from .stage import HERE

CONNECTIONS = 64


class Run(NamedTuple):
    requests: int
    seconds: float
    bytes: int
    p50_ms: float
    p99_ms: float
    load_core: float  # the share of the time that it was busy
    server_core: float


def run_wrk(
    port: int, requests: Path, seconds: int, tls: bool = False, connections: int = CONNECTIONS
) -> Run:
    url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
    options = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "10", "-s", HERE / "replay.lua"]
    command = [program("wrk"), *options, url, "--", requests]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as wrk:
        assert wrk.stdout
        output = wrk.stdout.readline()  # comes once the requests are loaded
        began, load, server = time.monotonic(), busy_seconds(LOAD_CORE), busy_seconds(SERVER_CORE)
        output += wrk.stdout.read()
        elapsed = time.monotonic() - began
        load, server = busy_seconds(LOAD_CORE) - load, busy_seconds(SERVER_CORE) - server
    if wrk.returncode:
        raise BenchError(f"wrk failed:\n{output}")
    figures = json.loads(output.splitlines()[-1])
    if figures.pop("failures") or not figures["requests"]:
        raise BenchError(f"Requests failed:\n{output}")
    return Run(**figures, load_core=load / elapsed, server_core=server / elapsed)
