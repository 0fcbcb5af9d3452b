"""The access log's line: Combined, then our own fields."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from ....model.months import MONTHS
from .reasons import Outcome, Reason

_UNSAFE = re.compile(rb'[^ -~]|["\\]')
_LONGEST_FIELD = 2048


def escape(text: bytes, longest: int = _LONGEST_FIELD) -> str:
    """As nginx does it, so that a visitor's text can end neither its field nor the line."""
    return _UNSAFE.sub(lambda unsafe: b"\\x%02X" % unsafe[0][0], text[:longest]).decode() or "-"


@lru_cache(4)
def stamp(second: int) -> str:
    moment = datetime.fromtimestamp(second, UTC)
    return f"{moment:%d}/{MONTHS[moment.month - 1]}/{moment:%Y:%H:%M:%S} +0000"


def note(outcome: Outcome, reason: Reason | None, origin_time: float | None, media_type: str) -> str:
    origin = "-" if origin_time is None else f"{origin_time:.3f}"
    why = reason.token if reason else "-"
    return f"cache={outcome} reason={why} origin={origin} type={media_type or '-'}"
