from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forecache.model.blend.bursts import without_bursts
from forecache.model.blend.weights import PRIOR, SEEN
from forecache.model.learning import learn
from forecache.model.site import Site
from forecache.model.trained import Model
from forecache.model.visits.sources import read_session_views
from support.traffic import sessions_file, visits_and_pages, wandering

# A burst is a visit and how many people make it in a row.
CAMPAIGNS = [
    ("/home /news", 80),
    ("/home /sale", 60),
    ("/home /jobs", 60),
    ("/home /event", 60),
    ("/inbox /reset", 3),
]
PAGES = st.sampled_from(["/news", "/sale", "/jobs", "/event", "/shop/1", "/shop/2"])
SIZES = st.sampled_from([1, 3, 10, 30, 60, 200])
FROM_HOME = st.lists(PAGES, min_size=1, max_size=2).map(lambda pages: " ".join(["/home", *pages]))
OTHERS = st.sampled_from(["/home", "/inbox", "/inbox /reset"]) | PAGES | PAGES.map("/inbox {}".format)
# With a click at least: until a site's first, nobody is known to have left it.
BURSTS = st.lists(st.tuples(FROM_HOME | OTHERS, SIZES), min_size=2, max_size=7).filter(
    lambda bursts: any(" " in visit for visit, _ in bursts)
)


@pytest.fixture(scope="module")
def views_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bursts")

    def views_of(bursts):
        visits = [visit.split() for visit, people in bursts for _ in range(people)]
        return read_session_views(sessions_file(folder, visits))

    return views_of


def with_weights(site, weights):
    return Site(site.pages, site.totals, site.facts, site.evidence, weights, site.sample)


def after_home(site):
    return dict(site.predict(["/home"], 100))


def test_after_a_run_of_campaigns_the_clicked_pages_come_first(views_of):
    chances = after_home(learn(views_of(CAMPAIGNS)).sites[""])

    assert list(chances)[:4] == ["/event", "/jobs", "/sale", "/news"]
    assert chances["/inbox"] + chances["/reset"] < 0.01


@settings(max_examples=60)
@given(bursts=BURSTS, page=PAGES, place=st.integers(0, 7), more=SIZES)
@example(bursts=CAMPAIGNS, page="/news", place=0, more=60)
def test_under_the_same_weights_more_clicks_never_lower_a_chance(views_of, bursts, page, place, more):
    before = learn(views_of(bursts)).sites[""]
    after = learn(views_of([*bursts[:place], (f"/home {page}", more), *bursts[place:]])).sites[""]

    for weights in (before.weights, after.weights):
        was, now = (after_home(with_weights(site, weights)).get(page, 0) for site in (before, after))
        assert now >= was * 0.999


@settings(max_examples=60)
@given(bursts=BURSTS, page=PAGES, place=st.integers(0, 7))
@example(
    bursts=[("/home /shop/1", 400), ("/home /event /news", 3), ("/home", 80), ("/home /news /sale", 60)],
    page="/news",
    place=2,
)
def test_the_first_choice_is_a_page_that_people_clicked(views_of, bursts, page, place):
    bursts = [*bursts[:place], (f"/home {page}", 200), *bursts[place:]]
    clicked = {visit.split()[1] for visit, _ in bursts if visit.startswith("/home ")}
    site = learn(views_of(bursts)).sites[""]

    assert site.weights.is_within_limits()
    assert site.predict(["/home"])[0].page in clicked


@settings(max_examples=20)
@given(bursts=BURSTS, page=PAGES)
def test_a_lasting_shift_is_followed_through_retrainings(views_of, bursts, page):
    model = learn(views_of(bursts))
    for _ in range(2):
        bursts = [*bursts, (f"/home {page}", 10 + sum(people for _, people in bursts))]
        model = learn(views_of(bursts), model)

    assert model.sites[""].predict(["/home"])[0].page == page


def test_saved_weights_that_oppose_the_clicks_open_and_go_at_the_next_retraining(views_of):
    views = views_of(CAMPAIGNS)
    model = learn(views)
    choice = PRIOR.choice.copy()
    choice[SEEN + 1] = -1
    contrary = with_weights(model.sites[""], replace(PRIOR, choice=choice))
    opened = Model.from_bytes(replace(model, sites={"": contrary}).to_bytes())

    assert after_home(opened.sites[""]) == after_home(contrary) != after_home(model.sites[""])
    assert after_home(learn(views, opened).sites[""]) == after_home(model.sites[""])


def test_steady_traffic_is_kept_whole_and_a_burst_is_thinned(tmp_path):
    visits, pages = visits_and_pages(tmp_path, wandering(1000) + [["/", "/sale"]] * 200)
    counted, burst = visits.start_of_visit(1500), len(visits) - 400
    kept = without_bursts(visits, counted, np.arange(counted, len(visits)))

    assert kept[kept < burst].tolist() == list(range(counted, burst))
    assert (visits.following[kept] == pages.index("/sale")).sum() == 5
