import json
import subprocess

import pytest

from support.bench import page
from support.proxy import FORECACHE

PAGES = ["/", "/blog/one", "/blog/two?page=2", "/shop", "/%D0%B4%D0%BE%D0%BC"]


@pytest.fixture
def site(origin, start):
    """A proxy that takes PURGE from 127.0.0.1 and has every page stored."""
    origin.otherwise = lambda seen: page(cache_control="max-age=600", cache_tag=f"all,{seen.target[1:5]}")
    proxy = start(cache={"purge_from": ["127.0.0.1"]})
    for target in PAGES:
        proxy.get(target)
    return proxy


def purged(site):
    return [target for target in PAGES if not site.get(target).is_hit]


def test_the_command_purges_by_url_prefix_tag_and_all(site):
    def run(*arguments):
        command = [*FORECACHE, "purge", "--admin", f"127.0.0.1:{site.admin_port}", "--json", *arguments]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["purged"], purged(
            site
        )

    assert run("https://site.example/shop", "/") == (2, ["/", "/shop"])
    assert run("http://other.example/shop") == (0, [])
    assert run("--prefix", "/blog/") == (2, PAGES[1:3])
    assert run("--tag", "shop", "--soft") == (1, ["/shop"])
    assert run("--all") == (5, PAGES)


def test_a_purge_finds_non_latin_letters_however_they_are_spelt(site):
    for spelling in ("/дом", "/%d0%b4%d0%be%d0%bc"):
        assert site.purge(url=spelling)["purged"] == 1
        assert purged(site) == PAGES[4:]
        site.raw(f"PURGE {spelling} HTTP/1.1\r\nHost: site.example\r\nConnection: close\r\n\r\n".encode())
        assert purged(site) == PAGES[4:]


def test_purge_requests_as_plug_ins_send_them(site):
    site.get("http://site.example/shop", method="PURGE", host="127.0.0.1")
    assert purged(site) == ["/shop"]
    site.get("/blog/.*", method="PURGE", x_purge_method="regex")
    assert purged(site) == PAGES[1:3]
    site.get("/.*", method="PURGE", x_purge_method="regex")
    assert purged(site) == PAGES


def test_purge_is_refused_from_strangers_through_proxies_and_by_default(origin, site, proxy):
    relays = [{"x_forwarded_for": "127.0.0.1"}, {"forwarded": "for=127.0.0.1"}, {"via": "1.1 front"}]
    for options in [{"client": "127.0.0.2"}, *relays]:
        assert site.get("/", method="PURGE", **options).status == 403

    assert proxy.get("/", method="PURGE").status == 403
    assert purged(site) == [] and all(seen.method == "GET" for seen in origin.seen)


def test_30_kb_of_tags_are_served_and_each_purges(origin, proxy):
    tags = [f"product-{number}" for number in range(2500)]
    origin.serves("/", "shop", cache_control="max-age=60", surrogate_key=" ".join(tags))

    for tag in (tags[0], tags[1234], tags[-1]):
        assert proxy.get("/").text == "shop"
        assert proxy.purge(tag="product")["purged"] == 0
        assert proxy.purge(tag=tag)["purged"] == 1


def test_an_unclear_order_purges_nothing_and_says_why(site):
    assert "exactly one" in site.purge()["error"]
    assert "exactly one" in site.purge(url="/", all=True)["error"]
    assert "urls" in site.purge(urls=["/"])["error"]
    assert "twice" in site.admin("/purge?url=/shop&url=/", method="POST").json()["error"]
    assert "not both" in site.admin("/purge?url=/", method="POST", body='{"url": "/shop"}').json()["error"]
    assert "neither a path" in site.purge(url="shop")["error"]
    assert purged(site) == []


def test_a_ban_is_answered_once_a_large_store_has_been_counted(site):
    for number in range(150):
        site.get(f"/blog/{number}")
    ban = b"BAN / HTTP/1.1\r\nHost: localhost\r\nCache-Tags: blog|shop\r\n\r\n"

    answers = site.raw(ban + b"GET /shop HTTP/1.1\r\nHost: site.example\r\nConnection: close\r\n\r\n")

    assert b"\r\n\r\nPurged 153 stored copies: tags 'blog shop'\nHTTP/1.1 200" in answers
    assert purged(site) == PAGES[1:3]


def test_tags_that_are_not_utf_8_are_refused(site):
    answer = site.raw(b"BAN / HTTP/1.1\r\nHost: a\r\nCache-Tags: \xff\r\nConnection: close\r\n\r\n")

    assert answer.startswith(b"HTTP/1.1 400") and b"cache-tags is not UTF-8" in answer


def test_an_order_drops_the_owners_tracking_parameters(origin, start):
    origin.serves("/post", cache_control="max-age=600")
    proxy = start(cache={"tracking_parameters": ["ref"]})
    proxy.get("/post")

    assert proxy.purge(url="https://site.example/post/?ref=mail")["purged"] == 1
