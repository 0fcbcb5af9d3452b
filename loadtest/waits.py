"""Measures forecache replay.

python loadtest/waits.py logs [FLAG...]   every row on the logs in ../shared/data, with replay's flags
python loadtest/waits.py scale            replay's time and memory at one and ten times the size
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from learning import FORECACHE, shared_logs, show, timed, write_log

ROWS = ("doubled_lifetime", "stale_while_revalidate", "published", "forecache", "clairvoyant")


def logs(*flags: str) -> None:
    paths = shared_logs()
    print("Times fewer waits than behind a plain cache, and in brackets times its fetches.")
    print("log", "views", "plain waits", *ROWS, "stale seconds", sep=" | ")
    gains: dict[str, list[float]] = {row: [] for row in ROWS}
    for path in paths:
        command = [FORECACHE, "replay", path, "--ttl", "300", *flags, "--json"]
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        plain, cells = result["plain"], []
        for row in ROWS:
            gains[row].append(plain["waits"] / max(result[row]["waits"], 1))
            cells.append(
                f"{gains[row][-1]:.2f} ({result[row]['origin_fetches'] / plain['origin_fetches']:.2f})"
            )
        share = f"{plain['waits'] / plain['page_views']:.0%}"
        stale = result["stale_while_revalidate"]["stale_seconds"]["median"]
        print(
            path.name.partition(".")[0],
            plain["page_views"],
            share,
            *cells,
            f"{stale:.0f}",
            sep=" | ",
            flush=True,
        )
    print("geometric mean", "", "", *(f"{geometric_mean(gains[row]):.2f}" for row in ROWS), "", sep=" | ")


def scale() -> None:
    with TemporaryDirectory() as folder:
        for lines in (20_000, 200_000):
            log = write_log(Path(folder) / "access.log", lines)
            show(f"replay, {lines:,} lines", *timed(FORECACHE, "replay", log, "--ttl", "300", "--json"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["logs"]:
        logs(*sys.argv[2:])
    elif sys.argv[1:] == ["scale"]:
        scale()
    else:
        sys.exit(__doc__)
