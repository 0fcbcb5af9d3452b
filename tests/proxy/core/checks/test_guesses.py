"""A guessed lifetime on an origin that sends no Vary: who gets whose page, and at what cost."""

import random
from itertools import count

import pytest

from forecache.proxy.core.checks.report import guess_figures
from forecache.proxy.core.evidence.evidence import SETTLING_PAGES, Finding
from forecache.proxy.core.http.reasons import Outcome, Reason
from support.bench import page
from support.guessing import DESKTOP, FRENCH_PHONE, OUTSIDER, Guessing, address

WAITED = (Outcome.MISS, Outcome.PASS, Outcome.REVALIDATED)


def found(site):
    engine = site.engine
    return guess_figures(engine.store.evidence, engine.policy.headers.cookies)[0]


def by(name, words):
    return lambda asked: next((word for word in words if word in asked.headers.get(name, "")), "usual")


@pytest.mark.parametrize(
    ("part", "other", "cause"),
    [
        (by("user-agent", ["iPhone"]), FRENCH_PHONE, "device"),
        (by("accept-language", ["fr"]), FRENCH_PHONE, "language"),
        (by("cf-ipcountry", ["GB"]), DESKTOP | {"cf_ipcountry": "GB"}, "country"),
        (by("hx-request", ["true"]), DESKTOP | {"hx_request": "true"}, "header hx-request"),
        (by("sec-fetch-dest", ["iframe"]), DESKTOP | {"sec_fetch_dest": "iframe"}, "header sec-fetch-dest"),
        (by("accept", ["json"]), DESKTOP | {"accept": "application/json, text/html"}, "accept"),
    ],
)
@pytest.mark.parametrize("same_address", [False, True])
def test_each_kind_gets_its_own_page_and_the_cause_is_named(part, other, cause, same_address):
    site = Guessing(part)
    for number in range(90):
        kind = other if number % 3 == 1 else DESKTOP
        visit = site.get(f"/{number // 6}", client=address(0 if same_address else number), **kind)
        assert ("usual" in visit.text) is (kind is DESKTOP)

    assert found(site)["varies_by"] == [cause]


def test_a_price_by_address_is_never_the_outsiders():
    site = Guessing(lambda asked: "$13" if asked.client == OUTSIDER else "£10")
    for number in range(60):
        assert "£10" in site.get(f"/{number // 3}", client=address(number), **DESKTOP).text

    assert found(site)["varies_by"] == ["address"]


def test_one_visitor_like_the_outsider_does_not_open_a_page_of_a_site_that_prices_by_address():
    site = Guessing(lambda asked: "£10" if asked.client == address(1) else "$13")
    for path in ("/a", "/b"):
        site.get(path, client=address(1), **DESKTOP)
    site.get("/c", client=address(2), **DESKTOP)

    assert "£10" in site.get("/c", client=address(1), **DESKTOP).text


def test_cold_pages_of_a_uniform_site_miss_once_each():
    site = Guessing()
    visits = [site.get(f"/{n}", client=address(who), **DESKTOP) for n in range(15) for who in range(3)]

    assert sum(visit.outcome in WAITED for visit in visits) == 15


@pytest.mark.parametrize("noisy", [False, True])
def test_a_uniform_site_settles_at_one_miss_a_page_and_a_fifth_more_fetches(noisy):
    ticks, kinds = count(), [DESKTOP, FRENCH_PHONE, DESKTOP | {"cookie": "_ga=1", "dnt": "1"}]
    site = Guessing(lambda _: f'<script nonce="{next(ticks) * noisy}"></script>')
    site.settle_on(*kinds)
    before = len(site.asked)

    visits = [
        site.get(f"/{n}", client=address(n + k), **kinds[(n + k) % 3]) for n in range(200) for k in range(4)
    ]

    assert sum(visit.outcome in WAITED for visit in visits) == 200
    assert 200 < len(site.asked) - before <= 240
    assert found(site)["varies_by"] == []


@pytest.mark.parametrize("seed", range(5))
def test_a_page_with_random_posts_and_a_clock_is_still_shared(seed):
    chance, ticks = random.Random(seed), count()
    titles = ["Sow the leeks", "Post 17", "The harvest", "Why beans fail", "Mulch"]

    def part(_):
        posts = "".join(f"<li>{title}</li>" for title in chance.sample(titles, 3))
        return f"<ul>{posts}</ul><p>It is 12:{next(ticks) // 3:02}</p>"

    site = Guessing(part)
    visits = [site.get(f"/{n}", client=address(who), **DESKTOP) for n in range(15) for who in range(3)]

    assert sum(visit.outcome in WAITED for visit in visits) == 15


