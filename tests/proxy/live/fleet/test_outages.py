import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.bench import page
from support.fleet import Load, Valkey, share, standing, until_alone, until_joined
from support.proxy import FORECACHE, PATIENCE, free_port, until

FRESH = "max-age=600"


@pytest.fixture
def heir(tmp_path):
    heir = Valkey(tmp_path / "heir")
    yield heir
    heir.kill()


def stored_everywhere_then_edited(origin, first, *others):
    origin.serves("/post", "old", cache_control=FRESH, surrogate_key="post")
    share(first, "/post")
    assert all(node.get("/post").is_hit for node in others)
    origin.serves("/post", "new", cache_control=FRESH)


def texts(*nodes):
    return {node.get("/post").text for node in nodes}


@pytest.mark.parametrize("from_snapshot", [False, True])
def test_killing_valkey_under_load_fails_nothing_and_no_purged_page_comes_back(
    join, origin, valkey, from_snapshot
):
    a, b, c = nodes = join(alike=3)
    stored_everywhere_then_edited(origin, a, b, c)
    if from_snapshot:
        valkey.client.save()
    with Load(nodes) as load:
        valkey.kill()
        until_alone(*nodes)
        command = [*FORECACHE, "purge", "--tag", "post", "--json", "--admin", f"127.0.0.1:{a.admin_port}"]
        purged = subprocess.run(command, capture_output=True, text=True)
        load.goes_on()
        valkey.start()
        until_joined(*nodes)
        load.goes_on()
    assert not load.failures
    assert purged.returncode == 3 and "could not reach the fleet" in purged.stderr
    assert json.loads(purged.stdout)["fleet"]["delivered"] is False
    assert texts(c, b, a) == {"new"}
    assert all("serves alone" in node.output and "Rejoined" in node.output for node in nodes)
    share(a, "/afterwards")
    assert b.get("/afterwards").is_hit


def test_a_purge_that_valkey_forgot_still_holds_for_a_node_that_missed_it(join, origin, valkey, cable):
    a, b = join({}, {"fleet": {"url": cable.url}})
    stored_everywhere_then_edited(origin, a, b)
    valkey.client.save()
    cable.cut()
    assert a.purge(url="/post")["fleet"]["delivered"]
    a.stop()
    valkey.kill()
    valkey.start()
    cable.mend()
    until_joined(b)
    assert texts(b) == {"new"}


def test_a_node_that_was_cut_off_catches_up_and_keeps_the_rest_of_its_store(join, origin, cable):
    a, b = join({}, {"fleet": {"url": cable.url}, "cache": {"purge_from": ["127.0.0.1"]}})
    stored_everywhere_then_edited(origin, a, b)
    b.get("/kept")
    share(a, "/theirs")
    cable.cut()
    until_alone(b)
    assert a.purge(tag="post")["fleet"]["unconfirmed"] == [standing(b)["node"]]
    assert b.get("/theirs", method="PURGE").status == 202
    cable.mend()
    until_joined(b)
    assert texts(b) == {"new"}
    assert b.get("/kept").is_hit and standing(b)["store_drops"] == 0
    until(lambda: not a.get("/theirs").is_hit)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_node_that_missed_trimmed_purges_drops_its_store(join, origin, valkey, cable, kept):
    a, b = join({}, {"fleet": {"url": cable.url}})
    stored_everywhere_then_edited(origin, a, b)
    cable.cut()
    until_alone(b)
    a.get("/elsewhere", method="POST")
    a.purge(tag="post")
    a.get("/elsewhere", method="POST")
    until_joined(a)
    valkey.client.xtrim(*valkey.keys("purges"), maxlen=kept, approximate=False)
    cable.mend()
    until_joined(b)
    assert texts(b) == {"new"}
    assert "dropped its store" in b.output


def test_a_node_killed_with_undelivered_purges_delivers_them_when_it_starts_again(
    join, origin, cable, tmp_path
):
    home = {"folder": tmp_path / "home"}
    a, b = join({}, home | {"fleet": {"url": cable.url}})
    stored_everywhere_then_edited(origin, a, b)
    cable.cut()
    assert not b.purge(url="/post")["fleet"]["delivered"]
    b.process.kill()
    b.process.wait()
    (b,) = join(home)
    assert texts(b) == {"new"}
    until(lambda: texts(a) == {"new"})


def test_a_new_node_knows_the_purges_from_before_it_joined(join, origin):
    (a,) = join({})
    stored_everywhere_then_edited(origin, a)
    share(a, "/kept")
    a.purge(prefix="/po")
    (b,) = join({})
    assert texts(b) == {"new"}
    assert b.get("/kept").is_hit


