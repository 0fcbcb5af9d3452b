"""What real origins send: slips in framing, their own port in a redirect, a tag with a suffix."""

import re
import threading

import pytest

from support import web_servers
from support.bench import page
from support.proxy import ask, until

OK = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=60\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
BODY = b"a\n\nb\r\n"
UNAMBIGUOUS = [
    b"HTTP/1.1 200 OK\nCache-Control: max-age=60\nContent-Length: 6\n\n" + BODY,
    OK + b"Content-Length: 6\n\r\n" + BODY,
    b"HTTP/1.1 103 Early Hints\n\n" + OK + b"Content-Length: 6\r\n\n" + BODY,
    OK + b"Content-Length: 6\r\nX: y\r\ncontent-length:6 \r\nContent-Length: 6\r\n\r\n" + BODY,
    OK + b"Content-Length: 6, 6\r\n\r\n" + BODY,
    CHUNKED + b"6 \r\n%b\r\n0  \r\n\r\n" % BODY,
    CHUNKED + b"6 ;name=value\r\n%b\r\n0\r\n\r\n" % BODY,
    CHUNKED.replace(b"\r", b"") + b"6\n%b\n0\n\n" % BODY,
    CHUNKED + b"1\na\n5\n%b\r\n0\nEtag: 1\n\n" % BODY[1:],
]
AMBIGUOUS = [
    OK + b"Content-Length: 6\r\nContent-Length: 5\r\n\r\n" + BODY,
    OK + b"Content-Length: 6, 5\r\n\r\n" + BODY,
    OK + b"Content-Length: 6\nContent-Length: 6\nContent-Length: 5\n\n" + BODY,
    OK + b"Content-Length: 6\r\nContent-Length: 6\r\n 0\r\n\r\n" + BODY,
    OK + b"Content-Length: 6\nContent-Length: 6\nTransfer-Encoding: chunked\n\n0\r\n\r\n",
    OK + b"Transfer-Encoding: chunked\nContent-Length: 5\n\n0\r\n\r\n",
    OK + b"X: y\rContent-Length: 6\r\n\r\n" + BODY,
    CHUNKED + b"0 6\r\n%b\r\n0\r\n\r\n" % BODY,
    CHUNKED + b"3\r\nab\r\n0\r\n\r\n",
    CHUNKED + b"2\r\nlonger\r\n0\r\n\r\n",
]


def sends(origin, path, *parts):
    def route(seen):
        for part in parts:
            seen.write(part)

    origin.serves(path, route)


def test_a_slip_that_has_one_meaning_is_mended_and_the_answer_stored(origin, proxy):
    for number, answer in enumerate(UNAMBIGUOUS):
        sends(origin, f"/{number}", answer)
        sends(origin, f"/{number}/bytewise", *(bytes([byte]) for byte in answer))
        for path in (f"/{number}", f"/{number}/bytewise"):
            sent = proxy.raw(f"GET {path} HTTP/1.0\r\nHost: site.example\r\n\r\n".encode())
            head, _, body = sent.partition(b"\r\n\r\n")

            assert (head[:12], body) == (b"HTTP/1.1 200", BODY), answer
            assert not re.search(rb"(?<!\r)\n", head) and head.lower().count(b"content-length") <= 1
            assert proxy.get(path).is_hit


def test_ambiguous_framing_is_502_and_the_cause_is_said_once(origin, proxy):
    for number, answer in enumerate(AMBIGUOUS):
        sends(origin, f"/{number}", answer)

        assert proxy.get(f"/{number}").status == 502, answer
    assert re.findall("malformed.*", proxy.output) == ["malformed: Duplicate Content-Length."]
    assert "GET /0 " in proxy.output


def test_nginxs_redirect_to_a_folder_keeps_the_visitors_port(start):
    with web_servers.nginx("expires 1m;") as server:
        server.publish({"/docs/": "Manual"}, age=600)
        proxy = start(origin_url=server.url, trusted_proxies=["127.0.0.1"])
        assert ask(server.port, "/docs", host="a").headers["location"] == f"http://a:{server.port}/docs/"

        fetched, stored = (proxy.get("/docs", host="site.example:8080") for _ in range(2))
        passed = proxy.get("/docs?a=1", cookie="session=ada")
        secure = proxy.get("/docs", x_forwarded_proto="https")

    assert fetched.headers["location"] == stored.headers["location"] == "http://site.example:8080/docs/"
    assert stored.is_hit and "fwd=bypass" in passed.cache_status
    assert passed.headers["location"] == "http://site.example/docs/?a=1"
    assert secure.headers["location"] == "https://site.example/docs/"


def test_a_site_that_insists_on_its_own_port_is_not_made_to_loop(start):
    with web_servers.nginx("return 301 http://$host:$server_port$request_uri;") as server:
        answer = start(origin_url=server.url).get("/docs?a=1")

    assert answer.headers["location"] == f"http://site.example:{server.port}/docs?a=1"


@pytest.mark.parametrize("accept_encoding", ["gzip", "br, gzip"])
def test_a_page_that_apache_compressed_is_revalidated(start, accept_encoding):
    with web_servers.apache() as server:
        server.publish({"/": "Leeks. " * 100}, age=600)
        proxy = start(origin_url=server.url)
        assert proxy.get("/", accept_encoding="gzip").headers["etag"].endswith('-gzip"')

        proxy.purge(url="/", soft=True)
        assert "fwd-status=304" in proxy.get("/", accept_encoding=accept_encoding).cache_status
        assert proxy.get("/").text == "Leeks. " * 100

        server.publish({"/": "Beans. " * 101}, age=300)
        proxy.purge(url="/", soft=True)
        assert "fwd-status=200" in proxy.get("/", accept_encoding=accept_encoding).cache_status


def test_an_answer_that_was_purged_on_its_way_does_not_say_stored(origin, proxy):
    origin.serves("/", lambda _: proxy.purge(url="/") and page("old", cache_control="max-age=60"))

    assert proxy.get("/").cache_status == "forecache; fwd=uri-miss; fwd-status=200; detail=purged"


def test_stats_say_when_the_origin_hangs_and_nobody_waits_for_it_again(origin, start):
    release = threading.Event()
    origin.serves("/", "old", cache_control="max-age=60")
    proxy = start(limits={"origin_timeout": 1})
    proxy.get("/")
    assert proxy.stats()["origins"] == [{"url": origin.url, "up": True}]
    proxy.purge(url="/", soft=True)
    origin.serves("/", lambda _: release.wait(60) and page("new", cache_control="max-age=60"))

    waited, spared = proxy.get("/"), proxy.get("/")

    assert (waited.text, waited.is_hit, spared.text, spared.is_hit) == ("old", False, "old", True)
    assert proxy.stats()["origins"] == [{"url": origin.url, "up": False}]
    release.set()
    until(lambda: proxy.get("/").text == "new")
    assert proxy.stats()["origins"][0]["up"]
