"""Hits from a node's own store, with the fleet off and on. The peer and Valkey share the load's core."""

from argparse import Namespace
from contextlib import ExitStack
from statistics import median

from bench.contenders import Forecache
from bench.machine import BenchError
from bench.results import Figures, Result, Verdict
from bench.stage import Stage, staged
from bench.throughput import RACES
from bench.wrk import run_wrk

from .nodes import Rig

_SHARED_CORE = 0.05
_WARM_UP = 6


class Member(Forecache):
    name = "fleet"

    def __init__(self, stage: Stage, url: str) -> None:
        super().__init__(stage)
        # Being frozen between turns must not look like a slow Valkey.
        with (self.folder / "forecache.toml").open("a") as settings:
            settings.write(f'fleet.url = "{url}"\nfleet.timeout = 600\n')


def local_hits(options: Namespace) -> Result:
    race, result = RACES["hit-16k"], Result("Local hits, 16 KB")
    turns: dict[str, list[Figures]] = {"off": [], "on": []}
    with staged() as stage, Rig() as rig, ExitStack() as stack:
        url = rig.valkey()
        peer = rig.node(f"http://127.0.0.1:{stage.origin_port}", fleet__url=url)
        entrants = []
        for name, contender in (("off", Forecache(stage)), ("on", Member(stage, url))):
            with stack.enter_context(contender).turn():
                requests = race.prepare(contender)
                run_wrk(contender.port, requests, _WARM_UP)  # the warmer finishes what it has begun
                contender.flush_log()
                contender.take_log()
                entrants.append((name, contender, requests))
        for _ in range(options.rounds):
            for name, contender, requests in entrants:
                with contender.turn():
                    turns[name].append(race.measure(contender, requests, options.seconds))
            entrants.reverse()
        if not peer.stats()["fleet"]["visits_heard"]:
            raise BenchError(
                "The node under test never told its peer of a visit, so it was not in the fleet."
            )

    rates = {name: median(turn.rate for turn in each) for name, each in turns.items()}
    costs = {name: median(turn.cpu_us for turn in each) for name, each in turns.items()}
    for name in turns:
        result.details[f"fleet {name}"] = f"{rates[name]:,.0f} a second, {costs[name]:.2f} µs of CPU each"
    if max(turn.other_work for each in turns.values() for turn in each) > _SHARED_CORE:
        result.details["note"] = "other programs used the server's core, so go by CPU time"
    result.verdicts += [
        Verdict("on against off, by rate", rates["on"] / rates["off"], "x", "at least", 0.95),
        Verdict("on against off, by CPU time", costs["off"] / costs["on"], "x", "at least", 0.95),
    ]
    return result
