"""Bounded tables of what has been worked out before, read at the cost of one dictionary look-up."""

from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")

MIB = 1 << 20
_LONGEST_KEY = 2048
_LEAST_ROOM = 2 * MIB
_WORTH_GROWING = 1 / 16
_NEVER_ESCAPED = bytes(range(0x20, 0x7F)).translate(None, b'"\\') + b"\r\n"
_PER_ESCAPE = 8  # such a byte becomes three or four letters, in up to three texts
_PER_PART = 100  # a member of a list, or a field of a head past the usual number
_USUAL_FIELDS = 32


class Table(dict[bytes, _Value]):
    """Forgets everything when full. It takes more room only while what it forgot keeps coming back, so
    a stream of keys that never recur costs little memory. Visitors choose the keys, so room is in bytes."""

    def __init__(self, most: int = MIB // 2, overhead: int = 300) -> None:
        """An item is reckoned at twice its key's length, plus `overhead`, and more if the key is of a
        kind that grows when it is read."""
        self._most = most
        self._overhead = overhead
        self._room = self._least = min(most, _LEAST_ROOM)
        self._used = 0
        self._forgotten: set[int] = set()
        self._returned = 0

    def keep(self, key: bytes, value: _Value, parts: int = 0) -> None:
        if len(key) > _LONGEST_KEY or key in self:
            return
        if self._used >= self._room:
            self._make_room()
        parts += max(key.count(b"\n") - _USUAL_FIELDS, 0)
        escapes = len(key.translate(None, _NEVER_ESCAPED))
        self._used += 2 * len(key) + self._overhead + _PER_ESCAPE * escapes + _PER_PART * parts
        self._returned += hash(key) in self._forgotten
        self[key] = value

    def _make_room(self) -> None:
        useful = self._returned >= _WORTH_GROWING * len(self)
        if useful and self._room < self._most:
            self._room = min(2 * self._room, self._most)
            return
        if not useful:
            self._room = max(self._room // 2, self._least)
        self._forgotten = set(map(hash, self)) if self._most > self._least else set()
        self.empty()

    def empty(self) -> None:
        self._used = self._returned = 0
        self.clear()


class Memo(Table[_Value]):
    """`memo[text]` is `compute(text)`."""

    def __init__(self, compute: Callable[[bytes], _Value], most: int = MIB // 2) -> None:
        super().__init__(most)
        self._compute = compute

    def __missing__(self, text: bytes) -> _Value:
        value = self._compute(text)
        self.keep(text, value, len(value) if isinstance(value, dict | list) else 0)
        return value
