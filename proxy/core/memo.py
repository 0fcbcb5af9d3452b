"""A bounded memo that costs one dictionary look-up."""

from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")

_LONGEST_KEY = 1024


class Memo(dict[bytes, _Value]):
    """`memo[text]` is `compute(text)`. Unlike lru_cache it bounds the keys' length, which visitors choose."""

    def __init__(self, compute: Callable[[bytes], _Value], size: int = 2048) -> None:
        self._compute = compute
        self._size = size

    def __missing__(self, text: bytes) -> _Value:
        value = self._compute(text)
        if len(text) <= _LONGEST_KEY:
            if len(self) >= self._size:
                self.clear()
            self[text] = value
        return value
