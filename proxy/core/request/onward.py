"""Which of a request's fields go on to the origin."""

from functools import lru_cache

from ..http.fields import Fields, by_name, deserialise, members, serialise
from .changing import CHANGING, Values
from .header_policy import HeaderPolicy, Role

_WRITTEN_ANEW = frozenset((b"x-forwarded-for", b"x-forwarded-proto", b"referer"))
_LONGEST_REMEMBERED = 2048  # of a block


class Onward:
    __slots__ = ("block", "headers", "trusted")

    def __init__(self, block: bytes, trusted: bool, headers: HeaderPolicy) -> None:
        """`block` is the fields as llhttp accepted them, with the changing ones' values cut out.
        `trusted` is about the connection's peer."""
        self.block, self.trusted, self.headers = block, trusted, headers

    def steady(self, shared: bool) -> Fields:
        """The fields that recur, in a fetch that may be stored or in one that may not."""
        return [(name, value) for name, value, place in self._kept(shared) if place is None]

    def serialised(self, without: frozenset[bytes] | None, values: Values) -> bytes:
        """All fields: as they came for None, else for a shared fetch and less those named."""
        split = _remembered_split if len(self.block) <= _LONGEST_REMEMBERED else _split
        steady, changing = split(self, without)
        return steady + serialise([(name, values[place]) for name, place in changing])

    def _kept(self, shared: bool) -> list[tuple[bytes, bytes, int | None]]:
        """Each changing field comes with its place among a request's values."""
        fields = deserialise(self.block)
        dropped = _WRITTEN_ANEW.union(members(by_name(fields).get(b"connection", b"").lower()))
        roles = [Role.HOP]
        if not self.trusted:
            roles += Role.ADDRESS, Role.PLACE, Role.FORWARDED_IDENTITY
        if shared:
            roles += Role.OVERRIDE, Role.SIGNATURE
            dropped |= {b"cookie"}
        kept, places = [], iter(range(len(fields)))
        for spelling, value in fields:
            name = spelling.lower()
            place = next(places) if name in CHANGING else None
            # Accept_Language would reach a CGI program as Accept-Language, unseen by Vary.
            if b"_" in name and (shared or name.replace(b"_", b"-") in dropped):
                continue
            if name not in dropped and self.headers.roles[name] not in roles:
                kept.append((spelling, value, place))
        return kept


def _split(onward: Onward, without: frozenset[bytes] | None) -> tuple[bytes, list[tuple[bytes, int]]]:
    """The steady fields serialised, and the places of the changing ones."""
    kept = [f for f in onward._kept(without is not None) if f[0].lower() not in (without or ())]
    return (
        serialise((name, value) for name, value, place in kept if place is None or value),
        [(name, place) for name, value, place in kept if place is not None and not value],
    )


_remembered_split = lru_cache(512)(_split)
