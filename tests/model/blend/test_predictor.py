import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.model.blend.counting import is_settled
from forecache.model.blend.examples import examples_at
from forecache.model.blend.fitting import fit_weights, loss
from forecache.model.blend.layout import Layout
from forecache.model.blend.weights import PRIOR
from forecache.model.learning import learn
from forecache.model.published.building import visits_from
from forecache.model.visits.sources import read_session_views
from support.traffic import line, log_of, sessions_file, views_in, visits_and_pages, wandering

PAGES = ["/", "/tea/", "/pots/", "/tea/1", "/cart", "/unknown", "/tea/unknown"]


def site_of(folder, visits, **more):
    return learn(read_session_views(sessions_file(folder, visits)), **more).sites[""]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return site_of(tmp_path_factory.mktemp("shop"), wandering(3000))


def test_probabilities_are_the_true_chances_with_leaving_included(shop):
    assert dict(shop.predict(["/"], 2)) == pytest.approx({"/tea/": 0.45, "/pots/": 0.15}, abs=0.04)
    assert shop.predict(["/", "/tea/", "/tea/1"])[0] == ("/cart", pytest.approx(0.5, abs=0.07))
    assert sum(chance for _, chance in shop.predict(["/cart", "/tea/offers"], 100)) < 0.03


def test_a_longer_history_overrules_the_commoner_click(shop):
    assert shop.predict(["/cart"])[0].page == "/tea/offers"
    assert shop.predict(["/", "/pots/", "/pots/2", "/cart"])[0] == (
        "/pots/offers",
        pytest.approx(1, abs=0.15),
    )


@pytest.mark.parametrize("method", ["default", "published"])
@given(history=st.lists(st.sampled_from(PAGES), min_size=1, max_size=60))
def test_any_history_gets_a_sound_answer(shop, method, history):
    found = shop.predict(history, 50, method)
    pages, chances = [each.page for each in found], [each.probability for each in found]

    assert chances == sorted(chances, reverse=True)
    assert sum(chances) <= 1 and min(chances, default=0) >= 0
    assert len(set(pages)) == len(pages) and history[-1] not in pages
    assert shop.predict([*history, history[-1]], 50, method) == found


def test_the_predictor_and_the_fitting_agree(tmp_path):
    chance = random.Random(0)
    site = site_of(tmp_path, [[f"/{n % 3}/{n}" for n in chance.choices(range(12), k=9)] for _ in range(100)])
    visits = visits_from(site.sample.steps)
    for step, (history, page) in zip(visits.click_steps(40), visits.clicks(40), strict=True):
        chances = dict(site.predict([site.pages[each] for each in history], 100))
        examples = examples_at(site.evidence, visits, np.array([step - 1]))

        assert -np.log(chances[site.pages[page]]) == pytest.approx(loss(site.weights, [examples]), abs=1e-3)


def test_it_learns_that_people_do_not_go_back(tmp_path):
    chance = random.Random(0)
    site = site_of(tmp_path, [chance.sample("abcdef", 6) for _ in range(300)])

    assert site.predict("abcde")[0] == ("f", pytest.approx(1, abs=0.3))


def test_old_habits_fade(tmp_path):
    site = site_of(tmp_path, [["/", "/old"]] * 700 + [["/", "/new"]] * 300)

    assert site.predict(["/"])[0].page == "/new"


def test_one_persons_habit_does_not_outweigh_many_people(tmp_path):
    habit = "".join(line("/", day * 3000) + line("/mine", day * 3000 + 9) for day in range(9))
    site = learn(views_in(tmp_path, habit + log_of([["/", "/news"]] * 6, pause=1500, start=9000))).sites[""]

    assert site.predict(["/"])[0].page == "/news"


def test_a_referrer_is_trusted_over_the_order_of_tabs(tmp_path):
    clicks = [("/", "-"), ("/a", "/"), ("/b", "/"), ("/a/2", "/a"), ("/b/2", "/b")]
    log = "".join(
        line(page, 100 * person + 10 * n, f"10.0.0.{person}", referrer)
        for person in range(100)
        for n, (page, referrer) in enumerate(clicks)
    )
    site = learn(views_in(tmp_path, log)).sites[""]

    assert [site.predict(history)[0].page for history in (["/", "/a"], ["/", "/a", "/b"])] == ["/a/2", "/b/2"]


def test_links_predict_pages_that_nobody_has_opened_in_their_order(tmp_path):
    site = site_of(tmp_path, [["/"]], links_of=lambda _: [("/", ["/z", "/m", "/a"])])

    assert [each.page for each in site.predict(["/"])] == ["/z", "/m", "/a"]
    assert site.explain(["/"])[0].why == "linked from this page"


def test_weights_are_replaced_only_by_better_ones(tmp_path):
    # The latest visits go back to a habit of leaving at once, which only the champion expects.
    visits, pages = visits_and_pages(tmp_path, wandering(300) + [["/"]] * 150)
    layout, settled = Layout.of(pages, np.empty((0, 2), np.int32)), is_settled(visits)
    expects_leaving = replace(PRIOR, leaving=np.eye(len(PRIOR.leaving))[0] * 8)
    expects_staying = replace(PRIOR, leaving=-expects_leaving.leaving)

    assert fit_weights(visits, layout, settled, expects_leaving) is expects_leaving
    assert fit_weights(visits, layout, settled, expects_staying) is not expects_staying
