"""What each cookie does to a request, and what each Set-Cookie does to an answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.config.settings import Cache
from forecache.proxy.core.http.reasons import Outcome, Reason
from forecache.proxy.core.request.cookies import CookiePolicy
from forecache.proxy.core.request.origin_cookies import MOST_NAMES, Gap, OriginCookies
from support.bench import Bench, page

FRESH = "max-age=60"
TOKEN = "9f8e7d6c5b4a3f2e1d0c9f8e"


@pytest.fixture
def site():
    site = Bench(cache={"session_cookies": ["login_*"], "vary_cookies": ["lang", "currency"]})
    site.serves("/", echo(cache_control=FRESH))
    return site


def echo(status=200, **headers):
    return lambda asked: page(asked.headers.get("cookie", "nobody"), status, **headers)


def in_language(default="en"):
    """As most applications do it: a visitor with no language is given one."""

    def route(asked):
        chosen = asked.headers.get("cookie", "").partition("lang=")[2].partition(";")[0]
        return page(chosen or default, cache_control=FRESH, set_cookie=None if chosen else f"lang={default}")

    return route


def cookies_sent(site):
    return [asked.headers.get("cookie") for asked in site.asked]


def test_only_session_cookies_keep_a_request_from_the_store(site):
    assert site.get("/", cookie="new_tag=1; _ga=2").text == "nobody"
    assert site.get("/", cookie="newer_tag=1").outcome is Outcome.HIT
    assert site.get("/", cookie="new_tag=1; login_7=x").text == "new_tag=1; login_7=x"
    assert site.get("/", cookie="a-value-with-no-name").reason is Reason.COOKIE


def test_a_session_cookie_outranks_the_ignored_list():
    site = Bench(cache={"session_cookies": ["_ga"]})
    site.serves("/", echo(cache_control=FRESH))

    assert site.get("/", cookie="_ga=1").text == "_ga=1"


def test_a_cookie_counts_once_the_origin_has_set_it_even_for_a_sender_that_is_remembered(site):
    site.serves("/join", set_cookie="member=7; HttpOnly")
    assert [site.get("/", cookie="member=7").text for _ in range(6)] == ["nobody"] * 6

    site.get("/join", method="POST")

    assert site.get("/", cookie="member=7").text == "member=7"
    site.engine.configure(site.engine.settings)
    assert site.get("/", cookie="member=7").text == "member=7"


@pytest.mark.parametrize("cookie", ["_ga=1", "lang=de"])
def test_a_listed_cookie_does_not_count_though_the_origin_sets_it(site, cookie):
    site.serves("/join", set_cookie=cookie)
    site.get("/join", method="POST")
    site.get("/", cookie=cookie)

    assert site.get("/", cookie=cookie).outcome is Outcome.HIT


def test_every_unlisted_cookie_counts_once_the_table_is_full_until_its_names_are_listed(site):
    site.serves("/join", lambda asked: page(set_cookie=f"visit_{len(site.asked)}=1"))
    for _ in range(MOST_NAMES + 5):
        site.get("/join", method="POST")

    assert len(site.engine.origin_cookies.names) == MOST_NAMES
    assert site.get("/", cookie="new_tag=1").reason is Reason.COOKIE
    assert site.get("/", cookie="_ga=1").reason is None

    site.engine.configure(Bench(cache={"session_cookies": ["visit_*"]}).engine.settings)
    assert site.get("/", cookie="new_tag=1").outcome is Outcome.HIT


def test_varying_cookies_pick_a_variant_in_any_order_and_alone_reach_the_origin(site):
    assert site.get("/", cookie="lang=de; _ga=1; currency=EUR").text == "currency=EUR; lang=de"
    assert site.get("/", cookie="currency=EUR;lang=de; tag=2").outcome is Outcome.HIT
    assert site.get("/", cookie="lang=fr").text == "lang=fr"
    assert site.get("/").text == "nobody"


@pytest.mark.parametrize("cookie", ["lang=" + "x" * 65, "lang=de; lang=fr", "lang=d e"])
def test_a_value_past_the_bound_passes(site, cookie):
    assert [site.get("/", cookie=cookie).text for _ in range(2)] == [cookie] * 2
    assert not site.stored("/")


def test_made_up_values_cannot_push_out_a_real_one(site):
    site.get("/", cookie="lang=de")

    answers = [site.get("/", cookie=f"lang=x{number}") for number in range(100)]

    assert (answers[-1].text, answers[-1].reason) == ("lang=x99", Reason.VARIANTS)
    assert site.get("/", cookie="lang=de").outcome is Outcome.HIT


def test_an_ignored_set_cookie_goes_to_its_visitor_and_the_page_is_stored_without_it(site):
    site.serves("/", "home", cache_control=FRESH, set_cookie="_ga=first")

    assert site.get("/").headers["set-cookie"] == "_ga=first"
    second = site.get("/")
    assert second.outcome is Outcome.HIT and "set-cookie" not in second.headers


def test_a_fetch_without_the_visitors_cookies_gives_them_no_new_ones(site):
    site.serves("/", "home", cache_control=FRESH, set_cookie="_ga=new")

    assert "set-cookie" not in site.get("/", cookie="_ga=mine").headers
    assert len(site.asked) == 1


def test_an_unlisted_set_cookie_keeps_the_page_from_the_store(site):
    site.serves("/", "home", cache_control=FRESH, set_cookie="visitor=1")

    assert [site.get("/").reason for _ in range(2)] == [Reason.SETS_COOKIE] * 2


def test_a_page_that_gives_the_default_is_one_copy_for_those_with_it_and_those_without(site):
    site.serves("/about", in_language())

    assert site.get("/about").headers["set-cookie"] == "lang=en"
    for cookie in (None, "lang=en"):
        answer = site.get("/about", cookie=cookie)
        assert (answer.outcome, answer.text, answer.headers.get("set-cookie")) == (Outcome.HIT, "en", None)
    assert site.get("/about", cookie="lang=de").text == "de"


@pytest.mark.parametrize("target", ["/de/about", "/about?l=2", "/switch-language"])
@pytest.mark.parametrize("cookie", [None, "lang=en", "_ga=1"])
def test_a_switch_reaches_every_visitor_though_no_default_is_known(site, target, cookie):
    site.serves(target.partition("?")[0], "Hallo", cache_control=FRESH, set_cookie="lang=de")

    assert [site.get(target, cookie=cookie).headers.get("set-cookie") for _ in range(3)] == ["lang=de"] * 3


def test_a_page_that_is_a_switch_for_others_is_stored_for_those_who_have_switched(site):
    site.serves("/de/", "Hallo", cache_control=FRESH, set_cookie="lang=de")
    site.get("/de/")
    site.get("/de/", cookie="lang=de; _ga=1")

    assert site.get("/de/", cookie="lang=de; _ga=2").outcome is Outcome.HIT
    assert site.get("/de/").headers["set-cookie"] == "lang=de"


def test_the_home_page_corrects_a_switch_that_was_taken_for_the_default(site):
    site.serves("/", in_language())
    site.serves("/deutsch", "Hallo", cache_control=FRESH, set_cookie="lang=de")
    site.get("/deutsch")
    site.get("/")

    assert [site.get("/deutsch").headers.get("set-cookie") for _ in range(2)] == ["lang=de"] * 2


def test_a_default_that_differs_between_visitors_is_none(site):
    site.serves("/", in_language("en"))
    site.get("/")
    site.advance(61)
    site.serves("/", in_language("fr"))

    assert [site.get("/").headers.get("set-cookie") for _ in range(3)] == ["lang=fr"] * 3


@pytest.mark.parametrize("ending", ["Max-Age=0", "max-age=-1", "Expires=Thu, 01-Jan-1970 00:00:01 GMT"])
def test_removing_a_varying_cookie_is_a_switch(site, ending):
    site.serves("/", "home", cache_control=FRESH, set_cookie=f"lang=de; {ending}")

    assert site.get("/", cookie="lang=de").reason is Reason.SETS_COOKIE


def test_a_redirect_for_those_who_have_not_chosen_is_not_given_to_those_who_have(site):
    site.serves("/about", in_language())
    site.get("/about")
    site.serves("/", lambda asked: page("", 200 if "cookie" in asked.headers else 302, cache_control=FRESH))

    assert [site.get("/", cookie=cookie).status for cookie in (None, "lang=en")] == [302, 200]


@pytest.mark.parametrize(
    "answer",
    [
        {"cache_control": "private"},
        {"cache_control": "no-cache", "etag": '"1"'},
        {"cache_control": FRESH, "set_cookie": "login_1=new"},
        {"status": 403},
        {"status": 500},
    ],
)
def test_a_page_that_is_not_shared_gets_all_of_its_visitors_cookies(site, answer):
    site.serves("/mine", echo(**answer))

    assert [site.get("/mine", cookie="tag=1; _ga=2").text for _ in range(3)] == ["tag=1; _ga=2"] * 3
    assert answer.get("status") == 500 or len(site.asked) == 4


def test_a_new_session_from_a_fetch_without_cookies_never_logs_the_visitor_out(site):
    def route(asked):
        known = "sso=1" in asked.headers.get("cookie", "")
        return page("mine" if known else "nobody", set_cookie=None if known else "sso=new")

    site.serves("/", route)
    answer = site.get("/", cookie="sso=1")

    assert (answer.text, answer.headers.get("set-cookie")) == ("mine", None)


def test_a_page_that_becomes_shareable_is_stored_though_all_visitors_have_cookies(site):
    site.serves("/news", "draft", cache_control="private")
    site.get("/news", cookie="_ga=1")
    site.serves("/news", "out", cache_control=FRESH)

    outcomes = [site.get("/news", cookie="_ga=1").outcome for _ in range(3)]

    assert outcomes == [Outcome.PASS, Outcome.MISS, Outcome.HIT]


@pytest.mark.parametrize("target", [f"/welcome/{TOKEN}", "/unsubscribe?list=2", f"/files/{TOKEN}.png"])
@pytest.mark.parametrize("cookie", ["_ga=1", "login_1=x"])
def test_a_link_that_may_work_only_once_is_sent_once_and_whole(site, target, cookie):
    site.serves(target.partition("?")[0], "done", cache_control=FRESH, content_type="image/png")

    site.get(target, cookie=cookie)

    assert cookies_sent(site) == [cookie]


@pytest.mark.parametrize(
    ("target", "requests"), [("/a.css", 1), (f"/admin/app.{TOKEN}.js", 1), (f"/logo.{TOKEN}.png", 2)]
)
def test_assets_are_stored_by_a_fetch_behind_signed_in_visitors(site, target, requests):
    site.serves(target, "p{}", content_type="text/css", last_modified=site.date(-86400))
    for _ in range(requests):
        assert site.get(target, cookie="login_1=x").outcome is Outcome.PASS

    assert site.get(target, cookie="login_2=y", client="198.51.100.2").outcome is Outcome.HIT
    assert cookies_sent(site) == ["login_1=x"] * requests + [None]


@pytest.mark.parametrize(
    "strangers", [page("no", 403), page("blank", content_type="image/png", cache_control=FRESH)]
)
def test_an_asset_that_strangers_do_not_get_alike_is_tried_once_and_never_stored(site, strangers):
    mine = page("my own face", content_type="image/png", cache_control=FRESH)
    site.serves("/me.png", lambda asked: mine if "cookie" in asked.headers else strangers)

    assert [site.get("/me.png", cookie="login_1=x").text for _ in range(3)] == ["my own face"] * 3
    assert cookies_sent(site).count(None) == 1


def test_no_page_is_fetched_behind_a_signed_in_visitor(site):
    site.get("/", cookie="login_1=x")

    assert cookies_sent(site) == ["login_1=x"]


def test_tracking_parameters_can_be_added_and_kept_for_a_page_that_reads_them():
    site = Bench(
        cache={"tracking_parameters": ["from_*"], "rules": [{"path": "/offer", "keep_tracking": True}]}
    )
    for path in ("/", "/offer"):
        site.serves(path, lambda asked: page(asked.target, cache_control=FRESH))
        site.get(path)

    assert site.get("/?from_ad=1&utm_source=x").outcome is Outcome.HIT
    assert site.get("/offer?from_ad=1&utm_source=x").text == "/offer?from_ad=1&utm_source=x"
    assert site.get("/offer").text == "/offer"


def test_a_stale_copy_covers_status_500_only_if_the_owner_says_so():
    for covers in (False, True):
        site = Bench(cache={"cover_500": covers})
        site.serves("/", "old", cache_control=FRESH)
        site.get("/")
        site.advance(61)
        site.serves("/", "no database", 500)

        assert site.get("/", cookie="_ga=1").text == ("old" if covers else "no database")


pieces = st.sampled_from([b"lang", b"_ga", b"tag", b"id", b"=", b";", b" ", b"\t", b"de", b'"'])


@given(st.lists(pieces, max_size=14).map(b"".join), st.booleans())
def test_any_header_reads_as_its_pairs_do_one_by_one(header, has_gap):
    policy = CookiePolicy(Cache(session_cookies=["id"], vary_cookies=["lang"]), OriginCookies())
    policy.mark(Gap.LOST, has_gap)
    pairs = [pair.strip(b" \t") for pair in header.split(b";") if pair.strip(b" \t")]
    names = {pair.partition(b"=")[0] if b"=" in pair else b"" for pair in pairs}
    languages = {pair for pair in pairs if pair.startswith(b"lang=")}

    cookies = policy.read(header)

    assert cookies.left_out == bool(names - {b"lang"})
    if len(languages) > 1 or any(len(pair.split()) > 1 for pair in languages):
        assert cookies.personal and cookies.variant is None
    else:
        assert cookies.variant == b"".join(languages)
        assert cookies.personal or not {b"", b"id"} & {name.strip() for name in names}
        assert not (cookies.personal and names <= {b"lang", b"_ga"})
        assert b"tag" not in names or cookies.personal or not has_gap
