"""What every measurement needs: a scratch folder, the origin, a certificate and a trained model."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

import trustme

from . import site
from .machine import LOAD_CORE, SERVER_CORE, BenchError, Processes, free_port, program

HERE = Path(__file__).parent
FORECACHE = Path(sys.executable).with_name("forecache")
_SCRATCH_BYTES = 3 * 2**30


class _Template(Template):
    delimiter = "@"  # nginx has a use for $


def filled(name: str, **values: object) -> str:
    return _Template((HERE / name).read_text()).substitute(values)


def call(port: int, path: str, order: object = None) -> bytes:
    """GET, or POST if there is an order."""
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request("POST" if order else "GET", path, json.dumps(order) if order else None)
        response = connection.getresponse()
        if response.status != 200:
            raise BenchError(f"{path} answered {response.status}: {response.read()[:200]!r}")
        return response.read()
    finally:
        connection.close()


def start_nginx(processes: Processes, folder: Path, server: str) -> None:
    (folder / "nginx.conf").write_text(filled("nginx.conf"))
    (folder / "server.conf").write_text(server)
    # Under root, workers would become nobody, who cannot enter the scratch folder.
    user = ["-g", "user root;"] if os.geteuid() == 0 else []
    processes.start(program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr", *user)


class Stage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.certificate = folder / "certificate.pem"
        self.trained = folder / "trained"
        self.origin_port = free_port()
        self.origin = Processes(LOAD_CORE, folder / "origin" / "output")
        self._counts_taken = 0

    def build(self) -> None:
        root, visits = self.folder / "origin" / "site", self.folder / "visits.txt"
        site.write_site(root)
        site.write_visits(visits)
        trustme.CA().issue_cert(site.HOST).private_key_and_cert_chain_pem.write_to_path(self.certificate)
        command = [FORECACHE, "train", "--sessions", visits, "--state", self.trained]
        training = subprocess.run(command, capture_output=True, text=True)
        if training.returncode:
            raise BenchError(f"forecache train failed:\n{training.stderr}")
        start_nginx(self.origin, root.parent, filled("origin.conf", port=self.origin_port, root=root))
        self.origin.wait_for(self.origin_port)

    def origin_requests(self) -> int:
        """How many the origin has had, less those that asked this."""
        self._counts_taken += 1
        return int(call(self.origin_port, "/count").splitlines()[2].split()[2]) - self._counts_taken


def _memory_folder() -> Path | None:
    """Varnish's shared log belongs in memory, and no contender should wait for a disk. TMPDIR overrides."""
    shared = Path("/dev/shm")
    if "TMPDIR" in os.environ or not shared.is_dir():
        return None
    room = os.statvfs(shared)
    # Varnish compiles its rules into its work folder and runs them from there.
    is_usable = room.f_bavail * room.f_frsize > _SCRATCH_BYTES and not room.f_flag & os.ST_NOEXEC
    return shared if is_usable else None


@contextmanager
def staged() -> Iterator[Stage]:
    """Also pins this process, and so wrk, to the load core."""
    if LOAD_CORE == SERVER_CORE:
        raise BenchError("Two cores are needed: one for the server and one for the load.")
    os.sched_setaffinity(0, {LOAD_CORE})
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with TemporaryDirectory(prefix="forecache-bench-", dir=_memory_folder()) as folder:
        stage = Stage(Path(folder))
        try:
            stage.build()
            yield stage
        finally:
            stage.origin.stop()