def test_a_crowd_on_a_cold_page_shares_one_fetch_and_its_check():
    site = Guessing()
    crowd = [site.start("/", client=address(number), **DESKTOP) for number in range(50)]
    site.settle()

    assert {visit.status for visit in crowd} == {200}
    assert [asked.client for asked in site.asked[:2]] == [address(0), OUTSIDER] and len(site.asked) <= 4


@pytest.mark.parametrize("outsiders_get", [page("Forbidden", 403), page("<p>Please come in person</p>")])
def test_an_office_page_on_a_uniform_site_stays_in_the_office(outsiders_get):
    site = Guessing()
    site.settle_on(DESKTOP)
    site.serves(
        "/minutes", lambda asked: page("<p>Secret</p>") if asked.client == address(1) else outsiders_get
    )

    for _ in range(30):
        site.advance(301)
        in_the_office = site.get("/minutes", client=address(1), **DESKTOP)
        assert "Secret" not in site.get("/minutes", client=address(2), **DESKTOP).text

    assert "Secret" in in_the_office.text
    site.settle_on(DESKTOP)
    assert [site.get("/new", client=address(n), **DESKTOP).outcome for n in (3, 4)] == [
        Outcome.MISS,
        Outcome.HIT,
    ]


def test_a_home_page_that_redirects_by_language_is_found_after_the_rest_has_settled():
    site = Guessing()
    site.settle_on(DESKTOP, FRENCH_PHONE)
    french = page("", 302, location="/fr/")
    site.serves(
        "/", lambda asked: french if "fr" in asked.headers.get("accept-language", "") else page("Home")
    )

    for _ in range(3):
        visits = [
            site.get("/", client=address(n), **kind) for n, kind in enumerate([DESKTOP, FRENCH_PHONE] * 2)
        ]
        assert [visit.status for visit in visits] == [200, 302, 200, 302]
        assert visits[2].outcome is Outcome.HIT
        site.advance(301)


def test_sampling_notices_when_a_settled_site_begins_to_vary():
    site = Guessing()
    site.settle_on(DESKTOP, FRENCH_PHONE)
    site.part = by("accept-language", ["fr"])
    for number in range(60):
        site.get(f"/{number}", client=address(1), **DESKTOP)
        last = site.get(f"/{number}", client=address(2), **FRENCH_PHONE)

    assert "fr" in last.text and found(site)["varies_by"] == ["language"]


def test_an_ignored_cookie_that_the_origin_reads_comes_to_count_and_is_never_replayed():
    site = Guessing(by("cookie", ["cmplz_marketing=allow"]))
    site.settle_on(DESKTOP)
    visits = [
        site.get(f"/{n}", client=address(n), cookie="cmplz_marketing=allow", **DESKTOP) for n in range(5)
    ]

    assert all("allow" in visit.text for visit in visits)
    assert [visit.reason for visit in visits] == [Reason.SAMPLE] + [Reason.COOKIE] * 4
    assert sum("cookie" in asked.headers for asked in site.asked) == 5


@pytest.mark.parametrize("fail", [lambda site: site.serves("/a", "", 503), lambda site: site.fails("/a")])
def test_a_stale_copy_covers_a_failure_for_a_visitor_whose_cookies_are_sampled(fail):
    site = Guessing(cache={"session_cookies": ["login"]})
    site.settle_on(DESKTOP)
    site.get("/a", **DESKTOP)
    site.advance(301)
    fail(site)

    visit = site.get("/a", cookie="tag=1", **DESKTOP)

    assert site.asked[-1].headers["cookie"] == "tag=1"
    assert visit.outcome is Outcome.STALE and "<h1>/a</h1>" in visit.text


def test_unlisted_cookies_that_make_no_difference_are_named():
    site = Guessing(by("cookie", ["theme=dark"]))
    for number in range(SETTLING_PAGES):
        for cookie in (None, "tag=1", "theme=dark"):
            site.get(f"/{number}", cookie=cookie, **DESKTOP)
            site.advance(1)

    assert found(site)["harmless_cookies"] == ["tag"]


