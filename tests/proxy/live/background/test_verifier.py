import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from forecache.model.crawlers.identify import Crawler
from forecache.proxy.live.background.verifier import MOST_WAITING, RETRY_AFTER, SystemResolver, Verifier
from support.crawling import Crawled, at, crawl

GOOGLEBOT = Crawler("Googlebot", "search")
ADDRESS = "66.249.66.1"
NAME = "crawl-66-249-66-1.googlebot.com"


class Dns:
    def __init__(self, name=NAME, addresses=(ADDRESS,)):
        self.name, self.addresses = name, list(addresses)
        self.asked, self.down = [], False

    async def name_of(self, address):
        self.asked.append(address)
        if self.down:
            raise OSError("no answer")
        return self.name

    async def addresses_of(self, name):
        self.asked.append(name)
        return self.addresses


@asynccontextmanager
async def running(site, dns, clock=lambda: at(0)):
    verifier = Verifier(site.settings, dns, clock)
    task = asyncio.create_task(verifier.run())
    yield verifier
    await verifier.save()
    task.cancel()


async def checked(verifier, address=ADDRESS, crawler=GOOGLEBOT):
    verifier.standing(crawler, address)
    await verifier.settled()
    return verifier.standing(crawler, address)


def check(site, dns, *claim):
    async def scenario():
        async with running(site, dns) as verifier:
            return await checked(verifier, *claim)

    return asyncio.run(scenario())


@pytest.mark.parametrize(
    ("dns", "standing", "asked"),
    [
        (Dns(), "verified", [ADDRESS, NAME]),
        (Dns(addresses=["66.249.66.2"]), "fake", [ADDRESS, NAME]),
        (Dns(name=""), "fake", [ADDRESS]),
        (Dns(name="notgooglebot.com"), "fake", [ADDRESS]),
        (Dns(name="googlebot.com.example"), "fake", [ADDRESS]),
        (Dns(name="1.66.249.66.bc.googleusercontent.com"), "fake", [ADDRESS]),
    ],
)
def test_both_directions_must_agree_and_the_verdict_reaches_the_counts(tmp_path, dns, standing, asked):
    site = Crawled(tmp_path)

    assert check(site, dns) == standing
    assert dns.asked == asked
    site.count([crawl(at(0) - 1, client=ADDRESS)])
    assert list(site.crawlers()) == [("Googlebot", standing)]


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "10.1.2.3", "::ffff:192.168.0.1", "fe80::1", "224.0.1.1", ""]
)
def test_an_address_that_is_not_global_is_never_looked_up(tmp_path, address):
    dns = Dns()

    assert check(Crawled(tmp_path), dns, address) == "unverified"
    assert dns.asked == []


def test_nothing_is_looked_up_when_that_is_off_or_cannot_tell(tmp_path):
    dns = Dns()

    assert check(Crawled(tmp_path, verify=False), dns) == "unverified"
    assert check(Crawled(tmp_path), dns, ADDRESS, Crawler("GPTBot", "ai")) == "unverified"
    assert dns.asked == []


def test_a_dns_failure_convicts_no_one_and_a_verdict_is_renewed_daily(tmp_path):
    async def scenario():
        dns, now = Dns(), at(0)
        async with running(Crawled(tmp_path), dns, lambda: now) as verifier:
            dns.down = True
            assert await checked(verifier) == "unverified"
            dns.down = False
            assert await checked(verifier) == "unverified"
            now += RETRY_AFTER
            assert await checked(verifier) == "verified"
            dns.name, now = "", at(0, 23)
            assert await checked(verifier) == "verified"
            now = at(1, 1)
            assert await checked(verifier) == "fake"

    asyncio.run(scenario())


def test_verdicts_outlast_a_restart(tmp_path):
    site, dns = Crawled(tmp_path), Dns()
    check(site, dns)
    dns.down = True

    assert check(site, dns) == "verified"


def test_a_flood_of_addresses_is_answered_at_once_and_shed(tmp_path):
    verifier = Verifier(Crawled(tmp_path).settings, Dns())
    standings = {verifier.standing(GOOGLEBOT, f"45.1.{n >> 8}.{n & 255}") for n in range(MOST_WAITING + 50)}

    assert standings == {"unverified"}
    assert verifier.stats["shed"] == 50


def test_a_verdict_that_cannot_be_saved_is_kept_until_it_can(tmp_path, caplog):
    site = Crawled(tmp_path)
    site.state.history.mkdir()

    async def scenario():
        async with running(site, Dns()) as verifier:
            assert await checked(verifier) == "verified"
            await verifier.save()
            site.state.history.rmdir()

    asyncio.run(scenario())
    site.count([crawl(at(0), client=ADDRESS)])
    assert list(site.crawlers()) == [("Googlebot", "verified")]
    assert caplog.text.count("not being saved") == 1


def test_the_system_resolver_tells_no_name_from_no_answer(monkeypatch):
    errors = [socket.EAI_NONAME, socket.EAI_NODATA, socket.EAI_AGAIN]

    def getnameinfo(*_):
        raise socket.gaierror(errors.pop(0), "")

    monkeypatch.setattr(socket, "getnameinfo", getnameinfo)
    assert [asyncio.run(SystemResolver().name_of(ADDRESS)) for _ in range(2)] == ["", ""]
    with pytest.raises(socket.gaierror):
        asyncio.run(SystemResolver().name_of(ADDRESS))
