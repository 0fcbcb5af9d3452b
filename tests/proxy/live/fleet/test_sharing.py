import json
import threading
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from forecache.proxy.live.fleet.keys import page_name
from support.bench import page
from support.fleet import share, standing, until_joined
from support.proxy import PATIENCE, until

FRESH = "max-age=600"


def total(nodes, figure):
    return sum(standing(node)[figure] for node in nodes)


def test_a_cold_page_asked_of_three_nodes_costs_one_fetch(trio):
    go, waited = threading.Event(), total(trio.nodes, "waited")
    trio.origin.serves("/cold", lambda _: go.wait(PATIENCE) and page("cold" * 999, cache_control=FRESH))
    with ThreadPoolExecutor(30) as threads:
        answers = threads.map(lambda node: node.get("/cold"), trio.nodes * 10)
        until(lambda: total(trio.nodes, "waited") == waited + 2)
        go.set()
        assert {answer.text for answer in answers} == {"cold" * 999}
    assert len(trio.origin.fetches("/cold")) == 1


def test_a_shared_page_keeps_its_age_and_then_is_a_local_hit(trio):
    a, b, _ = trio.nodes
    trio.origin.serves("/aged", "aged", cache_control=FRESH, age=100)
    share(a, "/aged")
    taken = b.get("/aged")
    assert taken.is_hit and "detail=fleet" in taken.cache_status
    assert int(taken.headers["age"]) >= 100

    trio.valkey.client.delete(*trio.valkey.keys("page:*"))
    again = b.get("/aged")
    assert again.is_hit and "fleet" not in again.cache_status


def test_a_private_page_releases_the_visitors_of_every_node_together(trio):
    first, go, together = threading.Lock(), threading.Event(), threading.Barrier(5)
    waited = total(trio.nodes, "waited")

    def private(seen):
        go.wait(PATIENCE) if first.acquire(blocking=False) else together.wait(PATIENCE)
        return page(seen.headers["x-who"], cache_control="private")

    trio.origin.serves("/private", private)
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(lambda who: trio.nodes[who % 3].get("/private", x_who=who), range(6))
        until(lambda: total(trio.nodes, "waited") == waited + 2)
        go.set()
        assert [answer.text for answer in answers] == list("012345")


def test_variants_hosts_and_visitors_with_cookies_are_kept_apart(trio):
    a, b, c = trio.nodes

    def echo(seen):
        text = " ".join(seen.headers.get(name, "-") for name in ("host", "accept-language", "cookie"))
        return page(text, cache_control=FRESH, vary="Accept-Language")

    trio.origin.serves("/varies", echo)
    share(a, "/varies", accept_language="de")
    assert share(b, "/varies", accept_language="fr").text == "site.example fr -"
    assert c.get("/varies", accept_language="de").text == "site.example de -"
    assert c.get("/varies", accept_language="fr").text == "site.example fr -"
    assert len(trio.origin.fetches("/varies")) == 2
    assert b.get("/varies", accept_language="de", cookie="user=1").text == "site.example de user=1"
    assert b.get("/varies", accept_language="de", host="other.example").text == "other.example de -"


def test_a_guess_for_one_address_never_reaches_an_outsider_on_another_node(trio):
    a, b, c = trio.nodes
    trio.origin.serves("/office", lambda seen: page("in") if seen.client == "127.0.0.9" else page("out", 403))
    share(a, "/office", client="127.0.0.9")
    assert b.get("/office", client="127.0.0.7").status == 403
    assert b.get("/office", client="127.0.0.7").status == 403
    assert c.get("/office", client="127.0.0.9").is_hit


def test_a_guess_is_checked_as_an_outsider_once_for_the_whole_fleet(trio):
    a, b, c = trio.nodes
    trio.origin.serves("/guessed", "open")
    host = "guessed.example"
    a.get("/guessed", client="127.0.0.2", host=host)
    until(lambda: all(host in str(node.stats()["guesses"]["sites"]) for node in (b, c)))
    assert b.get("/guessed", client="127.0.0.3", host=host).text == "open"
    assert c.get("/guessed", client="127.0.0.4", host=host).is_hit
    assert a.get("/guessed", client="127.0.0.5", host=host).text == "open"
    assert [seen.client for seen in trio.origin.fetches("/guessed")] == ["127.0.0.2", "192.0.2.1"]


