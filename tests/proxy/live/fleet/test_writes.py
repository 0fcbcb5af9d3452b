"""Whoever has the answer to a write gets the new page from every node."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.bench import page
from support.fleet import share, standing, until_joined
from support.proxy import PATIENCE, until


def editable(origin, path, answer=lambda: page("saved")):
    """A page that shows how many writes it has had."""

    def route(seen):
        if seen.method != "GET":
            return answer()
        writes = sum(each.method != "GET" for each in origin.fetches(path))
        return page(str(writes), cache_control="max-age=600")

    origin.serves(path, route)


def test_each_write_shows_at_once_on_the_other_nodes(trio):
    editable(trio.origin, "/counter")
    for number in range(1, 100):
        trio.nodes[number % 3].get("/counter", method="POST")
        assert [trio.nodes[(number + step) % 3].get("/counter").text for step in (1, 2)] == [str(number)] * 2


def test_each_write_shows_at_once_on_the_other_workers(join, origin):
    (proxy,) = join({"fleet": {"workers": 3}})
    editable(origin, "/counter")
    for number in range(1, 50):
        proxy.get("/counter", method="POST")
        assert {proxy.get("/counter").text for _ in range(4)} == {str(number)}


@pytest.mark.parametrize(("method", "target"), [("POST", "/form"), ("PURGE", "/post")])
def test_the_answer_waits_for_a_node_that_is_slow_to_hear(join, origin, method, target):
    a, b = join(alike=2, cache={"purge_from": ["127.0.0.1"]})
    share(b, "/post")
    origin.serves("/post", "new")
    origin.serves("/form", "", 303, location="/post")
    b.process.send_signal(signal.SIGSTOP)
    try:
        with a.connect() as visitor:
            visitor.sendall(f"{method} {target} HTTP/1.1\r\nHost: site.example\r\n\r\n".encode())
            until(lambda: a.stats()["fleet"]["writes_waiting"])
            b.process.send_signal(signal.SIGCONT)
            assert visitor.recv(9) == b"HTTP/1.1 "
    finally:
        b.process.send_signal(signal.SIGCONT)
    assert b.get("/post").text == "new"


@pytest.mark.parametrize("size", [0, 8 << 20])
def test_an_answer_that_waited_comes_whole(trio, size):
    body = bytes(range(256)) * (size // 256)
    editable(trio.origin, f"/export/{size}", lambda: page(body))
    with ThreadPoolExecutor() as threads:
        answers = threads.map(lambda node: node.get(f"/export/{size}", method="POST").body, trio.nodes * 3)
        assert list(answers) == [body] * 9


def test_only_the_first_write_waits_for_a_node_that_hangs(join, origin):
    a, b = join(alike=2)
    editable(origin, "/counter")
    b.process.send_signal(signal.SIGSTOP)
    try:
        assert [a.get("/counter", method="POST").text for _ in range(20)] == ["saved"] * 20
        assert standing(a)["writes_unconfirmed"] == 1
    finally:
        b.process.send_signal(signal.SIGCONT)

    assert not a.purge(url="/counter")["fleet"]["unconfirmed"]
    for number in range(21, 40):
        a.get("/counter", method="POST")
        assert b.get("/counter").text == str(number)


def test_no_write_waits_for_a_node_that_has_left(join, origin):
    a, b = join(alike=2)
    editable(origin, "/counter")
    until(lambda: standing(a)["nodes"] == 2)
    b.stop()
    assert a.get("/counter", method="POST").text == "saved"
    assert standing(a)["writes_unconfirmed"] == 0


def test_a_write_is_answered_while_valkey_hangs_and_holds_everywhere_afterwards(join, origin, cable):
    a, b = join({"fleet": {"url": cable.url}}, {})
    editable(origin, "/counter")
    share(b, "/counter")
    mended = threading.Event()
    cable.on_call = lambda _: mended.wait(PATIENCE)

    assert a.get("/counter", method="POST").text == "saved"
    mended.set()
    until_joined(a)
    until(lambda: b.get("/counter").text == "1")
