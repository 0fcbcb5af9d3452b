import gc

import pytest

from forecache.config.settings import Settings
from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.events import Complete, Head
from forecache.proxy.core.http.reasons import Outcome
from forecache.proxy.core.http.response import Response
from forecache.proxy.core.request.reader import RequestReader
from forecache.proxy.core.warming import targets, visitors
from forecache.proxy.core.warming.visitors import Moved
from support.bench import page
from support.traffic import GOOGLEBOT
from support.warming import WarmingBench

CHAIN = [["/", "/a", "/b"]] * 30
PAIRS = [[f"/ask/{n}", f"/answer/{n}"] for n in range(60)] * 6
TOKEN = "/file/9f8Qz3LmX27bKc4TwR81hVd6"


def person(number):
    return f"198.51.{100 + number // 250}.{number % 250}"


def request_for(site, target):
    reader = RequestReader(site.engine.policy.headers, "http", False, "site.example")
    head = f"GET {target} HTTP/1.1\r\nHost: site.example\r\nUser-Agent: Mozilla/5.0\r\n\r\n"
    return reader.read(head.encode(), person(0), site.now)


def test_a_visitor_on_a_known_path_waits_only_for_the_first_page():
    site = WarmingBench(CHAIN)

    outcomes = []
    for target in CHAIN[0]:
        outcomes.append(site.get(target).outcome)
        site.wait(10)

    assert outcomes == [Outcome.MISS, Outcome.HIT, Outcome.HIT]
    figures = site.warmer.figures()
    assert [figures[name] for name in ("warmed", "used", "wasted", "waits_saved")] == [2, 2, 0, 2]
    assert figures["origin_seconds_saved"] == figures["origin_seconds_spent"] == pytest.approx(0.2)


def test_a_copy_that_expires_unused_is_wasted():
    site = WarmingBench(PAIRS)
    site.get("/ask/1")
    assert site.warmer.figures()["wasted"] == 0

    site.wait(3000)

    figures = site.warmer.figures()
    assert figures["wasted"] == figures["warmed"] > 0
    assert figures["waits_saved"] == 0


def test_a_hit_that_a_plain_cache_would_have_had_saves_nothing():
    site = WarmingBench(PAIRS)
    site.get("/ask/1")
    for number in range(5):
        assert site.get("/answer/1", client=person(number)).outcome is Outcome.HIT

    assert site.warmer.figures()["waits_saved"] == 1


def test_a_wait_that_was_only_put_off_is_not_counted_as_saved():
    site = WarmingBench(PAIRS)
    site.get("/ask/1")
    site.advance(290)
    site.warmer.origin_is_busy = True
    assert site.get("/answer/1").outcome is Outcome.HIT
    site.advance(100)
    assert site.get("/answer/1").outcome is Outcome.MISS

    assert site.warmer.figures()["waits_saved"] == 0


@pytest.mark.parametrize("lifetime", [2, 300, 86400])
def test_a_popular_entry_page_is_revalidated_before_it_expires(lifetime):
    site = WarmingBench([["/"], ["/"], ["/", "/rare"]] * 10, lifetime)
    site.delay = lifetime / 1000
    fields = {"cache_control": f"max-age={lifetime}", "etag": '"1"'}
    site.serves("/", lambda asked: page(status=304 if "if-none-match" in asked.headers else 200, **fields))

    outcomes = []
    for number in range(60):
        outcomes.append(site.get("/", client=person(number)).outcome)
        site.wait(lifetime / 4.3)

    assert set(outcomes[10:]) == {Outcome.HIT}
    assert all("if-none-match" in asked.headers for asked in site.asked[1:] if asked.target == "/")


def test_refreshing_stops_once_nobody_comes():
    site = WarmingBench(CHAIN)
    for number in range(20):
        site.get("/", client=person(number))
        site.wait(60)
    site.wait(86400)
    fetches = len(site.asked)

    site.wait(86400)

    assert len(site.asked) == fetches