def test_killing_the_node_that_is_fetching_fails_nothing_on_the_others(join, origin):
    a, b, c = join(alike=3)
    never = threading.Event()
    origin.serves("/slow", lambda _: never.wait(PATIENCE) and page())
    with Load([b, c]) as load, ThreadPoolExecutor() as threads:
        threads.submit(a.get, "/slow")
        until(lambda: origin.fetches("/slow"))
        origin.serves("/slow", "second try", cache_control=FRESH)
        answers = threads.map(lambda node: node.get("/slow"), (b, c))
        load.goes_on()
        a.process.kill()
        assert [answer.text for answer in answers] == ["second try"] * 2
    never.set()
    assert not load.failures
    assert len(origin.fetches("/slow")) == 2


def test_a_node_serves_alone_while_valkey_hangs_or_is_absent_at_the_start(join, valkey):
    valkey.kill()
    (node,) = join({"fleet": {"timeout": 0.5}})
    assert node.get("/first").text == "/first"
    valkey.start()
    until_joined(node)
    assert not node.get("/first").is_hit  # it cannot know what was purged before it first joined

    valkey.process.send_signal(signal.SIGSTOP)
    assert node.get("/second").text == "/second"
    assert "no answer" in standing(node)["fault"]
    assert node.get("/second").is_hit
    valkey.process.send_signal(signal.SIGCONT)
    until_joined(node)
    assert node.get("/second").is_hit


def test_a_full_valkey_is_left_once_and_rejoined_when_it_has_room(join, valkey):
    (node,) = join({})
    valkey.client.config_set("maxmemory", 1)
    until(lambda: valkey.client.info("errorstats").get("errorstat_OOM", {}).get("count", 0) >= 6)
    assert node.get("/page").text == "/page"
    assert "maxmemory" in standing(node)["fault"]

    valkey.client.config_set("maxmemory", 0)
    until_joined(node)
    assert node.output.count("serves alone") == 1


def test_a_node_that_is_cut_off_is_reported_though_another_has_its_name(join, cable):
    """As on two machines made from one image. Here they differ in their address alone."""
    port = free_port()
    a, twin = join({}, {"listen": f"127.0.0.1:{port}"})
    (cut,) = join({"listen": f"127.0.0.2:{port}", "fleet": {"url": cable.url}})
    until(lambda: standing(twin)["nodes"] == 3)
    cable.cut()

    assert a.purge(all=True)["fleet"]["unconfirmed"] == [standing(cut)["node"]]
    until(lambda: standing(a)["nodes"] == 2)
    assert a.purge(all=True)["fleet"]["unconfirmed"] == [standing(cut)["node"]]


@pytest.mark.parametrize("read_only", ["yes", "no"])
def test_nodes_follow_a_failover_while_the_old_primary_lives_on(join, origin, valkey, cable, heir, read_only):
    a, b = nodes = join(alike=2, fleet={"url": cable.url})
    stored_everywhere_then_edited(origin, a, b)
    cable.valkey = heir
    valkey.client.config_set("replica-read-only", read_only)
    valkey.client.replicaof("127.0.0.1", heir.port)
    until(lambda: all("Rejoined" in node.output for node in nodes))

    (c,) = join({"fleet": {"url": heir.url}})
    share(a, "/afterwards")
    assert b.get("/afterwards").is_hit
    assert len(c.purge(url="/afterwards")["fleet"]["confirmed"]) == 3
    assert not b.get("/afterwards").is_hit
    assert texts(a, b, c) == {"new"}


def test_ages_stay_true_when_a_nodes_clock_jumps_after_it_has_joined(join, clock):
    wrong, right = join({"environment": clock.environment}, {})
    share(right, "/theirs")
    clock.step(400)
    share(wrong, "/ours")
    for answer in (wrong.get("/theirs"), right.get("/ours")):
        assert answer.is_hit and int(answer.headers["age"]) < 60


def test_ages_run_on_when_valkeys_clock_is_set_back(join, origin, valkey):
    a, b = join(alike=2)
    origin.serves("/aged", "aged", cache_control=FRESH, age=100)
    share(a, "/aged")
    # The fleet's clock is Valkey's plus this number, so to the nodes it is the same step.
    (meta,) = valkey.keys("meta")
    valkey.client.hset(meta, "shift", -3600 * 10**6)
    until(lambda: int(valkey.client.hget(meta, "shift")) > -(10**6))

    answer = b.get("/aged")
    assert answer.is_hit and 99 <= int(answer.headers["age"]) < 100 + PATIENCE
