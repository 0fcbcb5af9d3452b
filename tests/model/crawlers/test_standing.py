import json

import pytest

from forecache.config.errors import UserError
from forecache.config.settings import Crawlers
from forecache.model.crawlers.standing import Claims, Verdict, store_verdicts
from support.crawling import Crawled, at, hourly


@pytest.fixture
def ranges(tmp_path):
    path = tmp_path / "googlebot.json"
    prefixes = [{"ipv4Prefix": "66.249.64.0/27"}, {"ipv6Prefix": "2001:4860:4801:10::/64"}]
    path.write_text(json.dumps({"creationTime": "2024-03-01", "prefixes": prefixes}))
    return {"googlebot": path}


@pytest.mark.parametrize(
    ("name", "client", "owner", "standing"),
    [
        ("Googlebot", "66.249.64.31", None, "verified"),
        ("Googlebot-Image", "::ffff:66.249.64.0", None, "verified"),
        ("Googlebot", "2001:4860:4801:10::9", None, "verified"),
        ("Googlebot", "66.249.64.32", None, "fake"),
        ("Googlebot", "66.249.64.32", "google", "verified"),
        ("Googlebot", "10.0.0.1", None, "unverified"),
        ("Googlebot", "crawl.example", None, "unverified"),
        ("bingbot", "66.249.64.1", None, "unverified"),
        ("bingbot", "66.249.64.1", "google", "fake"),
        ("GPTBot", "66.249.64.1", "", "unverified"),
    ],
)
def test_a_claim_is_judged_by_ranges_and_dns(ranges, name, client, owner, standing):
    assert Claims(Crawlers(ranges=ranges)).standing(name, client, owner) == standing


def test_ranges_may_be_one_a_line(tmp_path):
    path = tmp_path / "ranges.txt"
    path.write_text("\ufeff# GPTBot\r\n20.171.206.0/24  # west\r\n\r\n20.171.207.9\r\n")

    assert Claims(Crawlers(ranges={"GPTBot": path})).standing("GPTBot", "20.171.207.9", None) == "verified"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("GPTBot", None, "No such file"),
        ("GPTBot", "", "no address ranges"),
        ("GPTBot", '{"prefixes": [7]}', "not a range file"),
        ("GPTBot", "<html>", "not an address range"),
        ("openai-ips", "192.0.2.0/24", "no crawler's name"),
    ],
)
def test_a_bad_range_file_is_named(tmp_path, name, text, cause):
    path = tmp_path / "ranges"
    if text is not None:
        path.write_text(text)

    with pytest.raises(UserError, match=cause):
        Claims(Crawlers(ranges={name: path}))


def test_verdicts_reach_the_counts_and_an_impostor_is_no_search_engine(tmp_path):
    site = Crawled(tmp_path)
    store_verdicts(site.state, [Verdict("66.249.66.1", "google", at(0)), Verdict("45.1.2.3", "", at(0))])
    for each, client in enumerate(["66.249.66.1", "45.1.2.3", "45.9.9.9"], start=1):
        site.count(hourly(range(3), each, client=client))

    report = site.report(at(3))
    assert report["recent"]["standings"] == {"verified": 72, "fake": 144, "unverified": 216}
    assert [report["kinds"][kind][0]["pages"] for kind in ("search", "other")] == [96, 48]
    assert [(each["name"], each["forecast"][0]["pages"]) for each in report["main"]] == [("Googlebot", 96)]
