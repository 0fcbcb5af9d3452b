"""forecache demo: see warming, keeping and the dashboard without a site of your own."""

from typing import Annotated

import typer

from .options import Json


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit once the results are printed.")] = False,
    as_json: Json = False,
) -> None:
    """Run a slow sample site behind the proxy, with simulated visitors and crawlers, on loopback."""
    from .sample.show import run_demo

    run_demo(once, as_json)
