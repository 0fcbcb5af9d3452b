"""Sends forecache ever-new URLs, visitors and user agents, and says whether its memory stays level."""

import argparse
import json
import sys
from dataclasses import asdict

from bench.command import positive, run
from bench.memory import churn, judged, levelness, soaking
from bench.report import text_of
from bench.stage import staged


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=positive, default=1200, help="how long [1200]")
    parser.add_argument("--rate", type=positive, default=1500, help="requests a second, at most [1500]")
    parser.add_argument("--store", type=positive, default=256, metavar="MIB", help="the store's bound [256]")
    parser.add_argument("--json", action="store_true", help="print JSON, with every sample")
    options = parser.parse_args()
    if options.seconds < 10:
        parser.error("--seconds must be at least 10")
    return options


def main() -> int:
    options = arguments()
    samples = []
    with staged() as stage, soaking(stage, options.store) as server:
        for sample in churn(server, options.seconds, options.rate):
            samples.append(sample)
            if len(samples) % 30 == 0:
                print(f"{sample.seconds:5.0f} s {sample.server_mib:6.1f} MiB", file=sys.stderr)
        result = judged(f"Soak of {options.seconds} s", server, samples)
    result.verdicts.append(levelness(samples))
    if options.json:
        print(json.dumps(asdict(result) | {"samples": [sample._asdict() for sample in samples]}))
    else:
        print(text_of(result), end="")
    return 0 if all(verdict.met for verdict in result.verdicts) else 1


if __name__ == "__main__":
    run(main)
