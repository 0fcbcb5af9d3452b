"""What a request's cookies come to: each is ignored, picks a variant, or may name someone."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from ....config.settings import Cache
from ..http.memo import MIB, Memo, Table
from .identity import any_of
from .origin_cookies import Gap, OriginCookies
from .third_party_cookies import THIRD_PARTY_COOKIES

# What a language or a currency looks like. Anything longer may be a name for someone.
VARYING_VALUE = re.compile(rb"[!-:<-~]{0,64}")

_without_values = re.compile(rb"=[^;]*").split


class Verdict(Enum):
    IGNORED = auto()
    VARIES = auto()
    SESSION = auto()
    UNLISTED = auto()  # names someone, unless cache.session_cookies is set and the origin never set it


class Cookies(NamedTuple):
    """All of one request's cookies."""

    personal: bool = False  # one may name someone
    variant: bytes | None = b""  # the Cookie of a stored fetch; None if a value is past the bound
    left_out: bool = False  # a stored fetch would lack some of them


NO_COOKIES = Cookies()


class CookiePolicy:
    def __init__(self, cache: Cache, origin_cookies: OriginCookies) -> None:
        self.origin_cookies = origin_cookies
        self._has_sessions = bool(cache.session_cookies)
        self._is_session = _matcher(tuple(cache.session_cookies))
        self._is_ignored = _matcher((*THIRD_PARTY_COOKIES, *cache.analytics_cookies))
        self._varying = frozenset(name.encode() for name in cache.vary_cookies)
        self._varying_pairs = re.compile(rb";[ \t]*+(%b=[^;]*+)" % any_of(cache.vary_cookies, b"")).findall
        self.verdicts = Memo(self._verdict)
        self._by_names = Memo(self._read_names, 2 * MIB)
        self._tables: list[Table[Any]] = [self._by_names]
        self._replace_names(origin_cookies.names)

    def read(self, header: bytes) -> Cookies:
        """Values change with each request and names do not, so the names alone are looked up."""
        cookies, by_variant = self._by_names[b"=".join(_without_values(header))]
        return cookies if by_variant is None else by_variant[b";".join(self._varying_pairs(b";" + header))]

    def table(self, most: int) -> Table[Any]:
        """A table for what follows from `read`. It is emptied whenever a verdict may have changed."""
        self._tables.append(Table(most))
        return self._tables[-1]

    def naming(self, header: bytes) -> list[bytes]:
        """The cookies that keep a request from the store. One with no name is all value, which may be a
        secret, so it is listed as b""."""
        names = (pair.partition(b"=") for pair in header.split(b";") if self.read(pair).personal)
        return [name.strip() if equals else b"" for name, equals, _ in names]

    def left_out(self, header: bytes) -> list[bytes]:
        """The cookies of an anonymous request that a stored fetch lacks."""
        names = dict.fromkeys(pair.partition(b"=")[0].strip() for pair in header.split(b";"))
        return [name for name in names if name and self.verdicts[name] is not Verdict.VARIES]

    def is_in_doubt(self, name: bytes) -> bool:
        """Whether a cookie that counts may prove to make no difference. One that the origin set may be a
        session that has yet to log in."""
        return self.verdicts[name] is not Verdict.SESSION and name not in self.origin_cookies.names

    def count(self, names: frozenset[bytes]) -> None:
        """These have made a difference to a page, whatever the lists say."""
        if names != self.origin_cookies.read:
            self.origin_cookies.read = names
            self._forget()

    def learn(self, names: Iterable[bytes]) -> None:
        """The origin has set these cookies, on this node or another."""
        table = self.origin_cookies
        news = [name for name in names if name not in table.names and self.verdicts[name] is Verdict.UNLISTED]
        if news and Gap.FULL not in table.gaps:
            self._replace_names([*table.names, *news])

    def mark(self, gap: Gap, present: bool = True) -> None:
        if present != (gap in self.origin_cookies.gaps):
            self.origin_cookies.mark(gap, present)
            self._forget()

    def _replace_names(self, names: Iterable[bytes]) -> None:
        before = self.origin_cookies.names
        self.origin_cookies.replace(name for name in names if self.verdicts[name] is Verdict.UNLISTED)
        if self.origin_cookies.names != before:
            self._forget()

    def _forget(self) -> None:
        for table in self._tables:
            table.empty()

    def _verdict(self, name: bytes) -> Verdict:
        if not name or self._is_session(name):
            return Verdict.SESSION
        if name in self._varying:
            return Verdict.VARIES
        return Verdict.IGNORED if self._is_ignored(name) else Verdict.UNLISTED

    def _read_names(self, header: bytes) -> "tuple[Cookies, Memo[Cookies] | None]":
        """`header` has no values. Where a cookie varies, the second part gives the result by their values."""
        pairs = [pair.lstrip(b" \t").partition(b"=") for pair in header.split(b";")]
        names = [name if equals else b"" for name, equals, _ in pairs if name or equals]
        others = [name for name in names if self.verdicts[name] is not Verdict.VARIES]
        cookies = Cookies(any(map(self._may_name_someone, others)), b"", bool(others))
        return cookies, _by_variant(cookies) if len(others) < len(names) else None

    def _may_name_someone(self, name: bytes) -> bool:
        verdict = self.verdicts[name]
        if name[:64] in self.origin_cookies.read:
            return True
        if verdict is Verdict.UNLISTED:
            return not self._has_sessions or self.origin_cookies.may_include(name)
        return verdict is Verdict.SESSION


def values_in(variant: bytes) -> dict[bytes, bytes]:
    pairs = [pair.partition(b"=") for pair in variant.split(b"; ") if pair]
    return {name: value for name, _, value in pairs}


def variant_of(values: dict[bytes, bytes]) -> bytes:
    return b"; ".join(b"%b=%b" % pair for pair in sorted(values.items()))


@lru_cache(4)
def _by_variant(others: Cookies) -> "Memo[Cookies]":
    def with_variant(text: bytes) -> Cookies:
        pairs = {pair.rstrip(b" \t") for pair in text.split(b";")}
        values = values_in(b"; ".join(pairs))
        # Of two values under one name, some origins read the first and some the last.
        if len(values) < len(pairs) or not all(map(VARYING_VALUE.fullmatch, values.values())):
            return others._replace(personal=True, variant=None)
        return others._replace(variant=variant_of(values))

    return Memo(with_variant)


@lru_cache(8)
def _matcher(patterns: tuple[str, ...]) -> Callable[[bytes], object]:
    return re.compile(any_of(patterns, b".")).fullmatch
