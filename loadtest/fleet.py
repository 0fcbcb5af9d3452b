"""Measures a fleet: how soon a purge is everywhere, waits on three nodes, and the cost to local hits."""

import argparse
import json
import os
import platform
import sys
from dataclasses import asdict
from pathlib import Path

from bench.command import positive, run
from bench.machine import hardware
from fleet_rows.hits import local_hits
from fleet_rows.purges import purge_latency
from fleet_rows.waits import waits

ROWS = {"purge": purge_latency, "waits": waits, "hits": local_hits}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--log", type=Path, help="an access log, whose visits the waits row plays")
    parser.add_argument("--play", type=positive, default=120, metavar="SECONDS", help="for how long [120]")
    parser.add_argument("--speed", type=positive, default=100, help="how much faster than life [100]")
    parser.add_argument("--purges", type=positive, default=200, help="of each kind [200]")
    parser.add_argument("--seconds", type=positive, default=5, help="the length of a turn of hits [5]")
    parser.add_argument("--rounds", type=positive, default=5, help="turns with the fleet on and off [5]")
    parser.add_argument("--json", action="store_true", help="print JSON, and the text on standard error")
    options = parser.parse_args()
    if "waits" in options.rows and not (options.log and options.log.is_file()):
        parser.error("the waits row needs --log FILE; or leave it out with --rows purge hits")
    return options


def main() -> int:
    options = arguments()
    text = sys.stderr if options.json else sys.stdout
    print(f"{hardware()}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}", file=text)
    results = {}
    # In this order, since the hits row pins this process to one core.
    for row in (row for row in ROWS if row in options.rows):
        results[row] = result = ROWS[row](options)
        lines = [f"{name}: {value}" for name, value in result.details.items()]
        lines += [
            f"{each.what}: {each.value:.3g} {each.unit}, {'met' if each.met else 'MISSED'}"
            f" ({each.must_be} {each.target:g})"
            for each in result.verdicts
        ]
        print(f"\n{result.title}", *lines, sep="\n  ", file=text, flush=True)
    if options.json:
        print(json.dumps({row: asdict(result) for row, result in results.items()}, indent=2))
    return 0


if __name__ == "__main__":
    run(main)
