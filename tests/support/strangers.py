"""Visitors who have never logged in, but carry cookies from a banner and from a tag that no list knows."""

from itertools import count

from .wordpress import Visitor

_NUMBERS = count()


def stranger(proxy, **cookies):
    """Each has an address of their own."""
    number = next(_NUMBERS)
    visitor = Visitor(proxy.port, f"127.1.{number // 250}.{1 + number % 250}")
    visitor.cookies = {"our_banner": "accepted", "newtag_visitor": f"v{number}"} | cookies
    return visitor


def from_the_store(proxy, target, **cookies):
    """What strangers get once the page is shared: the first fetches it, the second has it checked."""
    answers = [stranger(proxy, **cookies).get(target) for _ in range(3)]
    assert answers[-1].is_hit, [answer.cache_status for answer in answers]
    assert "set-cookie" not in answers[-1].headers
    return answers[-1]
