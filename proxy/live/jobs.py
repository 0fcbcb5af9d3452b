"""Heavy work runs in a process of its own, where it cannot hold the serving interpreter."""

import asyncio
import os
import sys

from ...config.errors import UserError

_LONGEST_RUN = 3600
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")


async def run_job(module: str, given: bytes) -> bytes:
    """The output of a module of this package. Raises UserError with its last words if it fails."""
    pipe = asyncio.subprocess.PIPE
    command = sys.executable, "-P", "-m", f"{__package__}.{module}"
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | _ONE_THREAD
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(given), _LONGEST_RUN)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
    except OSError as error:
        raise UserError(str(error) or "it took too long") from None
    if process.returncode:
        lines = errors.decode(errors="replace").strip().splitlines()
        raise UserError(lines[-1] if lines else f"its process ended with status {process.returncode}")
    return output