def test_after_a_restart_the_most_wanted_pages_are_fetched_unasked():
    site = WarmingBench(
        [["/popular"]] * 200 + [[f"/other/{n}"] for n in range(100)], links={"/other/0": ["/popular"]}
    )

    for number in range(8):
        site.get(f"/other/{number}", client=person(number))

    assert site.warmed == ["/popular"]


@pytest.mark.parametrize(
    "purge",
    [Purge("all"), Purge.of_url("/"), Purge.of_url("/", soft=True), Purge.of_tags("home")],
    ids=["all", "url", "soft", "tag"],
)
def test_after_a_purge_the_most_wanted_page_is_fetched_again(purge):
    site = WarmingBench([["/"], ["/"], ["/", "/rare"]] * 10)
    site.serves("/", "old", cache_control="max-age=300", surrogate_key="home")
    for number in range(8):
        site.get("/", client=person(number))
    site.serves("/", "new", cache_control="max-age=300")

    site.purge(purge)
    site.settle()

    visit = site.get("/")
    assert (visit.outcome, visit.text) == (Outcome.HIT, "new")
    assert site.warmer.figures()["waits_saved"] == 1


def test_pages_two_clicks_away_are_warmed_only_where_clicks_outrun_fetches():
    def warmed_at_the_first_page(pause):
        site = WarmingBench([[f"/{n}/1", f"/{n}/2", f"/{n}/3"] for n in range(30)] * 6)
        site.delay = 2
        for number in range(20):
            for step in (1, 2, 3):
                site.start(f"/{number}/{step}", client=person(number))
                site.think()
                pass_time = site.advance if pause < site.delay else site.wait
                pass_time(pause)
            site.settle()
        site.get("/29/1", client=person(29))
        return sorted({"/29/2", "/29/3"}.intersection(site.warmed))

    assert warmed_at_the_first_page(pause=30) == ["/29/2"]
    assert warmed_at_the_first_page(pause=0.5) == ["/29/2", "/29/3"]


def test_a_page_not_yet_known_to_vary_is_warmed_for_the_visitor_expected_at_it():
    site = WarmingBench(PAIRS)
    translated = {"vary": "Accept-Language", "cache_control": "max-age=300"}
    site.serves("/answer/2", lambda asked: page(asked.headers["accept-language"], **translated))
    site.get("/ask/1", accept_language="de")
    site.get("/ask/2", accept_language="fr", client=person(1))

    visit = site.get("/answer/2", accept_language="fr", client=person(1))

    assert (visit.outcome, visit.text) == (Outcome.HIT, "fr")


def test_the_likeliest_go_first_and_two_at_a_time():
    site = WarmingBench([["/", f"/{letter}"] for letter in "abacabacab" * 20])
    site.start("/")
    site.land()

    site.think()

    assert site.warmed == ["/a", "/b"]


@pytest.mark.parametrize("budget", [0.25, 1])
def test_useless_predictions_cost_no_more_than_the_budget(budget):
    fans = [[f"/ask/{n}", f"/answer/{n}/{k}"] for n in range(60) for k in (1, 2)] * 4
    site = WarmingBench(fans, prefetch={"budget": budget})

    for number in range(60):
        site.get(f"/ask/{number}", client=person(number))
        site.wait(20)

    assert 0 < len(site.warmed) <= budget * (60 + 10)


@pytest.mark.parametrize(
    "settings",
    [
        {"prefetch": {"enabled": False}},
        {"prefetch": {"budget": 0}},
        {"cache": {"enabled": False}},
        {"cache": {"rules": [{"path": "/a", "warm": False}]}},
        {"cache": {"rules": [{"path": "/a", "bypass": True}]}},
    ],
)
def test_settings_stop_warming_at_the_start_or_on_a_reload(settings):
    at_start, reloaded = WarmingBench(CHAIN, **settings), WarmingBench(CHAIN)
    reloaded.engine.configure(Settings.model_validate(settings))

    for site in (at_start, reloaded):
        site.get("/")
        assert "/a" not in site.warmed


