"""Keeping and the checks of guesses, across nodes."""

from collections import Counter
from itertools import count
from time import monotonic

import pytest

from support.bench import page
from support.fleet import until_alone, until_joined
from support.guessing import DESKTOP, OUTSIDER
from support.proxy import until

TTL = 2
PAGES = [f"/{number}" for number in range(40)]


class Site:
    """States no lifetime, behind nodes that each hold all of PAGES."""

    def __init__(self, origin):
        self.theme, self.versions = 0, Counter()
        origin.otherwise = lambda seen: page(self.text_of(seen.target))

    def text_of(self, target):
        return f'<html><link href="/{self.theme}.css"><p>{target}, version {self.versions[target]}</p></html>'


@pytest.fixture
def site(origin, join):
    return Site(origin)


@pytest.fixture
def fleet(join, site):
    """Starts a node for each dict of settings, and has the first settle the site."""

    def fleet(*each, ttl=TTL):
        nodes = join(*each, cache={"page_ttl": ttl, "keep": 3600}, prefetch={"enabled": False})
        until_joined(*nodes)
        numbers = count()
        until(lambda: view(nodes[0], f"/settling/{next(numbers)}") and is_settled(nodes[0]))
        until(lambda: all(map(is_settled, nodes)))
        return nodes

    return fleet


def view(node, target, **options):
    return node.get(target, **DESKTOP | options)


def is_settled(node):
    return any("address" in site["settled"] for site in node.stats()["guesses"]["sites"])


def is_kept(answer):
    return "detail=kept" in answer.cache_status


def figure(name, *nodes):
    return sum(node.stats()["keeping"][name] for node in nodes)


def store_everywhere(nodes):
    for target in PAGES:
        for node in nodes:
            view(node, target)


def until_kept(nodes):
    """All of PAGES are then past their lifetime. Site checks take the oldest, so the middle ones stay so."""
    store_everywhere(nodes)
    for number, node in enumerate(nodes):
        until(lambda node=node, target=f"/last/{number}": is_kept(view(node, target)), pause=0.1)


def test_what_one_node_settles_another_uses(fleet, origin):
    _, other = fleet({}, {}, ttl=300)

    first, second = (view(other, "/new", client=address) for address in ("127.0.0.2", "127.0.0.3"))

    assert not first.is_hit and second.is_hit
    assert origin.fetches("/new")[0].client == OUTSIDER
    assert "127.0.0.2" not in {seen.client for seen in origin.seen}


def test_an_edit_through_one_node_ends_keeping_on_all(fleet, site):
    nodes = fleet({}, {}, {})
    until_kept(nodes)
    assert all(is_kept(view(node, target)) for node, target in zip(nodes, PAGES[20:], strict=False))
    site.versions.update(PAGES[30:])

    assert view(nodes[0], "/save", method="POST", cookie="login=1").status == 200

    for node, target in zip(nodes[::-1], PAGES[30:], strict=False):
        assert view(node, target).text == site.text_of(target)
    assert [figure("edits", node) for node in nodes] == [1, 0, 0]


def test_a_deploy_that_one_node_finds_reaches_all(fleet, site):
    # No site check is due within this lifetime, so only the node that gets the reload can find it.
    finder, *others = nodes = fleet({}, {}, {}, ttl=300)
    store_everywhere(nodes)
    site.theme += 1
    assert all(view(node, PAGES[-1]).text != site.text_of(PAGES[-1]) for node in nodes)

    view(finder, PAGES[0], cache_control="no-cache")

    for node, last in zip(others, PAGES[-2:], strict=True):
        until(lambda node=node, last=last: view(node, last).text == site.text_of(last))
        assert all(view(node, target).text == site.text_of(target) for target in PAGES)
    assert [figure("site_changes", node) for node in nodes] == [1, 0, 0]


def test_one_nodes_site_check_spares_the_others_theirs(fleet):
    nodes = fleet({}, {}, {})
    until_kept(nodes)
    began, before = monotonic(), figure("site_checks", *nodes)

    until(lambda: figure("site_checks", *nodes) >= before + 6, pause=0.2)

    # A node checks up to a fifth early, and two may be due at once. Alone, each would check once a lifetime.
    assert 6 / ((monotonic() - began) / TTL) < len(nodes) - 0.5
    assert all(is_kept(view(node, target)) for node, target in zip(nodes, PAGES[30:], strict=False))


def test_a_node_that_is_cut_off_keeps_nothing_until_it_is_back(fleet, site, cable):
    joined, parted = nodes = fleet({}, {"fleet": {"url": cable.url}})
    until_kept(nodes)

    cable.cut()
    until_alone(parted)
    site.versions.update(PAGES[30:])
    view(joined, "/save", method="POST", cookie="login=1")

    assert all(view(parted, target).text == site.text_of(target) for target in PAGES[30:])
    kept = figure("answers", parted)
    view(parted, "/alone")
    after_its_lifetime = until(
        lambda: (answer := view(parted, "/alone")) and (is_kept(answer) or not answer.is_hit) and answer
    )
    assert not is_kept(after_its_lifetime) and figure("answers", parted) == kept

    cable.mend()
    until_joined(parted)
    until_kept([parted])