def test_a_guess_that_an_outsider_finds_private_is_withdrawn_from_every_node(trio):
    a, b, _ = trio.nodes
    trio.origin.serves("/locked", "open")
    share(a, "/locked", client="127.0.0.2")
    until(lambda: b.get("/locked", client="127.0.0.3").is_hit)
    trio.origin.serves("/locked", "members only", cache_control="private")
    until(lambda: b.get("/locked", client="127.0.0.3", cache_control="no-cache").text == "members only")
    until(lambda: a.get("/locked", client="127.0.0.2").text == "members only")


def test_a_reload_reaches_the_origin_past_the_shared_copy(trio):
    a, b, c = trio.nodes
    trio.origin.serves("/reloaded", "old", cache_control=FRESH)
    share(a, "/reloaded")
    b.get("/reloaded")
    trio.origin.serves("/reloaded", "new", cache_control=FRESH)
    assert b.get("/reloaded", cache_control="no-cache").text == "new"

    trio.origin.serves("/reloaded", "mine", cache_control="private")
    assert c.get("/reloaded", cache_control="max-age=0").text == "mine"
    until(lambda: a.get("/reloaded").text == "mine")


def test_a_reload_withdraws_a_shared_copy_that_was_replaced_as_it_read_it(join, origin, cable):
    a, b = join({}, {"fleet": {"url": cable.url}})
    share(a, "/page")

    def replace_once(call):
        if b"HGET\r\n" in call and b"body:" in call:
            cable.on_call = lambda _: None
            share(a, "/page", cache_control="no-cache")
            origin.serves("/page", "mine", cache_control="private")

    cable.on_call = replace_once
    assert b.get("/page", cache_control="max-age=0").text == "mine"
    until(lambda: a.get("/page").text == "mine")


def test_another_nodes_stale_copy_is_revalidated_or_covers_a_failure(trio):
    a, b, c = trio.nodes
    trio.origin.serves("/stale", "kept", cache_control="max-age=1", age=1, etag='"1"')
    share(a, "/stale")
    trio.origin.serves("/stale", "down", 503)
    assert b.get("/stale").text == "kept"
    trio.origin.serves("/stale", "", 304, cache_control=FRESH, etag='"1"')
    assert c.get("/stale").text == "kept"
    assert trio.origin.fetches("/stale")[-1].headers["if-none-match"] == '"1"'


@pytest.mark.parametrize(("status", "control"), [(404, None), (410, "max-age=0"), (200, "private")])
def test_a_withdrawn_page_covers_no_later_failure_on_any_node(trio, status, control):
    (a, b, c), path = trio.nodes, f"/withdrawn{status}"
    trio.origin.serves(path, "post", cache_control="max-age=1, stale-if-error=600", age=1)
    share(a, path)
    received = standing(a)["purges_received"]
    trio.origin.serves(path, "gone", status, cache_control=control)
    assert b.get(path).text == "gone"
    until(lambda: standing(a)["purges_received"] > received)
    trio.origin.serves(path, "down", 503)
    assert [node.get(path).status for node in (a, b, c)] == [503] * 3


@pytest.mark.parametrize(
    "order", [{"url": "/purged/url"}, {"prefix": "/purged/pre"}, {"tag": "tag"}, {"all": True}]
)
@pytest.mark.parametrize("soft", [False, True])
def test_a_purge_has_reached_every_node_and_the_shared_store_when_it_returns(trio, order, soft):
    a, b, c = trio.nodes
    (scope,) = order
    path = f"/purged/{scope}"
    a.purge(url=path)
    trio.origin.serves(path, "old", cache_control=FRESH, surrogate_key=scope)
    share(a, path)
    assert b.get(path).is_hit
    trio.origin.serves(path, "new", cache_control=FRESH)

    result = c.purge(**order, soft=soft)
    assert result["purged"] >= 2 and result["fleet"]["delivered"]
    assert (len(result["fleet"]["confirmed"]), result["fleet"]["unconfirmed"]) == (3, [])
    assert [node.get(path).text for node in (c, b, a)] == ["new"] * 3