def test_one_addresss_scripts_share_by_header_names_but_not_by_the_part_that_they_ask_for():
    site = Guessing(lambda asked: asked.headers.get("hx-target"))
    site.start("/", x_count=1)
    site.land()

    assert site.get("/", x_count=2).outcome is Outcome.HIT
    assert [part in site.get("/", hx_target=part).text for part in ("left", "right")] == [True, True]


@pytest.mark.parametrize("path", ["/logout", "/reset/9f8e7d6c5b4a3f2e1d0c9f8e"])
def test_a_url_that_may_work_once_is_not_checked(path):
    site = Guessing()
    site.settle_on(DESKTOP)
    site.get(path, **DESKTOP)

    assert [asked.client for asked in site.asked if asked.target == path] == ["198.51.100.1"]


@pytest.mark.parametrize(
    "left",
    [
        "",
        " \n",
        "<html><body><p>Hal",
        "<br />\n<b>Fatal error</b>:  Oops in <b>/a.php</b> on line <b>3</b><br />\n",
    ],
)
def test_what_a_crashed_script_leaves_is_not_stored(left):
    site = Guessing()
    site.get("/", **DESKTOP)
    site.advance(301)
    site.serves("/", left)
    assert site.get("/", **DESKTOP).text == left

    site.serves("/", "<html>mended</html>")
    assert "mended" in site.get("/", **DESKTOP).text


@pytest.mark.parametrize("fails_at", range(2, 14))
def test_a_fault_during_a_check_blames_nothing_wrongly(fails_at):
    site = Guessing(by("accept-language", ["fr"]))
    serves = site.otherwise
    site.otherwise = lambda asked: Reason.TIMEOUT if len(site.asked) == fails_at else serves(asked)
    site.get("/", **FRENCH_PHONE)

    assert "address" not in found(site)["varies_by"] and not site.engine.checks.running


def test_a_header_whose_value_matters_shares_nothing_even_at_one_address():
    site = Guessing(lambda asked: asked.headers.get("x-customer"))

    assert [name in site.get("/", x_customer=name).text for name in ("c-1001", "c-2002")] == [True, True]


def test_every_visitor_of_an_action_reaches_the_origin_as_themselves():
    site = Guessing()
    site.settle_on(DESKTOP)
    for number in range(4):
        site.get("/unsubscribe?list=5", client=address(number), **DESKTOP)

    assert [asked.client for asked in site.asked if "unsub" in asked.target] == list(map(address, range(4)))


def test_a_304_does_not_make_one_kinds_copy_anothers():
    site = Guessing()
    site.settle_on(DESKTOP, FRENCH_PHONE)
    site.serves("/a", "Sown", last_modified="Wed, 01 Jan 2020 00:00:00 GMT")
    site.get("/a", **DESKTOP)
    site.advance(301)
    site.serves("/a", status=304)
    assert site.get("/a", **FRENCH_PHONE).outcome is Outcome.REVALIDATED

    site.engine.note(Finding("site.example", False, 0, (b"language=fr-fr",), False, 0, site.now))
    site.serves("/a", "Semé")
    assert site.get("/a", **FRENCH_PHONE).text == "Semé"


def test_a_cdns_own_header_is_not_blamed_when_either_of_two_traits_explains_a_difference():
    site = Guessing(
        lambda asked: "de" in asked.headers.get("accept-language", "") or "cf-ipcountry" in asked.headers
    )
    site.get("/", accept_language="de", cf_ipcountry="DE", x_amz_cf_id="a1==", accept="text/html")

    assert found(site)["varies_by"] in (["language"], ["country"])


def test_a_link_back_to_the_referer_is_not_blamed_on_a_cookie():
    site = Guessing(lambda asked: asked.headers.get("referer", ""))
    site.settle_on(DESKTOP)
    for number in range(5):
        site.get(f"/{number}", cookie="_ga=1", referer="http://site.example/from", **DESKTOP)

    assert found(site)["varies_by"] == []


def test_a_url_that_always_answers_with_nothing_is_asked_twice_only_once():
    site = Guessing()
    site.settle_on(DESKTOP)
    site.serves("/count.php", "")
    for number in range(10):
        site.get("/count.php", client=address(number), **DESKTOP)

    assert sum(asked.target == "/count.php" for asked in site.asked) == 11
