"""Visitors who read slowly, and more of them than there are descriptors."""

import http.client
import random
import resource
import socket
import ssl
import threading
from contextlib import ExitStack

import pytest
import trustme

from support.bench import page
from support.proxy import PATIENCE, until

MIB = 1 << 20
FILE = random.Random(1).randbytes(7 * MIB)
VIDEO = {"cache_control": "max-age=600", "content_type": "video/mp4"}


@pytest.fixture
def stack():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    with ExitStack() as stack:
        yield stack


def visitor(proxy, stack, target, trust=None):
    """Has sent a request, and takes in little until its answer is read."""
    connection = stack.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)
    connection.settimeout(PATIENCE)
    connection.connect(("127.0.0.1", proxy.tls_port if trust else proxy.port))
    if trust:
        connection = stack.enter_context(trust.wrap_socket(connection, server_hostname="127.0.0.1"))
    connection.sendall(f"GET {target} HTTP/1.1\r\nHost: site.example\r\n\r\n".encode())
    return connection


def head_of(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def test_ten_slow_readers_of_one_file_leave_room_to_store_others(origin, start, stack):
    origin.serves("/file", FILE, **VIDEO)
    proxy = start(cache={"max_size": "64MiB"})
    proxy.get("/file")
    slow = [head_of(visitor(proxy, stack, "/file")) for _ in range(10)]

    for number in range(3):
        assert proxy.get(f"/file?{number}").cache_status.endswith("; stored")
        assert proxy.get(f"/file?{number}").is_hit
    proxy.purge(url="/file")
    assert all(response.read() == FILE for response in slow)


@pytest.mark.parametrize("max_object", ["8MiB", "6MiB"])
def test_a_visitor_far_behind_the_origin_gets_every_byte(origin, start, stack, max_object):
    head = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=60\r\nTransfer-Encoding: chunked\r\n\r\n"
    origin.serves("/file", lambda seen: seen.write(head + b"%x\r\n%b\r\n0\r\n\r\n" % (len(FILE), FILE)))
    proxy = start(cache={"max_object": max_object})
    connection = visitor(proxy, stack, "/file")
    until(lambda: origin.seen)

    assert proxy.get("/file").body == FILE
    assert head_of(connection).read() == FILE
    assert len(origin.seen) == (1 if max_object == "8MiB" else 2)


def test_600_stalled_readers_stay_within_the_memory_target_and_keep_nobody_waiting(origin, start, stack):
    head = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\nContent-Length: %d\r\n\r\n" % len(FILE)

    def file(seen):
        seen.handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 * 1024)
        seen.write(head)
        seen.write(FILE)

    origin.serves("/file", file)
    origin.serves("/", "home", cache_control="max-age=600")
    origin.serves("/new", "new")
    proxy = start(cache={"max_size": "64MiB"})
    proxy.get("/")
    stalled = [head_of(each) for each in [visitor(proxy, stack, f"/file?{n}") for n in range(600)]]
    said_stored = [n for n, each in enumerate(stalled) if "; stored" in each.headers["cache-status"]]
    until(lambda: proxy.stats()["cache"]["origin_active"] == 600 - len(said_stored))

    assert proxy.get("/new").text == "new" and proxy.get("/").is_hit
    assert said_stored and all(proxy.get(f"/file?{number}").is_hit for number in said_stored)
    assert stalled[0].read() == stalled[-1].read() == FILE
    assert proxy.memory("VmHWM") < 120 + 64


def test_a_stalled_reader_gives_up_its_turn_at_the_origin_at_once(origin, start, stack):
    origin.serves("/file", FILE * 4)
    origin.serves("/", "home")
    # The queue gives up before a slow upload would be set aside.
    proxy = start(limits={"origin_connections": 1, "origin_timeout": 4})
    stalled = head_of(visitor(proxy, stack, "/file"))

    assert (stalled.status, proxy.get("/").text) == (200, "home")


def test_files_that_slow_readers_keep_in_memory_count_against_the_store(origin, start, stack):
    origin.serves("/file", FILE, **VIDEO)
    origin.serves("/small", bytes(200_000), **VIDEO)
    proxy = start(cache={"max_size": "64MiB"})
    for number in range(6):
        proxy.get(f"/file?{number}")
    slow = [head_of(visitor(proxy, stack, f"/file?{number}")) for number in range(6)]
    proxy.purge(prefix="/file")

    def filled():
        for number in range(300):
            proxy.get(f"/small?{number}")
        return proxy.stats()["cache"]["bytes"] / MIB

    until(lambda: filled() < 32)
    assert all(response.read() == FILE for response in slow)
    until(lambda: filled() > 60)


def with_1024_files(proxy):
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    proxy.reload()


def test_short_of_files_the_longest_idle_connections_give_way(origin, proxy, stack):
    origin.serves("/", "home", cache_control="max-age=600")
    origin.serves("/new", "new")
    with_1024_files(proxy)
    idle = []
    for _ in range(1500):
        idle.append(visitor(proxy, stack, "/"))
        assert head_of(idle[-1]).read() == b"home"

    assert proxy.get("/new").text == "new" and proxy.admin("/health").status == 200
    assert idle[0].recv(1) == b""
    idle[-1].sendall(b"GET / HTTP/1.1\r\nHost: site.example\r\n\r\n")
    assert head_of(idle[-1]).read() == b"home"
    assert proxy.output.count("limit of 1024 open files") == 1


def test_over_tls_idle_connections_give_way_and_slow_readers_do_not(origin, start, stack, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
    authority.configure_trust(trust)
    origin.serves("/file", FILE, **VIDEO)
    proxy = start(tls={"listen": "127.0.0.1:0", "certificate": tmp_path / "site.pem"})
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    proxy.reload(tls={"listen": "127.0.0.1:0", "certificate": tmp_path / "site.pem"})
    slow = [head_of(visitor(proxy, stack, "/file", trust)) for _ in range(2)]

    assert all(head_of(visitor(proxy, stack, "/none", trust)).read() == b"none" for _ in range(250))
    assert all(response.read() == FILE for response in slow)


def test_short_of_files_with_none_idle_newcomers_get_503_and_the_others_their_answers(origin, proxy, stack):
    release = threading.Event()
    origin.otherwise = lambda _: release.wait(PATIENCE) and page("ok")
    with_1024_files(proxy)
    visitors = [visitor(proxy, stack, f"/{number}") for number in range(1500)]

    assert head_of(visitors.pop()).status == 503 and proxy.admin("/health").status == 200
    release.set()
    statuses = [head_of(each).status for each in visitors]
    assert set(statuses) == {200, 503} and statuses.count(200) > 600
