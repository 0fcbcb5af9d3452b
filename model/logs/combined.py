"""Common and Combined, with a virtual host before them or other fields after, as in our own log."""

import re
from collections.abc import Sequence
from ipaddress import ip_address
from operator import itemgetter

from ...config.errors import UserError
from .batch import Cells
from .column import Column
from .fields import forwarded_client_of
from .pattern import cut_into_cells, originals, with_plain_quotes
from .variables import names_a_forwarded_client
from .wrappers import without_prefixes

_GROUPS = ("prefix", "time", "request", "status", "size", "referrer", "agent", "tail")
_EXACT = re.compile(
    r'^(.{1,600}?) \[([^\]\n]{10,40})\] "(.*?)" (\d{3}) ([\d-]++)'
    # Some hosting firms put the site's name before the referrer.
    r'(?:(?: [\w.-]++)? "([^"\n]*+)" "([^"\n]*+)")?+'
    r'((?: [^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+)?+)\n',
    re.MULTILINE,
)
# Several times quicker, but it lets a field run over the end of a broken line, and takes half a
# field as the tail. Both are easy to see afterwards.
_QUICK = re.compile(
    r'^([^\[]{1,600})\[([^\]]{26})\] "([^"]*)" ([0-9]{3}) ([0-9-]+)'
    r'(?: (?:"|[\w.-]++ ")([^"]*)" "([^"]*)"|)(.*)\n',
    re.MULTILINE,
)
_OWN = re.compile(
    r" host=(\S+) scheme=\S+ cache=(\S+) reason=(\S+) origin=(\S+) type=(\S+) purpose=([a-z-]+)$"
)
_PAIR = re.compile(r'(?:([\w-]+)=)?(?:"([^"]*)"|(\S+))')
# As grep puts it before each line. What follows the colon is no port.
_FILE_NAME = re.compile(r"[^\s:./]*+[./][^\s:]*+:(?=[^\s.:]*+[.:])")
_HOST = re.compile(r"(?:[\w.-]+|\[[\w:]+\])(?::\d+)?")
_DOMAIN = re.compile(r"(?:[\w-]+\.)+[a-z][\w-]+")
_PORT = re.compile(r"(?:[\d.]+|\[[\w:]+\]):\d")
_BROWSER = "Mozilla/"
_TAIL = ("host", "outcome", "reason", "origin_time", "content_type", "purpose", "forwarded")
_FIELD_OF_KEY = {
    "host": "host",
    "rt": "origin_time",
    "request_time": "origin_time",
    "urt": "origin_time",
    "upstream_response_time": "origin_time",
}


class Combined:
    def __init__(self, source: str) -> None:
        self._source = source

    def read(self, written: str, /) -> tuple[Cells, str]:
        text = with_plain_quotes(written)
        cells, rest = cut_into_cells(_QUICK, _GROUPS, text)
        tails = cells.pop("tail")
        overran = len(cells["time"]) + rest.count("\n") != text.count("\n")
        if overran or not all(map(_is_whole, tails.values)) or _EXACT.search(rest):
            cells, rest = cut_into_cells(_EXACT, _GROUPS, text)
            tails = cells.pop("tail")
        if _misplaces_agents(cells["referrer"], cells["agent"].values, tails.values):
            raise UserError(
                f"{self._source}: its user agents are not where the Combined format has them, so crawlers"
                " would pass for people. Pass the server's own format string with --log-format."
            )
        prefix = cells.pop("prefix").map(_host_and_client)
        tail = tails.map(_tail_fields)
        named = {name: tail.map(itemgetter(place)).merged() for place, name in enumerate(_TAIL)}
        return {
            **cells,
            **named,
            "server": prefix.map(itemgetter(0)).merged(),
            "client": prefix.map(itemgetter(1)),
        }, originals(written, text, rest)


def _misplaces_agents(referrers: Column[str], agents: Sequence[str], tails: Sequence[str]) -> bool:
    """Whether browsers' names are in some other field, and never in their own. Our own log is exempt,
    or a stranger's Referer could stop the server's training."""
    if any(_BROWSER in agent for agent in agents) or any(map(_OWN.match, tails)):
        return False
    return (
        any(_BROWSER in tail for tail in tails) or referrers.array(lambda r: r.startswith(_BROWSER)).sum() > 2
    )


def _is_whole(tail: str) -> bool:
    return not tail or (tail.startswith(" ") and tail.count('"') % 2 == 0)


def _host_and_client(prefix: str) -> tuple[str, str]:
    """From "[host] client[, proxy…] identity user", after whatever syslog, Docker or grep put first."""
    if ":" in prefix and (name := _FILE_NAME.match(prefix)):
        prefix = prefix[name.end() :]
    words = prefix.replace(", ", ",").split()
    if len(words) > 3:
        words = without_prefixes(" ".join(words)).split()
    if len(words) == 3 and _DOMAIN.fullmatch(words[1]):
        return words[1], words[0]  # OVH has the site in place of the identity
    if len(words) <= 3 or words[1] == "-":
        return "", words[0] if words else ""
    # Hardly any server looks up the identity, so the client is the last word before a dash.
    for place in range(len(words) - 2, 1, -1):
        if words[place] != "-" and words[place + 1] == "-":
            return "", words[place]
    return words[0] if _HOST.fullmatch(words[0]) else "", words[1]


def _tail_fields(tail: str) -> tuple[str, ...]:
    if own := _OWN.match(tail):
        return (*own.groups(), "")
    found: dict[str, str] = {}
    for key, quoted, bare in _PAIR.findall(tail):
        value = quoted or bare
        if key in _FIELD_OF_KEY and value != "-":
            found[_FIELD_OF_KEY[key]] = value
        elif key and names_a_forwarded_client(key) and value != "-":
            found["forwarded"] = value
        elif not key and bare.endswith("ms") and bare[:-2].isdecimal():
            found["origin_time"] = bare  # Traefik's
        elif not key and _names_a_client(quoted):
            # nginx's packaged "main" format ends with X-Forwarded-For.
            found.setdefault("forwarded", quoted)
    return tuple(found.get(name, "") for name in _TAIL)


def _names_a_client(field: str) -> bool:
    """A private address with a port is the server's own upstream, which would make everyone one visitor."""
    client = forwarded_client_of(field)
    return bool(client) and (not _PORT.match(field) or ip_address(client).is_global)
