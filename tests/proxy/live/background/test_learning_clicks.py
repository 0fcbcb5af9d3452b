"""What the server's own retraining takes for a view."""

import json

import pytest

from forecache.model.visits.sources import read_views
from support.bench import BROWSER, page
from support.browser import chromium
from support.proxy import until


def test_retraining_follows_the_owners_tracking_parameters(start, origin):
    origin.otherwise = lambda _: page("page")
    proxy = start(cache={"tracking_parameters": ["from"]}, training={"first_after": 0.2, "interval": 0.2})
    for number in range(3):
        proxy.get(f"/?from={number}")
    until(lambda: proxy.stats()["model"].get("page_views") == 3)

    assert proxy.stats()["model"]["pages"] == 1


@pytest.mark.parametrize("eagerness", ["conservative", "immediate"])
def test_chromiums_clicks_under_a_sites_own_rules_are_views(start, origin, tmp_path, eagerness):
    rules = json.dumps({"prefetch": [{"where": {"href_matches": "/*"}, "eagerness": eagerness}]})
    for here, following in [("/", "/a"), ("/a", "/b"), ("/b", "/c")]:
        links = f'<a id=next href="{following}">Next</a> <a href="/other">Other</a>'
        origin.serves(here, f'{links}<img src="{here}.png"><script type=speculationrules>{rules}</script>')
    origin.otherwise = lambda seen: page("", content_type="image/png" if "." in seen.target else "text/html")
    proxy = start(training={"first_after": 3600})

    def wait_for(target):
        until(lambda: tab.wait_for_timeout(20) or any(f"GET {target} " in each for each in proxy.log_lines()))

    with chromium(tmp_path / "profile", user_agent=BROWSER) as browser:
        tab = browser.new_page()
        tab.goto(proxy.url)
        for target in ("/a", "/b"):
            tab.hover("#next")
            tab.mouse.down()
            wait_for(target)
            tab.mouse.up()
            wait_for(f"{target}.png")
    purposes = [each.partition("purpose=")[2].split()[0] for each in proxy.log_lines() if "GET /b " in each]

    assert purposes == ["prefetch"]
    assert [view.page for view in read_views(proxy.state.glob("logs/*.log"))] == ["/", "/a", "/b"]
