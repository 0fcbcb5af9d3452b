"""Web servers' own status pages, which they open to the loopback address that forecache connects from."""

import re

from ..http.fields import by_name, deserialise
from .forwarding import describes_place
from .request import Request

_SEPARATOR = r"[/\\;]"
# Apache's locations and PHP-FPM's paths are whole segments. nginx's are usually prefixes, which can be
# followed only where the name cannot begin an article's: /nginx-status-codes is an ordinary page.
_NAME = rf"""(?:
    (?: (?:whm-)?server[-_]status | server-info | balancer-manager | mod_cluster[-_]manager | jk-?manager
      | (?:apache|nginx|stub|ldap|md|perl|php\d*)-status | jk-?status | (?:php\d*[-_]?)?fpm[-_](?:status|ping)
    ) (?:{_SEPARATOR}|$)
    | (?:apache|nginx|nginx_stub|stub|basic|php\d*|(?:php\d*[-_]?)?fpm)_status
)"""
_AT_THE_ROOT = re.compile(rf"(?ix)(?:{_SEPARATOR}\.?(?={_SEPARATOR}))*+{_SEPARATOR}{_NAME}").match
_ANYWHERE = re.compile(rf"(?ix){_SEPARATOR}{_NAME}").search
_THIS_MACHINE = ("127.0.0.1", "::1")


def is_status_page(path: str) -> bool:
    """`path` is unescaped. Servers differ in how they resolve "..", so with one, any segment counts."""
    return bool(_ANYWHERE(path) if ".." in path else _AT_THE_ROOT(path))


def is_local(request: Request) -> bool:
    """Whether a program on this machine asks for itself, and not as a proxy for someone else."""
    if request.client not in _THIS_MACHINE or request.profile.relayed:
        return False
    return not any(map(describes_place, by_name(deserialise(request.profile.onward.block))))
