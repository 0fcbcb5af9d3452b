import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecache.config.settings import Settings
from forecache.proxy.replay import playback
from forecache.proxy.replay.playback import replay
from support.traffic import line, log_of, own, views_in, wandering

ROWS = ("plain", "doubled_lifetime", "stale_while_revalidate", "published", "forecache", "clairvoyant")


def log_at(moments, **fields):
    return "".join(line("/", at, f"10.0.0.{number}", **fields) for number, at in enumerate(moments))


def test_each_row_counts_the_last_seven_views_in_ten(tmp_path):
    views = views_in(tmp_path, log_at([0, 10, 20, 150, 150, 200, 300, 400, 401, 700]))

    result = replay(views, 100, Settings())

    def counts(name):
        return result[name]["page_views"], result[name]["waits"], result[name]["origin_fetches"]

    # Two views in one second both wait, for one fetch.
    assert counts("plain") == (7, 5, 4)
    assert counts("doubled_lifetime") == (7, 3, 3)
    assert counts("stale_while_revalidate") == (7, 0, 4)
    assert counts("clairvoyant") == (7, 0, 4)
    assert result["stale_while_revalidate"]["stale_seconds"]["median"] == 50


def test_warming_beats_a_plain_cache_and_a_larger_budget_beats_a_smaller(tmp_path):
    views = views_in(tmp_path, log_of(wandering(400), pause=20))

    result = replay(views, 30, Settings(), budgets=[0.1, 4])

    small, large = result["budgets"]
    waits = [row["waits"] for row in (result["clairvoyant"], large, small, result["plain"])]
    assert waits == sorted(set(waits))
    assert result["forecache"]["waits"] < result["plain"]["waits"] / 2
    assert small["origin_fetches"] <= 1.1 * result["plain"]["origin_fetches"]


def test_training_sees_only_views_already_played(tmp_path, monkeypatch):
    views = views_in(tmp_path, log_of(wandering(100)))
    played, learned = [], []
    real = playback.learn

    def learn(past, previous):
        learned.append((len(past), len(played)))
        return real(past, previous)

    monkeypatch.setattr(playback, "learn", learn)
    replay(views, 300, Settings(), advance=lambda: played.append(None))

    assert len(learned) > 3
    assert all(size == so_far for size, so_far in learned)


def test_pages_that_nobody_has_opened_before_cannot_be_warmed(tmp_path):
    views = views_in(tmp_path, log_of([[f"/{n}", f"/{n}/next"] for n in range(100)]))

    result = replay(views, 300, Settings())

    assert {result[name]["waits"] for name in ROWS} == {140}


def test_the_fetch_time_is_the_flags_or_the_logs_or_assumed(tmp_path):
    timed = views_in(tmp_path, log_at(range(0, 4000, 400), tail=own()))
    untimed = views_in(tmp_path, log_at(range(0, 4000, 400)))

    results = [
        replay(timed, 300, Settings(), 2),
        replay(timed, 300, Settings()),
        replay(untimed, 300, Settings()),
    ]

    assert [each["plain"]["seconds_waited"] for each in results] == pytest.approx([14, 1.75, 1.4], abs=0.06)


@settings(max_examples=30)
@given(st.integers(), st.integers(1, 150), st.sampled_from([1, 5, 60, 300]), st.sampled_from([0.3, 1.0]))
def test_no_log_however_short_goes_over_the_budget(tmp_path_factory, seed, length, ttl, budget):
    chance, at, lines = random.Random(seed), 0, []
    for _ in range(length):
        at += int(chance.expovariate(1 / ttl) * chance.choice([0, 0.3, 1, 10]))
        lines.append(line(f"/{int(8 ** chance.random())}", at, f"10.0.0.{chance.randrange(40)}"))
    views = views_in(tmp_path_factory.mktemp("log"), "".join(lines))

    result = replay(views, ttl, Settings.model_validate({"prefetch": {"budget": budget}}))

    assert result["forecache"]["origin_fetches"] <= (1 + budget) * result["plain"]["origin_fetches"]
