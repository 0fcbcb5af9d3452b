"""Whether an answer may be stored without its Set-Cookie, and for which values of the varying cookies."""

import re
from collections.abc import Iterator
from copy import copy
from email.utils import mktime_tz, parsedate_tz
from itertools import combinations, islice
from typing import NamedTuple
from urllib.parse import unquote

from cachetools import LRUCache

from ..http.response import Response
from ..request.cookies import VARYING_VALUE, CookiePolicy, Verdict, values_in, variant_of
from ..request.request import Request
from .actions import is_action

_MOST_DEFAULTS = 256
_MOST_PAGES = 16  # whose answers are weighed for one cookie
_MOST_VARIANTS = 8  # that one answer stands for
_SWITCHES = frozenset("change choose currency lang language locale select set switch".split())


class SetCookie(NamedTuple):
    name: bytes  # empty if it has none
    value: bytes | None  # None if the cookie is being removed


def set_cookies(response: Response, now: float) -> list[SetCookie]:
    """RFC 6265 §5.2."""
    found = []
    for text in (value for name, value in response.fields if name.lower() == b"set-cookie"):
        pair, _, attributes = text.partition(b";")
        name, equals, value = pair.partition(b"=")
        removes = _has_expired(attributes.decode("latin-1"), response.calendar_time(now))
        found.append(SetCookie(name.strip() if equals else b"", None if removes else value.strip()))
    return found


def _has_expired(attributes: str, now: float) -> bool:
    if max_age := re.search(r"(?i)max-age\s*=\s*(-|0*)(\d?)", attributes):
        return max_age[1] == "-" or not max_age[2]
    expires = re.search(r"(?i)expires\s*=([^;]*)", attributes)
    try:
        date = expires and parsedate_tz(expires[1])
        return bool(date) and mktime_tz(date) <= now
    except (ValueError, OverflowError):
        return False


def without_set_cookie(response: Response) -> Response:
    bare = copy(response)
    bare.fields = [field for field in response.fields if field[0].lower() != b"set-cookie"]
    bare.values = {name: value for name, value in response.values.items() if name != b"set-cookie"}
    return bare


class _Default:
    """The value that a site gives a varying cookie for a visitor who has not chosen one."""

    def __init__(self) -> None:
        self.value: bytes | None = None
        self._by_page: dict[int, bytes] = {}
        self._is_personal = False  # one page has given several values, as by country

    def given(self, page: str, value: bytes) -> None:
        """The home page decides. Until it is seen, the value that most pages give does."""
        by_page, home = self._by_page, hash("/")
        if len(by_page) < _MOST_PAGES or page == "/":
            by_page.setdefault(hash(page), value)
        self._is_personal |= by_page.get(hash(page), value) != value
        values = list(by_page.values())
        self.value = None if self._is_personal else by_page.get(home, max(values, key=values.count))


class CookieDefaults:
    """Tells a default from a switch of language or currency, though both are set for a visitor with none."""

    def __init__(self) -> None:
        self._defaults: LRUCache[tuple[str, bytes], _Default] = LRUCache(_MOST_DEFAULTS)

    def learn(self, request: Request, status: int, given: list[SetCookie], policy: CookiePolicy) -> bool:
        """Returns whether a value that was taken for a default has turned out not to be one."""
        sent, page, mistaken = values_in(request.cookies.variant or b""), request.line.page, False
        for name, value in given:
            if policy.verdicts[name] is not Verdict.VARIES or name in sent or status != 200:
                continue
            if value and VARYING_VALUE.fullmatch(value) and not _may_choose(page, value):
                default = self._defaults.setdefault((request.profile.host, name), _Default())
                before = default.value
                default.given(page, value)
                mistaken |= before not in (None, default.value)
        return mistaken

    def changes_nothing(self, request: Request, given: list[SetCookie], policy: CookiePolicy) -> bool:
        """Whether a visitor like this one who never gets these cookies still gets the same pages."""
        sent = values_in(request.cookies.variant or b"")
        return all(
            policy.verdicts[name] is Verdict.IGNORED
            or (
                policy.verdicts[name] is Verdict.VARIES
                and value is not None
                and value == sent.get(name, self._of(request, name))
            )
            for name, value in given
        )

    def variants(self, request: Request, status: int, given: list[SetCookie]) -> tuple[bytes, ...]:
        """The values of the varying cookies for which this answer stands: the request's own, and those
        that differ from them only by having or lacking a default."""
        own = request.cookies.variant or b""
        values = {name: v for name, v in given if v and v == self._of(request, name)} | values_in(own)
        # A redirect may be just for visitors who have chosen, or just for those who have not.
        usual = [name for name, value in values.items() if value == self._of(request, name) and status == 200]
        return tuple(sorted({own, *islice(_leaving_out(usual, values), _MOST_VARIANTS)}))

    def _of(self, request: Request, name: bytes) -> bytes | None:
        default = self._defaults.get((request.profile.host, name))
        return default and default.value


def _leaving_out(names: list[bytes], values: dict[bytes, bytes]) -> Iterator[bytes]:
    for count in range(len(names) + 1):
        for left_out in combinations(names, count):
            yield variant_of({name: value for name, value in values.items() if name not in left_out})


def _may_choose(page: str, value: bytes) -> bool:
    """Whether the URL may be how a visitor chooses this value, as /fr/ and /?currency=EUR are."""
    words = set(re.findall(r"[^\W_]+", unquote(page).lower()))
    spelt = re.split(r"[\W_]", unquote(value.decode()).lower())[0]
    return "?" in page or spelt in words or not _SWITCHES.isdisjoint(words) or is_action(page)
