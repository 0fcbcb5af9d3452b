"""Whether pages differ by a cookie that the site sets, or that the owner names."""

import re
from collections.abc import Iterable, Iterator

from ...config.errors import UserError
from ...config.settings import Cache
from ...proxy.core.request.cookies import CookiePolicy
from ...proxy.core.request.origin_cookies import OriginCookies
from .answers import Answers
from .cookies import unknown_cookies
from .findings import Finding, Level, listed
from .visitors import Visitor

_PAIR = re.compile(r"([\w!#$%&'*+.^`|~-]{1,80})(?:=([ -:<-~]{0,4096}))?", re.ASCII)
_MOST_FROM_THE_SITE = 5


class CookieJar:
    def __init__(self, named: Iterable[str]) -> None:
        """`named` are the owner's, each NAME or NAME=VALUE."""
        self._values: dict[str, str] = {}
        self._from_site: set[str] = set()
        self._is_read: dict[str, bool] = {}
        for text in named:
            if not (pair := _PAIR.fullmatch(text)):
                raise UserError(
                    "--cookie takes one cookie in ASCII, as NAME or NAME=VALUE. Repeat the flag for more."
                )
            self._values[pair[1]] = "1" if pair[2] is None else pair[2]

    def findings(
        self, answers: Answers, cache: Cache, is_guess: bool, varies_by: list[str]
    ) -> Iterator[Finding]:
        """Adds to `varies_by`. A cookie that one page sets is also tried on those that follow."""
        self._take(answers.first.cookies_set, cache)
        names = {Visitor(cookie=f"{name}={value}"): name for name, value in self._values.items()}
        for visitor, other in answers.forms(list(names)):
            name = names[visitor]
            self._is_read[name] = self._is_read.get(name, False) or other is not None
            if other is None:
                continue
            varies_by.append(f"cookie {name}")
            cookies = CookiePolicy(cache, OriginCookies()).read(visitor.cookie.encode())
            if cookies.left_out and not cookies.personal and name not in self._from_site:
                yield _ignored_but_read(name, is_guess)

    def harmless(self, cache: Cache) -> list[str]:
        """The unlisted ones that made no difference on any page."""
        return unknown_cookies(sorted(name for name, is_read in self._is_read.items() if not is_read), cache)

    def _take(self, lines: dict[str, bytes], cache: Cache) -> None:
        for name in unknown_cookies(lines, cache):
            pair = _PAIR.fullmatch(lines[name].partition(b";")[0].strip().decode("latin-1"))
            if pair and len(self._from_site) < _MOST_FROM_THE_SITE:
                self._from_site.add(name)
                self._values.setdefault(name, pair[2])


def harmless_in_words(names: list[str]) -> str:
    return (
        f"These unlisted cookies made no difference: {listed(names)}. If one never stands for a login or a"
        " cart, and no other value of it changes a page, list it in cache.analytics_cookies."
    )


def _ignored_but_read(name: str, is_guess: bool) -> Finding:
    problem = f"the answer depends on the cookie {name}, which these settings ignore"
    change = f"List {name} in cache.session_cookies, or in cache.vary_cookies for a language or currency."
    if is_guess:
        return Finding("cookie-read", Level.NOTE, f"{problem} until a sample shows that", change)
    return Finding("cookie-read", Level.UNSAFE, problem, change)
