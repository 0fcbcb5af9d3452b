"""Times the admin listener with three years of history, and with ten times that.

python loadtest/admin.py
"""

import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from forecache.model.crawlers.identify import listed_names
from forecache.model.crawlers.tables import DAY, HOUR
from forecache.proxy.core.http.log_line import stamp

FORECACHE = Path(sys.executable).with_name("forecache")
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
SCRIPTS = ("main", "serving", "crawlers", "charts", "parts", "words", "reasons")
TIMED = {
    "/stats": ["/stats"],
    "/metrics": ["/metrics"],
    "/paths": ["/paths"],
    "all that the dashboard loads": [
        *("/", "/dashboard/style.css", "/stats", "/paths"),
        *(f"/dashboard/{name}.js" for name in SCRIPTS),
    ],
}
ROUNDS = 200


def log_lines(scale: int, agents: list[str]) -> Iterator[str]:
    """For each unit of scale: three years of crawls, and 2,000 visits among 2,000 pages."""
    line, now = '{} - - [{}] "GET /post/{} HTTP/1.1" 200 9000 "-" "{}"\n'.format, int(time.time())
    for hour in range(now - scale * 3 * 365 * DAY, now - HOUR, HOUR):
        for agent in random.sample(agents, random.randint(2, 8)):
            yield line("192.0.2.1", stamp(hour), 1, agent)
    for visit in range(2000 * scale):
        first, began = random.randrange(2000 * scale), now - DAY + visit * 3
        for step in range(4):
            yield line(f"198.18.{visit >> 8}.{visit & 255}", stamp(began + 20 * step), first + step, BROWSER)


@contextmanager
def serving(state: Path) -> Iterator[list[HTTPConnection]]:
    """Connections to the public and the admin listener. No origin is there, so a crawler gets 502."""
    addresses = ["--origin", f"unix:{state}/none", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    command = [FORECACHE, "serve", *addresses, "--state", state]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            started = next(line for line in server.stderr or () if "Serving" in line)
            public, admin = (HTTPConnection(each) for each in re.findall(r"127\.0\.0\.1:\d+", started))
            with closing(public), closing(admin):
                yield [public, admin]
        finally:
            server.terminate()


def get(connection: HTTPConnection, path: str, agent: str = BROWSER, status: int = 200) -> bytes:
    connection.request("GET", path, headers={"User-Agent": agent})
    response = connection.getresponse()
    if response.status != status:
        sys.exit(f"{path} answered {response.status}")
    return response.read()


def milliseconds(connection: HTTPConnection, paths: list[str]) -> float:
    began = time.perf_counter()
    for path in paths:
        get(connection, path)
    return (time.perf_counter() - began) * 1000


def measure(scale: int, folder: Path) -> None:
    agents = [f"{name}/1.0" for name in random.sample(sorted(listed_names()), 100 * scale)]
    with (folder / "log").open("w") as log:
        log.writelines(log_lines(scale, agents))
    subprocess.run([FORECACHE, "train", log.name, "--state", folder], check=True, stdout=subprocess.DEVNULL)
    with serving(folder) as (public, admin):
        first = milliseconds(admin, ["/stats"])
        # These are not yet in history.db, so every answer adds them to its report.
        for agent in agents:
            get(public, "/", agent, status=502)
        body = get(admin, "/stats")
        stats = json.loads(body)
        days, pages = len(stats["crawlers"]["history"]), stats["model"].get("pages", 0)
        print(f"{3 * scale} years of {len(agents):,} crawlers ({days:,} days kept), {pages:,} pages:")
        print(f"  the first /stats after the start: {first:.0f} ms; {len(body) >> 10} KiB")
        for name, paths in TIMED.items():
            times = sorted(milliseconds(admin, paths) for _ in range(ROUNDS))
            slow = times[ROUNDS * 99 // 100 - 1]
            print(f"  {name}: median {statistics.median(times):.1f} ms, 99th percentile {slow:.1f} ms")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(__doc__)
    random.seed(1)
    for scale in (1, 10):
        with TemporaryDirectory() as folder:
            measure(scale, Path(folder))
