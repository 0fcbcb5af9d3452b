"""How long the command takes to begin."""

import subprocess
import time
from statistics import median

from .contenders import Forecache
from .machine import SERVER_CORE, program
from .results import Plan, Result, Verdict
from .stage import FORECACHE, Stage, call


def _first_answer(stage: Stage) -> float:
    """From starting the process, with a model on disk, to a page from the origin."""
    server = Forecache(stage)
    try:
        began = time.perf_counter()
        server.launch()
        server.processes.wait_for(server.port)
        call(server.port, "/long.html")
        return time.perf_counter() - began
    finally:
        server.stop()


def _help() -> float:
    command = [program("taskset"), "-c", str(SERVER_CORE), FORECACHE, "--help"]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def startup(stage: Stage, plan: Plan) -> Result:
    answer = median(_first_answer(stage) for _ in range(plan.rounds))
    helping = median(_help() for _ in range(plan.rounds))
    verdicts = [
        Verdict("from start to the first answer", answer, "s", "under", 1),
        Verdict("for forecache --help", helping, "s", "under", 0.3),
    ]
    return Result("Starting", verdicts=verdicts)
