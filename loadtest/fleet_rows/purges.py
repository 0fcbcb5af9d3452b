"""From sending a purge to one node until none of three gives the old page any more."""

import asyncio
from argparse import Namespace
from statistics import median
from time import perf_counter

from aiohttp import ClientSession
from bench.machine import BenchError
from bench.results import Result, Verdict

from .nodes import Node, Origin, Rig

_HOST = {"Host": "www.example.com"}
_KINDS = {"url": {"url": "/page"}, "tag": {"tag": "all"}, "write": None}
_GIVE_UP = 10


def purge_latency(options: Namespace) -> Result:
    result, origin = Result("A purge reaches three nodes"), Origin(lifetime=3600)
    with Rig() as rig:
        url = rig.valkey()
        nodes = [rig.node(origin.url, fleet__url=url) for _ in range(3)]
        times = asyncio.run(_time_all(origin, nodes, options.purges))
    for kind, each in times.items():
        result.details[kind] = f"median {median(each):.1f} ms, longest {max(each):.1f} ms"
    longest = max(map(max, times.values()))
    result.verdicts.append(Verdict(f"longest of {len(_KINDS) * options.purges}", longest, "ms", "under", 100))
    return result


async def _time_all(origin: Origin, nodes: list[Node], count: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {kind: [] for kind in _KINDS}
    async with origin.running(), ClientSession(raise_for_status=True) as session:
        for turn in range(count):
            for kind, order in _KINDS.items():
                for node in nodes:
                    await _until_stored(session, node, origin.version)
                origin.version += 1
                began = perf_counter()
                sending = asyncio.create_task(_send(session, nodes[turn % len(nodes)], order))
                await asyncio.gather(*(_until_gone(session, node, origin.version - 1) for node in nodes))
                times[kind].append(1000 * (perf_counter() - began))
                await sending
    return times


async def _send(session: ClientSession, node: Node, order: dict[str, str] | None) -> None:
    port, path = (node.admin_port, "/purge") if order else (node.port, "/page")
    async with session.post(f"http://127.0.0.1:{port}{path}", json=order, headers=None if order else _HOST):
        pass


async def _page(session: ClientSession, node: Node) -> tuple[int, bool]:
    async with session.get(f"http://127.0.0.1:{node.port}/page", headers=_HOST) as response:
        return int(await response.text()), "; hit" in response.headers["Cache-Status"]


async def _until_stored(session: ClientSession, node: Node, version: int) -> None:
    while (seen := await _page(session, node)) != (version, True):
        if seen[0] != version:
            raise BenchError("A purged page came back.")


async def _until_gone(session: ClientSession, node: Node, version: int) -> None:
    deadline = perf_counter() + _GIVE_UP
    while (await _page(session, node))[0] == version:
        if perf_counter() > deadline:
            raise BenchError(f"A node still gave the old page {_GIVE_UP} s after its purge.")
        await asyncio.sleep(0.001)
