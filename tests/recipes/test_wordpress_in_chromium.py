"""Chromium on a WordPress site with a banner, a language cookie, a tag and prefetching, behind one flag."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

import support.wordpress
from support.command import forecache
from support.proxy import until
from support.reader import page_requests, reader
from support.wordpress import PASSWORD, wordpress

SLUGS = ["digging", "compost", "sowing", "thinning", "watering", "weeding", "slugs", "harvest", "storing"]
PAGES = [f"/{slug}/" for slug in SLUGS]
VISITORS = 4


@pytest.fixture(scope="module")
def site():
    with wordpress() as site:
        site.add_plugin("allotment", Path(support.wordpress.__file__).with_name("allotment.php").read_text())
        # Every page links to all, so only people's clicks show which comes next.
        links = " ".join(f'<a href="{page}">{page}</a>' for page in sorted(PAGES))
        for slug in [*SLUGS, "fr-semis"]:
            site.publish(slug, f"All about {slug}. {links}")
        yield site


@pytest.fixture(scope="module")
def proxy(site, tmp_path_factory):
    with site.behind_forecache(tmp_path_factory.mktemp("proxy")) as proxy:
        yield proxy


def read_all(visitor, while_reading=lambda next_page: None):
    """Accepts the banner and opens the nine pages. Returns how the cache answered each."""
    visitor.open(PAGES[0])
    visitor.tab.click("#accept")
    for page in PAGES[1:]:
        while_reading(page)
        assert visitor.click(page), f"{page} did not come from the site's own prefetch"
        assert f"All about {page.strip('/')}" in visitor.text

    assert {"cmplz_marketing", "seedling_visitor"} <= visitor.cookies().keys()
    requests = visitor.requests()
    assert [(each.target, each.purpose) for each in requests] == [
        (PAGES[0], "navigate"),
        *((page, "prefetch") for page in PAGES[1:]),
    ]
    return [each.cache for each in requests]


@pytest.fixture(scope="module")
def visits(site, proxy):
    visits = []
    for _ in range(VISITORS):
        with reader(site, proxy) as visitor:
            visits.append(read_all(visitor))
    return visits


def test_from_the_third_visitor_on_every_view_is_a_hit(visits):
    assert visits[2:] == [["hit"] * len(PAGES)] * (VISITORS - 2)


@pytest.fixture(scope="module")
def model(proxy, visits):
    """The server's own, once it has been trained on the visits."""
    # Nothing names the last page of a visit as its Referer, so that prefetch need not count.
    views = VISITORS * (len(PAGES) - 1)
    until(lambda: proxy.stats()["model"].get("page_views", 0) >= views, patience=150, pause=0.5)
    return proxy.stats()["model"]


def test_the_clicks_are_learned(site, proxy, model):
    assert model["page_views"] <= VISITORS * len(PAGES)
    for page, following in pairwise(PAGES[:-1]):
        done = forecache("predict", page, "--state", proxy.state, "--json")
        assert json.loads(done.stdout)["pages"][0]["page"] == following


def test_after_a_purge_warming_spares_half_of_the_next_visitors_waits(site, proxy, model):
    def warmed():
        return [each.target for each in page_requests(proxy) if each.purpose == "warm"]

    def read_until_warmed(page):
        patience = iter(range(100))
        visitor.wait_for(lambda: page in warmed()[before:] or next(patience, None) is None)

    before = len(warmed())
    site.php(
        "wp_update_post(['ID' => 1, 'post_content' => 'Edited']); update_option('blogname', 'Plot Nine');"
    )
    with reader(site, proxy) as visitor:
        outcomes = read_all(visitor, read_until_warmed)
        assert "Plot Nine" in visitor.text

    # With no warming, each of the nine views would wait.
    spared = [page for page, outcome in zip(PAGES, outcomes, strict=True) if outcome == "hit"]
    assert len(spared) >= len(PAGES) / 2, outcomes
    assert set(spared) <= set(warmed()[before:])


def log_in(visitor):
    visitor.open("/wp-login.php")
    visitor.tab.wait_for_function("document.activeElement.id == 'user_login'")  # it then clears the field
    visitor.tab.fill("#user_login", "editor")
    visitor.tab.fill("#user_pass", PASSWORD)
    visitor.submit("#wp-submit")
    return "Howdy"


def comment(visitor):
    for field, value in {"comment": "Lime it", "author": "Digger", "email": "digger@site.example"}.items():
        visitor.tab.fill(f"#{field}", value)
    visitor.tab.check("#wp-comment-cookies-consent")
    visitor.submit("#submit")
    return "digger@site.example"


def shop(visitor):
    visitor.submit("#buy")
    return "Cart: trowel"


@pytest.mark.parametrize("become_someone", [log_in, comment, shop])
def test_someone_gets_their_own_page_and_nobody_else_does(site, proxy, visits, become_someone):
    with reader(site, proxy) as visitor:
        visitor.open(PAGES[0])
        visitor.tab.click("#accept")
        own = become_someone(visitor)

        for page in PAGES[:3]:
            assert own not in site.from_the_store(page).text
            visitor.open(page)
            assert own in visitor.tab.content()
            public = site.stranger().get(page)
            assert public.is_hit and own not in public.text


def test_a_visitor_who_switches_language_gets_the_cookie_and_nobody_else_does(site, proxy, visits):
    for _ in range(3):
        visitor = site.stranger()
        visitor.get(PAGES[0])
        visitor.get("/fr-semis/")
        assert visitor.cookies["pll_language"] == "fr"
        visitor.get(PAGES[1])
        assert visitor.cookies["pll_language"] == "en"

    assert "set-cookie" not in site.from_the_store(PAGES[1]).headers
