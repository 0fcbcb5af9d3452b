"""Heavy work runs in a process of its own, where it cannot hold the serving interpreter."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress

from ...config.errors import UserError

_LONGEST_RUN = 3600
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")


async def run_job(module: str, given: bytes) -> bytes:
    """The output of a module of this package. Raises UserError with its last words if it fails."""
    try:
        process = _start(module)
        try:
            output, errors = await asyncio.to_thread(process.communicate, given, _LONGEST_RUN)
        finally:
            process.kill()
    except subprocess.TimeoutExpired:
        raise UserError("it took too long") from None
    except OSError as error:
        raise UserError(str(error)) from None
    if process.returncode:
        lines = errors.decode(errors="replace").strip().splitlines()
        raise UserError(lines[-1] if lines else f"its process ended with status {process.returncode}")
    return output


def _start(module: str) -> subprocess.Popen[bytes]:
    # Not through the event loop: uvloop forks, which copies the page tables of the whole store.
    command, pipe = (sys.executable, "-P", "-m", f"{__package__}.{module}"), subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | _ONE_THREAD)
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        if sys.platform == "linux":
            # Even at the lowest priority it would finish its time slice before a request got the core.
            os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
    return process
