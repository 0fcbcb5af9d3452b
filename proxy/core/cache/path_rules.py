"""Which of the owner's cache.rules apply to a URL, beside the one for status pages."""

import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote

from ....config.settings import Rule
from ..request.status_pages import is_status_page


class PathRule(NamedTuple):
    bypass: bool = False
    ttl: float | None = None
    warm: bool = True
    keep_tracking: bool = False
    status_page: bool = False
    local_only: bool = False


NO_RULE = PathRule()


class PathRules:
    def __init__(self, rules: list[Rule]) -> None:
        self._rules = [(path_pattern(rule.path), rule) for rule in rules]

    def of(self, host: str, page: str) -> PathRule:
        """The strictest of all rules that match, however the path is spelt."""
        path, mark, query = page.partition("?")
        path = unquote(path)
        status_page = is_status_page(path)
        if not self._rules and not status_page:
            return NO_RULE
        resolved = "/" + posixpath.normpath(path).lstrip("/") + "/" * (path.endswith("/") and path != "/")
        spellings = [spelling + mark + unquote(query) for spelling in (path, resolved)]
        matching = [
            rule
            for pattern, rule in self._rules
            if (rule.host is None or same_host(rule.host.lower(), host))
            and any(map(pattern.match, spellings))
        ]
        if status_page:
            # With "..", a path may match the rule for one page and lead to another.
            public = ".." not in path and any(rule.public for rule in matching)
            return PathRule(bypass=True, warm=False, status_page=True, local_only=not public)
        bypass = any(rule.bypass for rule in matching)
        ttl = min((rule.ttl for rule in matching if rule.ttl is not None), default=None)
        warm = not bypass and all(rule.warm for rule in matching)
        return PathRule(bypass, ttl, warm, any(rule.keep_tracking for rule in matching))


def path_pattern(path: str) -> re.Pattern[str]:
    """As in robots.txt: a prefix, where * is anything and a final $ is the end."""
    *pieces, last = map(re.escape, unquote(path).removesuffix("$").split("*"))
    last += "$" * path.endswith("$")
    if not pieces:
        return re.compile(last, re.IGNORECASE)
    # Atomic groups keep a rule with several stars linear in the length of the URL.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:])
    return re.compile(f"{pieces[0]}{middle}.*{last}", re.IGNORECASE | re.DOTALL)


def same_host(wanted: str, host: str) -> bool:
    """A name without a port stands for that name on every port."""
    host = host.replace(".:", ":").removesuffix(".")
    return wanted.removesuffix(".") in (host, host.rpartition(":")[0])
