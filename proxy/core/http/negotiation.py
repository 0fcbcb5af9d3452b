"""Comparing what two requests ask for."""

from .fields import members, weighted
from .memo import Memo

_WEIGHTS = Memo(weighted)


def normalised(name: bytes, value: bytes) -> bytes:
    """One spelling for values of a field that mean the same (RFC 9111 §4.1)."""
    if name == b"accept-language":
        # Order stays: many origins take the first of two languages with equal weight.
        return b",".join(members(value.lower().replace(b" ", b"")))
    return b",".join(members(value))


def prefers(accept: bytes, media_type: bytes) -> bool:
    """Whether an origin that negotiates would surely give this type for this Accept.

    A trailing */* does not count beside named types: a script that sends
    "application/json, */*" wants JSON, and a browser wants HTML.
    """
    weights = _WEIGHTS[accept]
    if media_type in weights:
        return 0 < weights[media_type] == max(weights.values())
    if weights.get(media_type.partition(b"/")[0] + b"/*"):
        return True
    return weights.keys() <= {b"*/*"}