@pytest.mark.parametrize(
    "headers",
    [
        {"cookie": "session=1"},
        {"authorization": "Basic eDp5"},
        {"user_agent": GOOGLEBOT},
        {"sec_purpose": "prefetch"},
    ],
)
def test_only_anonymous_people_cause_warming(headers):
    site = WarmingBench(CHAIN)

    site.get("/", **headers)

    assert [asked.target for asked in site.asked] == ["/"]


@pytest.mark.parametrize(
    ("target", "people", "linked", "allowed"),
    [
        ("/draft", 1, False, False),
        ("/draft", 1, True, True),
        ("/restart", 3, False, False),
        (TOKEN, 3, False, False),
        (TOKEN, 3, True, True),
        ("/logout", 3, True, False),
    ],
)
def test_what_may_be_anticipated(target, people, linked, allowed):
    site = WarmingBench([["/", target] * 10] * people, links={"/": [target]} if linked else {})

    site.get("/")

    assert (target in site.warmed) is allowed
    assert (target in dict(site.warmer.likely_next(request_for(site, "/"), 5))) is allowed


def test_a_page_that_nothing_links_to_is_warmed_once_it_has_given_a_shareable_answer():
    site = WarmingBench([["/", "/draft"]] * 20, links={})
    site.get("/draft")
    site.purge(Purge("all"))
    site.get("/")

    assert "/draft" in site.warmed


def test_a_link_counts_from_the_first_view_of_its_page():
    site = WarmingBench([["/", "/next"]] * 20, links={})
    site.serves("/", '<a href="/next">Next</a>', cache_control="max-age=300")
    site.start("/")
    fetch, answer = site.flights.pop()
    response = Response(
        200,
        [
            (b"Content-Type", b"text/html"),
            (b"Cache-Control", b"max-age=300"),
            (b"Transfer-Encoding", b"chunked"),
        ],
        site.now,
    )
    site.engine.receive_head(Head(fetch, response), site.now)
    site.think()
    assert site.warmed == []

    site.engine.receive(Complete(fetch, answer.body.encode()), site.now)
    site.run_commands()
    site.settle()
    assert site.warmed == ["/next"]


@pytest.mark.parametrize(
    "answer", [page(cache_control="private"), page(status=302, location="/b"), page(set_cookie="a=1")]
)
def test_a_page_that_cannot_be_shared_is_asked_for_once(answer):
    site = WarmingBench([["/", "/a"]] * 30)
    site.serves("/a", lambda _: answer)

    for number in range(5):
        site.get("/", client=person(number))
        site.wait(100)

    assert [target for target in site.warmed if target != "/"] == ["/a"]


def test_a_fixed_expiry_is_not_asked_for_over_and_over():
    site = WarmingBench([["/"]] * 30)
    site.serves("/", expires=site.date(300))
    for number in range(10):
        site.get("/", client=person(number))

    site.wait(299.9)

    assert len(site.warmed) == 1


def test_a_page_that_expires_before_it_arrives_is_left_to_visitors():
    site = WarmingBench([["/", "/a"]] * 30, lifetime=5)
    site.delay = 8

    for number in range(10):
        site.get("/", client=person(number))
        site.wait(100)

    assert site.warmed == ["/a"]


def test_warming_yields_to_visitors():
    site = WarmingBench(CHAIN)
    site.warmer.origin_is_busy = True
    site.get("/")
    assert not site.warmed

    site.warmer.origin_is_busy = False
    site.settle()
    assert site.warmed == ["/a"]


def test_before_a_crawler_peak_only_the_surest_fetches_are_made():
    site = WarmingBench([["/", f"/{letter}"] for letter in "aabaa" * 20])
    site.warmer.crawler_peak = True

    site.get("/")

    assert site.warmed == ["/a"]


def test_retry_after_is_obeyed():
    site = WarmingBench(PAIRS)
    site.serves("/answer/0", status=429, retry_after=120)
    site.get("/ask/0")

    site.wait(100)
    site.get("/ask/1", client=person(1))
    assert site.warmed == ["/answer/0"]
    assert site.warmer.figures()["paused"]

    site.wait(25)
    assert "/answer/1" in site.warmed


