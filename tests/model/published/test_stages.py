"""A worked example of each stage of the published method."""

import numpy as np
import pytest

from forecache.model.published.building import build_engine
from forecache.model.published.clusters import Clusters, usage
from forecache.model.published.completion import by_links, by_referrer
from forecache.model.published.engine import Choices
from forecache.model.published.groups import groups_of
from forecache.model.published.markov import Markov
from forecache.model.published.net import SiteNet
from forecache.model.published.rules import Rules
from forecache.model.visits.sessions import visits_of
from support.traffic import START, line, own, paths_of, views_in, visits_and_pages

NO_LINKS = np.empty((0, 2), np.int32)


def advice(tmp_path, visits, history, choices):
    visits, pages = visits_and_pages(tmp_path, visits)
    engine = build_engine(visits, pages, NO_LINKS, choices)
    found = engine.recommend([pages.index(page) if page in pages else -1 for page in history], 3)
    return [(pages[each.page], each.why(pages)) for each in found]


def test_referrers_restore_a_first_step_and_a_step_back(tmp_path):
    clicks = [("/a", 100, "/"), ("/b", 110, "/a"), ("/c", 130, "/a")]
    log = line("/", client="192.0.2.9", tail=own())
    views = views_in(
        tmp_path, log + "".join(line(page, at, referrer=last, tail=own()) for page, at, last in clicks)
    )
    visits = by_referrer(visits_of(views))[1:]

    assert paths_of(visits, views.pages) == [["/", "/a", "/b", "/a", "/c"]]
    assert (visits.time - START).tolist() == [95, 100, 110, 120, 130]
    assert visits.restored.tolist() == [True, False, False, True, False]
    assert visits.click_steps(10).tolist() == [1, 2, 4]


def test_the_incidence_matrix_has_a_row_for_each_link():
    net = SiteNet(3, np.array([[0, 1], [1, 2], [0, 1], [2, 2]]))

    assert net.incidence.toarray().tolist() == [[-1, 1, 0], [0, -1, 1]]


def test_reachability_finds_the_shortest_path_within_reach():
    net = SiteNet(6, np.array([[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [1, 3]]))

    assert [net.path(0, end) for end in (1, 3, 4, 5)] == [[0, 1], [0, 1, 3], [0, 1, 3, 4], []]
    assert net.path(3, 0) == []


def test_links_fill_a_gap_that_no_referrer_explains(tmp_path):
    visits, pages = visits_and_pages(tmp_path, [["a", "b"], ["a", "c"], ["c", "a"]])
    completed = by_links(visits, SiteNet(3, np.array([[0, 1], [1, 2]])))

    assert paths_of(completed, pages) == [["a", "b"], ["a", "b", "c"], ["c", "a"]]
    assert np.flatnonzero(completed.restored).tolist() == [3]


def test_pages_are_grouped_by_folder_or_script():
    pages = ["/tea/", "/tea/green", "/tea/black", "/find?q=1", "/find?q=2", "/about", "17"]

    assert groups_of(pages).tolist() == [0, 0, 0, 1, 1, 2, 3]


def test_similarity_is_equation_5(tmp_path):
    visits, pages = visits_and_pages(tmp_path, [["a", "b", "c", "a"], ["b", "c", "d", "e"]])
    rows = usage(visits, groups_of(pages))

    assert (rows @ rows.T)[0, 1] == pytest.approx(2 / (3 * 4) ** 0.5)


def test_k_means_parts_two_interests(tmp_path):
    visits, pages = visits_and_pages(tmp_path, [["a", "b"], ["x", "y"], ["a", "b", "c"], ["y", "x", "z"]] * 3)
    clusters = Clusters.find(visits, groups_of(pages), 2)
    first, second = clusters.of_visit[:2]

    assert first != second
    assert clusters.of_visit.tolist() == [first, second] * 6
    assert clusters.closest([pages.index("z"), -1]) == second


def test_a_pruned_state_gives_way_to_a_shorter_one(tmp_path):
    visits, _ = visits_and_pages(tmp_path, [["a", "b", "c"], ["b", "d"], ["b", "d"]])
    markov = Markov(visits)

    assert [outcomes for _, outcomes in markov.matches([0, 1], 2, support=1)] == [
        ([2], [1], 1),
        ([3, 2], [2, 1], 3),
    ]
    assert [state for state, _ in markov.matches([0, 1], 2, support=2)] == [(1,)]
    assert (markov.states(2), markov.states(2, support=2)) == (3, 1)


def test_the_most_confident_rule_with_enough_support_wins(tmp_path):
    visits, pages = visits_and_pages(tmp_path, [["a", "s", "x"]] * 3 + [["a", "s", "y"], ["b", "s", "y"]])
    a, s, x, y, b = range(len(pages))
    rules = Rules(visits, Markov(visits).steps_after((s,)), 1)

    assert rules.matching([a, b, s], support=1) == [(1, 1, b, y), (0.75, 3, a, x)]
    assert rules.matching([a, b, s], support=2) == [(0.75, 3, a, x)]


def test_rules_decide_only_where_there_is_no_clear_majority(tmp_path):
    visits = [["a", "m", "s", "x"]] * 5 + [["b", "m", "s", "y"]] * 4

    assert advice(tmp_path, visits, "bms", Choices(order=1, margin=0.1))[0] == ("x", "cluster 1, state s")
    assert advice(tmp_path, visits, "bms", Choices(order=1, margin=0.2))[0] == (
        "y",
        "cluster 1, state s, rule from b with confidence 100%",
    )


def test_rules_answer_where_no_state_matches(tmp_path):
    assert advice(tmp_path, [["a", "b"]] * 2, ["a", "new"], Choices()) == [
        ("b", "cluster 1, no state, rule from a with confidence 100%")
    ]


def test_each_cluster_has_its_own_model(tmp_path):
    visits = [["a", "b", "s", "x"]] * 5 + [["c", "d", "s", "y"]] * 3

    assert advice(tmp_path, visits, "cds", Choices(clusters=1, order=1))[0][0] == "x"
    assert advice(tmp_path, visits, "cds", Choices(clusters=2, order=1))[0][0] == "y"


def test_held_out_visits_choose_the_order_that_the_site_needs(tmp_path):
    visits, pages = visits_and_pages(tmp_path, ([["a", "s", "x"]] * 3 + [["b", "s", "y"], ["s", "z"]]) * 40)
    engine = build_engine(visits, pages, NO_LINKS)

    assert pages[engine.recommend([pages.index("b"), pages.index("s")], 1)[0].page] == "y"
    assert engine.choices.order > 1
