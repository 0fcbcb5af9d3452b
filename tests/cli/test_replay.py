import json

import pytest

from support.command import forecache
from support.needs import shared_data
from support.traffic import GOOGLEBOT, log_of, wandering, write


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "access.log", log_of(wandering(100)))


def replayed(*arguments):
    return json.loads(forecache("replay", *arguments, "--json").stdout)


def test_it_prints_every_row_with_its_assumptions_and_plots_the_budgets(log, tmp_path):
    done = forecache("replay", log, "--ttl", 60, "--plot", tmp_path / "gain.svg")

    for words in (
        "doubled lifetime",
        "published method",
        "clairvoyant",
        "stale answers",
        "no cookies",
        "budget 4",
    ):
        assert words in done.stdout
    assert "Origin fetches" in (tmp_path / "gain.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--ttl", "0"], "--ttl"),
        (["--ttl", "nan"], "--ttl"),
        (["--ttl", "1.5"], "whole number"),
        (["--ttl", "60", "--fetch-time", "-1"], "--fetch-time"),
        (["--ttl", "60", "--budget", "-1"], "budget"),
        (["--ttl", "60", "--plot", "gain.doc"], ".svg"),
        (["--ttl", "60", "absent.log"], "absent.log"),
    ],
)
def test_bad_input_gets_one_line(log, flags, named):
    done = forecache("replay", log, *flags)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert named in done.stderr


def test_a_log_of_crawlers_alone_has_nothing_to_replay(tmp_path):
    done = forecache("replay", write(tmp_path / "log", log_of(wandering(5), agent=GOOGLEBOT)), "--ttl", 60)

    assert done.returncode == 1
    assert "no page views by people" in done.stderr


def test_on_real_traffic_waits_halve_within_twice_the_fetches():
    result = replayed(shared_data("logs/nasa-1995.log.gz"), "--ttl", 300)

    plain, warmed = result["plain"], result["forecache"]
    assert plain["page_views"] == warmed["page_views"]
    assert 2 * warmed["waits"] < plain["waits"]
    assert warmed["origin_fetches"] <= 2 * plain["origin_fetches"]


def test_the_lifetime_is_the_presets_unless_it_has_none_or_one_is_given(log):
    assert [replayed(log, "--app", "django", *flags)["ttl"] for flags in ([], ["--ttl", 60])] == [300, 60]
    done = forecache("replay", log, "--app", "mediawiki")
    assert done.returncode == 1 and "--ttl" in done.stderr


def test_the_owners_tracking_parameters_and_rules_count(tmp_path):
    log = write(tmp_path / "log", log_of([[f"/news?mailing={n}"] for n in range(40)], pause=1))
    tracking = '[cache]\ntracking_parameters = ["mail*"]\n'
    bypass = '[[cache.rules]]\npath = "/news"\nbypass = true'

    plain = [
        replayed(log, "--app", "django", "--config", write(tmp_path / "toml", text))["plain"]
        for text in ("", tracking, tracking + bypass)
    ]

    assert [row["waits"] / row["page_views"] for row in plain] == [1, 0, 1]