@pytest.mark.parametrize(("method", "length"), [("POST", 1), ("POST", 5000), ("PURGE", 1)])
def test_a_write_or_a_purge_request_reaches_every_node(trio, method, length):
    (a, b, c), path = trio.nodes, f"/edited-by-{method}/{'x' * length}"
    trio.origin.serves(path, "old", cache_control=FRESH)
    share(a, path)
    received = total((a, c), "purges_received")
    trio.origin.serves(path, "new", cache_control=FRESH)
    assert b.get(path, method=method).status == 200
    assert b.get(path).text == "new"
    until(lambda: total((a, c), "purges_received") == received + 2)
    assert [node.get(path).text for node in (a, c)] == ["new"] * 2


@pytest.mark.parametrize("order", [{"url": "/raced/url"}, {"tag": "raced"}])
def test_a_page_purged_while_another_node_fetches_it_is_stored_nowhere(trio, order):
    (a, b, c), go, path = trio.nodes, threading.Event(), f"/raced/{next(iter(order))}"
    old = page("old", cache_control=FRESH, surrogate_key="raced")
    trio.origin.serves(path, lambda _: go.wait(PATIENCE) and old)
    with ThreadPoolExecutor() as threads:
        threads.submit(a.get, path)
        until(lambda: trio.origin.fetches(path))
        trio.origin.serves(path, "new", cache_control=FRESH)
        b.purge(**order)
        later = threads.submit(c.get, path)
        go.set()
        assert later.result().text == "new"
    assert [node.get(path).text for node in trio.nodes] == ["new"] * 3


def fields(*pairs):
    return [[urlsafe_b64encode(text.encode()).decode() for text in pair] for pair in pairs]


DAMAGE = {
    "not-json": None,
    "cookie": {"fields": fields(("Cache-Control", FRESH), ("Set-Cookie", "user=1"))},
    "line-break": {"fields": fields(("Cache-Control", FRESH), ("X-Note", "a\r\nSet-Cookie: user=1"))},
    "lost-vary": {"fields": fields(("Cache-Control", FRESH), ("Vary", "Accept-Language"))},
    "other-page": {"key": ["http://site.example", "/other"]},
    "cut-body": {"length": 99},
    "status": {"status": 7},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shared_copy_is_passed_over(trio, damage):
    (a, b, _), path, client = trio.nodes, f"/damaged/{damage}", trio.valkey.client
    trio.origin.serves(path, "sound", cache_control=FRESH)
    share(a, path)
    (key,) = trio.valkey.keys(f"page:{page_name(path)}")
    ((name, label),) = client.hscan_iter(key, "label:*")
    client.hset(key, name, json.dumps(json.loads(label) | DAMAGE[damage]) if DAMAGE[damage] else b"\x80\x04")

    answer = b.get(path)
    assert (answer.text, answer.is_hit) == ("sound", False)


def test_stats_show_the_fleet_and_the_node(trio):
    for node in trio.nodes:
        node.get("/counted")
    each = [node.stats() for node in trio.nodes]
    fleet = each[-1]["fleet"]
    assert fleet["nodes"] == 3
    assert fleet["cache"]["requests"] == sum(stats["cache"]["requests"] for stats in each)
    assert {member["name"] for member in fleet["members"]} == {stats["fleet"]["node"] for stats in each}


def test_nodes_with_other_rules_share_purges_but_no_pages(join, valkey):
    a, b = join({}, {"cache": {"separate_phones": True}})
    until_joined(a, b)
    share(a, "/page")
    assert not b.get("/page").is_hit
    assert standing(a)["nodes_with_other_rules"] == 1
    assert a.purge(url="/page")["purged"] == 2

    b.reload(fleet={"url": valkey.url, "timeout": 10})
    share(a, "/page")
    assert b.get("/page").is_hit


def test_a_url_with_another_programs_reply_options_works(join, valkey):
    a, b = join(alike=2, fleet={"url": f"{valkey.url}?decode_responses=True&protocol=3&socket_timeout=0.1"})
    share(a, "/page")
    assert b.get("/page").is_hit
    assert len(a.purge(all=True)["fleet"]["confirmed"]) == 2


def test_the_shared_store_stays_within_its_bound(join, origin, valkey):
    (node,) = join({"fleet": {"max_size": 100_000}})
    origin.otherwise = lambda _: page("x" * 10_000, cache_control=FRESH)
    for number in range(30):
        share(node, f"/{number}")
    assert 5 <= len(valkey.keys("page:*")) <= 10
    assert all(valkey.client.ttl(key) > 0 for key in valkey.keys("page:*"))
