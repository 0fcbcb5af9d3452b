"""What the command lines of speed.py and soak.py share."""

import sys
from collections.abc import Callable

from .machine import BenchError


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def run(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
