"""A balancer may send each of a browser's requests to another node."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.bench import BROWSER, page
from support.fleet import share, until_alone
from support.proxy import PATIENCE, ask, until
from support.warming import model_of
from support.web_servers import nginx

FRESH = "max-age=600"
HINTED = {"sec_purpose": "prefetch", "sec_speculation_tags": '"forecache"'}


@pytest.fixture(scope="module")
def trio_settings():
    return {"hints": {"enabled": True}, "prefetch": {"enabled": False}}


@pytest.fixture
def origin(trio):
    trio.origin.otherwise = lambda seen: page(seen.target, cache_control=FRESH)
    trio.origin.routes.clear()
    trio.origin.seen.clear()
    trio.origin.serves("/", '<a href="/next">Next</a>', cache_control=FRESH)
    return trio.origin


@pytest.fixture
def nodes(trio, origin):
    """With empty stores. They know that people go from / to /next, and warm nothing."""
    model_of([["/", "/next"]] * 20).save(trio.nodes[0].state / "model.npz")
    until(lambda: all(node.stats()["model"]["loaded"] for node in trio.nodes), pause=0.2)
    trio.nodes[0].purge(all=True)
    return trio.nodes


def named_by(node, answer):
    rules = node.get(answer.headers["speculation-rules"].strip('"'), sec_fetch_dest="speculationrules")
    return [url for rule in json.loads(rules.body)["prefetch"] for url in rule["urls"]]


def test_the_page_its_rules_and_the_prefetch_may_each_come_from_another_node(nodes, origin):
    a, b, c = nodes
    share(a, "/next")
    home = share(a, "/")

    until(lambda: named_by(b, home) == ["/next"])
    until(lambda: c.get("/next", **HINTED).text == "/next")
    assert [seen.target for seen in origin.seen] == ["/next", "/"]


def test_a_prefetch_waits_for_another_nodes_fetch(nodes, origin):
    a, b, _ = nodes

    def is_answered(target):
        go = threading.Event()
        origin.serves(target, lambda _: go.wait(PATIENCE) and page("Slow", cache_control=FRESH))
        with ThreadPoolExecutor() as threads:
            threads.submit(a.get, target)
            until(lambda: origin.fetches(target))
            threading.Timer(0.2, go.set).start()
            return b.get(target, **HINTED).text == "Slow"

    # It waits for a second at most, which a busy machine may need more than one try to meet.
    assert any(is_answered(f"/slow/{number}") for number in range(5))
    assert len(origin.seen) == len({seen.target for seen in origin.seen})


def test_no_node_hints_or_lends_what_is_purged_absent_or_kept_to_another_visitor(nodes, origin):
    a, b, c = nodes
    home = share(a, "/")
    share(a, "/next")
    a.purge(prefix="/ne")
    office = page("For the office", last_modified="Mon, 01 Jan 2024 00:00:00 GMT")
    origin.serves("/office", lambda seen: office if seen.client == "127.0.0.9" else page("No", 403))
    share(a, "/office", client="127.0.0.9")
    until(lambda: len(origin.fetches("/office")) > 1 and not a.stats()["guesses"]["checks_running"])
    share(a, "/public")
    fetches = len(origin.seen)

    assert named_by(b, home) == []
    assert [c.get(target, **HINTED).status for target in ("/next", "/absent", "/office")] == [503] * 3
    assert c.get("/public", cookie="session=ada", **HINTED).status == 503
    until(lambda: c.get("/office", client="127.0.0.9", **HINTED).text == "For the office")
    assert len(origin.seen) == fetches


def test_a_hinted_click_is_one_view_whichever_nodes_hear_of_it(nodes, trio):
    a, b, c = nodes
    share(a, "/next")
    prefetched = a.get("/next", **HINTED)

    until(lambda: named_by(b, prefetched) or b.stats()["hints"]["opened"])
    (stream,) = until(lambda: trio.valkey.keys("hints"))
    until(lambda: "opened" in str(trio.valkey.client.xrange(stream)))
    b.purge(url="/other")  # whoever confirms this has read that too
    for node in (a, c):  # the Back button
        named_by(node, prefetched)
    assert [node.stats()["hints"]["opened"] for node in nodes] == [0, 1, 0]


def test_a_login_drops_the_prefetch_that_another_node_gave(nodes, trio):
    a, b, c = nodes
    a.reload(**trio.settings | {"hints": {"enabled": False}})
    a.reload(**trio.settings)
    share(a, "/next")
    a.get("/next", client="127.0.0.5", **HINTED)

    assert "clear-site-data" in b.get("/login", method="POST", client="127.0.0.5").headers
    until(lambda: "clear-site-data" in c.get("/api", client="127.0.0.5", cookie="by_script=ada").headers)


def test_a_page_with_a_long_url_still_fits_the_head_that_nginx_takes(nodes):
    target = "/search?" + "q=%D0%B4&" * 225 + "page=2"
    with nginx(f"location / {{ proxy_pass {nodes[0].url}; }}") as front:
        assert ask(front.port, target, user_agent=BROWSER).text == target


def test_a_node_that_is_alone_answers_from_its_own_store(join, valkey):
    (node,) = join({"hints": {"enabled": True}})
    node.get("/stored")
    valkey.kill()
    until_alone(node)

    assert [node.get(target, **HINTED).status for target in ("/stored", "/absent")] == [200, 503]
