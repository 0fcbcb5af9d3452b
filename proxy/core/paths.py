"""What a URL's spelling tells: which rules apply to it, and whether asking for it may do something."""

import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote

from ...config.settings import Rule

_ACTION_WORDS = frozenset(
    """
    logout logoff signout signoff login signin register signup cart basket bag checkout addtocart
    addtobasket addtowishlist addtocompare wishlist removeitem undoitem buy pay reorder delete del remove
    destroy trash cancel confirm activate deactivate verify reset resetpassword unsubscribe subscribe optout
    approve unapprove reject accept decline vote upvote downvote like unlike follow unfollow toggle enable
    disable markread purge flush nonce wpnonce csrf csrftoken xsrf token accesstoken sesskey sid sessionid
    phpsessid jsessionid signature sig otp apikey password wplogin wpadmin wpcron admin userlogout
    """.split()
)
_ACTION_KEYS = frozenset(
    """
    action do cmd op task act key code auth hash secret wcajax replytocom
    """.split()
)
_EXTENSION = re.compile(r"\.(?:php|aspx?|jsp|do|action|cgi|pl|html?)$")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_BASE64 = re.compile(r"[A-Za-z0-9_-]{16,}")
_CHANGE_OF_KIND = re.compile(r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])")


class PathRule(NamedTuple):
    bypass: bool = False
    ttl: float | None = None
    warm: bool = True


NO_RULE = PathRule()


class PathRules:
    def __init__(self, rules: list[Rule]) -> None:
        self._rules = [(_pattern(rule.path), rule) for rule in rules]

    def of(self, host: str, page: str) -> PathRule:
        """The strictest of all rules that match, however the path is spelt."""
        if not self._rules:
            return NO_RULE
        path, mark, query = page.partition("?")
        path = unquote(path)
        resolved = "/" + posixpath.normpath(path).lstrip("/") + "/" * (path.endswith("/") and path != "/")
        spellings = [spelling + mark + unquote(query) for spelling in (path, resolved)]
        matching = [
            rule
            for pattern, rule in self._rules
            if (rule.host is None or same_host(rule.host.lower(), host))
            and any(map(pattern.match, spellings))
        ]
        bypass = any(rule.bypass for rule in matching)
        ttl = min((rule.ttl for rule in matching if rule.ttl is not None), default=None)
        return PathRule(bypass, ttl, not bypass and all(rule.warm for rule in matching))


def _pattern(path: str) -> re.Pattern[str]:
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


def _word(text: str) -> str:
    return re.sub(r"[-_ +\[\]]", "", _EXTENSION.sub("", text.lower()))


def is_action(page: str) -> bool:
    """Whether a GET may change something: a whole segment, query key or query value names an action."""
    path, _, query = page.partition("?")
    pairs = [unquote(pair).partition("=") for pair in re.split(r"[&;]", query)]
    parts = re.split(r"[/;:=]", unquote(path))
    parts += [part for key, _, value in pairs if key not in ("s", "q") for part in re.split(r"[/:.]", value)]
    keys = {_word(key) for key, _, _ in pairs}
    return bool(keys & _ACTION_KEYS or (keys | set(map(_word, parts))) & _ACTION_WORDS)


def has_token(page: str) -> bool:
    """Whether some part looks like a secret rather than words or a small number."""
    text = unquote(page)
    if _UUID.search(text) or "@" in text:
        return True
    for run in _RUN.findall(text):
        if len(_CHANGE_OF_KIND.findall(run)) >= 3 or len(run) >= (12 if run.isdigit() else 24):
            return True
        if len(run) >= 16 and not run.isalpha():
            return True
    return any(len(_CHANGE_OF_KIND.findall(run)) * 4 >= len(run) for run in _BASE64.findall(text))