def test_pauses_lengthen_while_the_origin_fails_and_end_when_it_recovers():
    site = WarmingBench(PAIRS)
    site.serves("/broken", status=500)

    def pause_after_a_failure():
        site.get("/broken")
        began = site.now
        while site.warmer.figures()["paused"]:
            site.wait(0.25)
        return site.now - began

    assert [pause_after_a_failure() for _ in range(5)] == [0, 1, 2, 4, 8]

    for number in range(5):
        site.get(f"/ask/{number}", client=person(number))
    assert "/answer/4" in site.warmed
    assert [pause_after_a_failure() for _ in range(2)] == [0, 1]


def test_a_flood_of_views_is_shed_and_counted():
    site = WarmingBench(CHAIN)
    site.get("/")
    site.start("/a")
    for number in range(1000):
        site.start("/", client=person(number))

    site.settle()

    figures = site.warmer.figures()
    assert figures["predictions"] + figures["shed"] == 1002
    assert figures["shed"] > 800
    assert figures["used"] == figures["waits_saved"] == 1


def test_tables_stay_bounded(monkeypatch):
    monkeypatch.setattr(targets, "MOST_TARGETS", 50)
    monkeypatch.setattr(visitors, "MOST_VISITORS", 20)
    site = WarmingBench(CHAIN)

    for number in range(200):
        site.get(f"/?n={number}", client=person(number))

    assert site.warmer.figures()["visitors"] == 20
    assert len(site.warmer._targets) == 50


def test_a_visit_can_be_followed_and_replaced():
    site = WarmingBench([["/x", "/hub", "/x2"]] * 60 + [["/y", "/hub", "/y2"]] * 60, has_tier=True)
    site.get("/x", client=person(0), user_agent="Mozilla/5.0")
    ((visitor, pages, _),) = [command for command in site.other_commands if isinstance(command, Moved)]
    assert pages == site.warmer.visitors.recent(visitor, site.now) == ("/x",)
    assert site.warmer.likely_next(request_for(site, "/hub"), 1)[0].page == "/x2"

    site.warmer.visitors.replace(visitor, ["/y"], site.now)

    assert site.warmer.likely_next(request_for(site, "/hub"), 1)[0].page == "/y2"
    assert site.warmer.visitors.recent(visitor, site.now + 3600) == ()


def test_a_forgotten_host_leaves_no_favourites_behind(monkeypatch):
    monkeypatch.setattr(targets, "MOST_TARGETS", 50)
    monkeypatch.setattr(targets, "_MOST_HOSTS", 2)
    monkeypatch.setattr(visitors, "MOST_VISITORS", 2)
    site = WarmingBench([["/"]] * 30 + [[f"/{n}"] for n in range(40)] * 2)

    def alive():
        gc.collect()
        return sum(type(each) is targets.Target for each in gc.get_objects())

    before = alive()
    for number in range(200):
        site.get("/", host=f"{number}.site.example")

    assert alive() - before < 2000


def test_the_next_page_is_warmed_in_the_visitors_language_and_with_no_other_cookie():
    site = WarmingBench(CHAIN, cache={"vary_cookies": ["lang"]})

    site.get("/", cookie="lang=de; _ga=1")

    assert {asked.headers["cookie"] for asked in site.asked} == {"lang=de"}
    assert site.get("/a", cookie="lang=de").outcome is Outcome.HIT


def test_a_click_sent_as_a_prefetch_warms_at_once_and_prefetches_from_one_page_make_no_path():
    site = WarmingBench([*PAIRS, *CHAIN])
    site.get("/ask/1")

    for target in ("/ask/2", "/ask/3"):
        visit = site.get(target, sec_purpose="prefetch", referer="http://site.example/ask/1")

    assert "/answer/3" in site.warmed
    assert site.warmer.visitors.recent(visitors.visitor_id(visit.request), site.now) == ("/ask/1", "/ask/3")
