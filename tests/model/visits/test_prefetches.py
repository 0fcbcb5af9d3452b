import random

import pytest

from forecache.model.visits.sources import read_views
from support.traffic import asset, click, line, own, prefetch, views_in, write

HOME = click("/", 0, "-")


def pages(folder, *lines):
    return [view.page for view in views_in(folder, "".join(lines))]


def test_five_people_open_three_pages_each(tmp_path):
    log = []
    for number in range(5):
        who = {"client": f"203.0.113.{number}"}
        log += [click("/", 0, "-", **who), prefetch("/hovered", 3, "/", **who), prefetch("/a", 5, "/", **who)]
        log += [prefetch("/b", 20, "/a", **who), asset(20, "/b", **who), prefetch("/c", 21, "/b", **who)]
    views = list(views_in(tmp_path, "".join(log)))

    assert len(views) == 15
    for visitor in range(5):
        steps = [(view.referrer, view.page) for view in views if view.visitor == visitor]
        assert steps == [("", "/"), ("/", "/a"), ("/a", "/b")]


CONFIRMING = {
    "an asset": asset(6, "/a"),
    "an asset in the same second": asset(5, "/a"),
    "an asset of a page kept for minutes": asset(300, "/a"),
    "a referrer with a campaign": asset(6, "/a?utm_source=x"),
    "a script's call": line("/api", 9, referrer="/a", method="POST", status=204, tail=own(purpose="embed")),
    "a prefetch after a long read": prefetch("/b", 1500, "/a"),
    "a hinted click": click("/a", 9, "/", "hinted"),
    "assets and a hinted click": asset(6, "/a") + click("/a", 12, "/", "hinted") + asset(13, "/a"),
    "a navigation": click("/a", 9, "/") + asset(9, "/a"),
    "a navigation that is logged after its asset": asset(8, "/a") + click("/a", 9, "/"),
    "a second prefetch and an asset": prefetch("/a", 9, "/") + asset(9, "/a"),
    "a prefetch of itself": asset(6, "/a") + prefetch("/a", 20, "/a") + asset(30, "/a"),
}
NOT_CONFIRMING = {
    "nothing": "",
    "an earlier asset": asset(4, "/a"),
    "a late asset": asset(306, "/a"),
    "a late prefetch": prefetch("/b", 1806, "/a"),
    "a prerender's asset": asset(6, "/a", "prefetch"),
    "the warmer": click("/b", 6, "/a", "warm"),
    "another visitor": asset(6, "/a", client="203.0.113.2"),
    "another site's page": asset(6, "https://other.example/a"),
    "another host": line("/x.css", 6, referrer="/a", tail=own("static.example.org", "text/css", "embed")),
}


@pytest.mark.parametrize("case", CONFIRMING)
def test_an_opened_prefetch_counts_once(tmp_path, case):
    assert pages(tmp_path, HOME, prefetch("/a", 5, "/"), CONFIRMING[case]) == ["/", "/a"]


@pytest.mark.parametrize("case", NOT_CONFIRMING)
def test_any_other_is_no_view(tmp_path, case):
    assert pages(tmp_path, HOME, prefetch("/a", 5, "/"), NOT_CONFIRMING[case]) == ["/"]


def test_a_log_of_prefetches_alone_has_no_views(tmp_path):
    assert pages(tmp_path, prefetch("/a", 5, "-")) == []


def test_a_host_that_was_changed_on_the_way_hides_no_view(tmp_path):
    log = HOME + prefetch("/a", 5, "/") + asset(6, "/a")

    assert pages(tmp_path, log.replace("host=example.org", "host=127.0.0.1:8080")) == ["/", "/a"]


def test_eager_prefetches_are_in_the_order_of_their_opening(tmp_path):
    eager = [prefetch(page, 0, "/") for page in ("/a", "/b", "/c", "/d")]
    opened = [asset(10, "/c"), asset(20, "/b"), click("/e", 40, "/a")]

    assert pages(tmp_path, HOME, *eager, *opened) == ["/", "/c", "/b", "/a", "/e"]


@pytest.mark.parametrize("purpose", ["navigate", "prefetch"])
def test_a_prefetch_of_the_page_just_left_is_a_view_only_on_going_back(tmp_path, purpose):
    log = [HOME, click("/a", 5, "/", purpose), prefetch("/", 5, "/a"), asset(6, "/")]

    assert pages(tmp_path, *log) == pages(tmp_path, *reversed(log)) == ["/", "/a"]
    assert pages(tmp_path, *log, click("/b", 30, "/")) == ["/", "/a", "/", "/b"]


def test_a_page_opened_twice_counts_twice(tmp_path):
    log = [HOME, prefetch("/a", 5, "/"), prefetch("/b", 15, "/a"), click("/a", 25, "/b")]

    assert pages(tmp_path, *log) == ["/", "/a", "/b", "/a"]


def test_referrers_put_one_seconds_views_in_order(tmp_path):
    log = [asset(0, "/b"), prefetch("/b", 0, "/a"), prefetch("/a", 0, "/"), HOME]

    assert pages(tmp_path, *log) == ["/", "/a", "/b"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_hinted_click_in_the_second_of_its_prefetch_counts_once_from_two_files(tmp_path, step):
    logs = [
        write(tmp_path / "1", HOME + prefetch("/a", 5, "/")),
        write(tmp_path / "2", click("/a", 5, "/", "hinted")),
    ]

    assert [view.page for view in read_views(logs[::step])] == ["/", "/a"]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_visit_is_found_in_three_workers_logs(tmp_path, seed):
    chance, site = random.Random(seed), [f"/{letter}" for letter in "abcdef"]
    visit, log, at = ["/a"], [click("/a", 0, "-")], 0
    for _ in range(12):
        here = visit[-1]
        others = [page for page in site if page != here]
        log += [prefetch(page, at + chance.randrange(3), here) for page in chance.sample(others, 2)]
        at += chance.randrange(6, 200)
        visit.append(chance.choice(others))
        log.append(click(visit[-1], at, here, chance.choice(["prefetch", "prefetch", "navigate"])))
        log += [asset(at + chance.randrange(2), visit[-1]).replace("x.css", f"{n}.css") for n in range(2)]
    workers = [[], [], []]
    for each in log:
        chance.choice(workers).append(each)
    logs = [write(tmp_path / str(number), "".join(lines)) for number, lines in enumerate(workers)]

    assert [view.page for view in read_views(logs)] == visit
