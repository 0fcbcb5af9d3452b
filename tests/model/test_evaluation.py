import numpy as np
import pytest

from forecache.model.evaluation import evaluate, share_of
from forecache.model.visits.sources import read_session_views, read_views
from support.needs import shared_data
from support.traffic import line, sessions_file, views_in


def test_nothing_is_learned_from_the_scored_visits(tmp_path):
    result = evaluate(read_session_views(sessions_file(tmp_path, [["a", "b"]] * 70 + [["a", "c"]] * 30)))

    assert (result.training_visits, result.clicks) == (70, 30)
    assert {score.top3.value for score in result.methods.values()} == {0}


def test_reloads_and_restored_steps_are_not_scored(tmp_path):
    clicks = [("/", "-"), ("/a", "/"), ("/a", "/"), ("/b", "/")]
    log = "".join(
        line(page, 100 * person + 10 * n, f"10.0.0.{person}", referrer)
        for person in range(10)
        for n, (page, referrer) in enumerate(clicks)
    )

    assert evaluate(views_in(tmp_path, log), stages=True).clicks == 3 * 2


def test_an_interval_is_wilsons_and_wider_when_few_people_made_the_clicks():
    hits = np.arange(100) < 50

    assert share_of(hits, np.arange(100)) == pytest.approx((0.5, 0.404, 0.596), abs=0.001)
    assert share_of(hits, np.arange(100) // 25).low < 0.2


def test_the_default_beats_the_others_on_a_real_log():
    methods = evaluate(read_views([shared_data("logs/nasa-1995.log.gz")])).methods

    assert methods["markov1"].top3.value == pytest.approx(0.366, abs=0.01)
    assert methods["default"].top3.value > 1.05 * max(
        methods[name].top3.value for name in ("markov1", "published")
    )
