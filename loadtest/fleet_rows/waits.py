"""The same visits played at once to one node, to three at random, and to a cache that does not warm."""

import asyncio
import random
from argparse import Namespace
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from ipaddress import ip_address
from time import monotonic

from aiohttp import ClientSession, TCPConnector
from bench.machine import BenchError
from bench.results import Result, Verdict
from yarl import URL

from forecache.model.learning import learn
from forecache.model.visits.sources import read_views
from forecache.model.visits.views import View

from .nodes import Node, Origin, Rig

_TRAINED_SHARE = 0.7
_LIFETIME, _ORIGIN_TIME = 300, 1.0  # before time is scaled
_FIRST_ADDRESS = ip_address("10.0.0.1")
_HEADERS = {
    "Host": "www.example.com",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Accept": "text/html",
}


@dataclass
class Arm:
    origin: Origin
    nodes: list[Node] = field(default_factory=list)
    waits: int = 0


def waits(options: Namespace) -> Result:
    if _LIFETIME % options.speed:
        raise BenchError(f"--speed must divide {_LIFETIME}, since a lifetime is whole seconds.")
    views = read_views([options.log])
    cut = int(_TRAINED_SHARE * len(views))
    played = [view for view in views[cut:] if view.time - views.time[cut] < options.play * options.speed]
    one, three, plain = (
        Arm(Origin(_LIFETIME // options.speed, _ORIGIN_TIME / options.speed)) for _ in range(3)
    )
    with Rig() as rig:
        model, url = rig.folder / "model.npz", rig.valkey()
        learn(views[:cut]).save(model)
        one.nodes.append(rig.node(one.origin.url, model))
        three.nodes += [rig.node(three.origin.url, model, fleet__url=url) for _ in range(3)]
        plain.nodes.append(rig.node(plain.origin.url, prefetch__enabled="false"))
        asyncio.run(_play([one, three, plain], played, options.speed))

    result = Result(f"{len(played):,} views of {options.log.name}, at {options.speed} times their speed")
    for name, arm in (("one node", one), ("three nodes", three), ("no warming", plain)):
        result.details[name] = f"{arm.waits:,} waits, {arm.origin.fetches:,} origin fetches"
    result.verdicts.append(
        Verdict("three nodes' waits against one's", three.waits / one.waits, "x", "under", 1.1)
    )
    return result


async def _play(arms: list[Arm], views: list[View], speed: int) -> None:
    chance = random.Random(0)
    async with AsyncExitStack() as stack:
        for arm in arms:
            await stack.enter_async_context(arm.origin.running())
        session = ClientSession(connector=TCPConnector(limit=0), headers=_HEADERS, raise_for_status=True)
        await stack.enter_async_context(session)
        asking, began = await stack.enter_async_context(asyncio.TaskGroup()), monotonic()
        for view in views:
            await asyncio.sleep(began + (view.time - views[0].time) / speed - monotonic())
            for arm in arms:
                asking.create_task(_view(session, arm, chance.choice(arm.nodes), view))


async def _view(session: ClientSession, arm: Arm, node: Node, view: View) -> None:
    url = URL.build(scheme="http", host="127.0.0.1", port=node.port, path=view.page, encoded=True)
    async with session.get(url, headers={"X-Forwarded-For": str(_FIRST_ADDRESS + view.visitor)}) as response:
        await response.read()
        arm.waits += "; hit" not in response.headers["Cache-Status"]
