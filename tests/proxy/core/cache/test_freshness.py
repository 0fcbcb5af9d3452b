"""Lifetimes, validation and stale answers."""

import pytest

from forecache.config.settings import Settings
from forecache.proxy.core.http.reasons import Outcome, Reason
from support.bench import Bench, page

DAY = 86400


@pytest.fixture
def site():
    return Bench()


def lifetime_of(site, status=200, **headers):
    """The seconds for which the response is a hit, or why it is not stored."""
    site.serves("/", "body", status, **headers)
    reason = site.get("/").reason
    return reason or site.stored("/")[0].expires - site.now


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"cache_control": "max-age=60"}, 60),
        ({"cache_control": "max-age=60, s-maxage=5"}, 5),
        ({"cache_control": "max-age=60, max-age=5"}, 5),
        ({"cache_control": "max-age=60", "age": 45}, 15),
        ({"cache_control": "max-age=" + "9" * 5000}, 2**31),
        ({"cache_control": "no-store", "cdn_cache_control": "max-age=9"}, 9),
        ({"cache_control": "max-age=9", "cdn_cache_control": "max-age=1, &&"}, 9),
        ({"cache_control": "max-age=9", "cdn_cache_control": "private"}, Reason.PRIVATE),
        ({"cache_control": "s-maxage=60, max-age=0; private"}, Reason.PRIVATE),
        ({"cache_control": 'max-age=60, private="x"'}, Reason.PRIVATE),
        ({"cache_control": "max-age=60", "x_accel_expires": "0"}, Reason.NO_STORE),
        ({"cache_control": "max-age=60", "vary": "X-Forwarded-For"}, Reason.VARY),
        (
            {"cache_control": "max-age=60", "set_cookie": "a=1", "connection": "set-cookie"},
            Reason.SETS_COOKIE,
        ),
        ({"cache_control": "max-age=soon"}, Reason.EXPIRED),
        ({"expires": "0"}, Reason.EXPIRED),
        ({"etag": '"v1"'}, Reason.NO_LIFETIME),
    ],
)
def test_the_origins_word_decides(site, headers, expected):
    assert lifetime_of(site, **headers) == expected


def test_the_last_modified_guess_is_a_tenth_of_the_age_and_minutes_at_most_for_html():
    def guess(age, **headers):
        site = Bench()
        return lifetime_of(site, last_modified=site.date(-age), **headers)

    assert (guess(100), guess(DAY), guess(DAY, content_type="image/png")) == (10, 300, 3600)
    assert guess(0) is guess(DAY, status=403) is guess(DAY, pragma="no-cache") is Reason.NO_LIFETIME


def test_page_ttl_is_only_for_200_html_that_says_nothing():
    def with_ttl(**headers):
        return lifetime_of(Bench(cache={"page_ttl": 120}), **headers)

    assert with_ttl() == 120
    assert with_ttl(cache_control="max-age=5") == 5
    assert with_ttl(cache_control="public") is with_ttl(status=404) is Reason.NO_LIFETIME
    assert with_ttl(content_type="application/json") is Reason.NO_LIFETIME


def test_a_rule_shortens_a_stated_lifetime_and_never_lengthens_one():
    def with_rule(**headers):
        return lifetime_of(Bench(cache={"rules": [{"path": "/", "ttl": 30}]}), **headers)

    assert [with_rule(cache_control=value) for value in ("max-age=600", "max-age=5", None)] == [30, 5, 30]


@pytest.mark.parametrize("target", ["/admin/x", "/ADMIN/", "/%61dmin/", "//admin/", "/a/../admin/", "/a.php"])
def test_a_bypass_rule_holds_however_the_path_is_spelt(target):
    site = Bench(cache={"rules": [{"path": "/admin/", "bypass": True}, {"path": "*.php$", "bypass": True}]})

    assert site.get(target).reason is Reason.RULE
    assert site.get("/administrator/a.phpx").reason is not Reason.RULE


def test_a_stale_page_is_revalidated_and_takes_the_new_fields(site):
    site.serves("/", "body", cache_control="max-age=10", etag='"v1"', x_build="1")
    site.get("/")
    site.advance(11)
    site.serves("/", "", 304, cache_control="max-age=100", x_build="2")

    answer = site.get("/", if_none_match='"other"')
    site.advance(99)

    assert site.asked[1].headers["if-none-match"] == '"v1"'
    assert (answer.outcome, answer.text, answer.headers["x-build"]) == (Outcome.REVALIDATED, "body", "2")
    assert site.get("/").outcome is Outcome.HIT


@pytest.mark.parametrize("if_none_match", [None, '"v1"'])
def test_a_cookie_on_a_304_goes_only_to_the_visitor_who_caused_it(site, if_none_match):
    site.serves("/", "body", cache_control="max-age=10", etag='"v1"')
    site.get("/")
    site.advance(11)
    site.serves("/", "", 304, set_cookie="id=first")
    first, second = site.start("/", if_none_match=if_none_match), site.start("/")
    site.serves("/", "body", cache_control="max-age=10")
    site.settle()

    assert first.headers["set-cookie"] == "id=first"
    assert "set-cookie" not in second.headers and "set-cookie" not in site.get("/").headers


def test_stale_while_revalidate_answers_at_once_and_fetches_once(site):
    site.serves("/", "old", cache_control="max-age=10, stale-while-revalidate=20")
    site.get("/")
    site.advance(25)
    site.serves("/", "new", cache_control="max-age=10, stale-while-revalidate=20")

    assert [site.start("/").text for _ in range(3)] == ["old"] * 3
    site.settle()
    assert (site.get("/").text, len(site.asked)) == ("new", 2)
    site.advance(31)
    assert site.start("/").status is None


@pytest.mark.parametrize(
    ("cache_control", "stale_for", "status", "covers"),
    [
        ("max-age=10", 3599, None, True),
        ("max-age=10", 3599, 503, True),
        ("max-age=10", 3601, None, False),
        ("max-age=10", 1, 500, False),
        ("max-age=10, stale-if-error=60", 59, 500, True),
        ("max-age=10, stale-if-error=60", 61, None, False),
        ("max-age=10, must-revalidate, stale-if-error=60", 1, None, False),
        ("s-maxage=10", 1, None, False),
    ],
)
def test_when_a_stale_page_covers_an_origin_failure(site, cache_control, stale_for, status, covers):
    site.serves("/", "old", cache_control=cache_control)
    site.get("/")
    site.advance(10 + stale_for)
    site.serves("/", "error", status) if status else site.fails("/")

    assert (site.get("/").text == "old") == covers


def test_what_a_visitor_may_ask_of_a_stored_copy(site):
    site.serves("/", "body", cache_control="max-age=100")
    assert site.get("/", cache_control="only-if-cached").status == 504
    site.get("/")
    site.advance(50)

    assert site.get("/", cache_control="max-age=60").outcome is Outcome.HIT
    assert site.get("/", cache_control="min-fresh=60").outcome is Outcome.MISS
    site.advance(110)
    assert site.get("/", cache_control="max-stale=20").outcome is Outcome.STALE


def test_a_write_invalidates_its_url_and_its_location_in_both_schemes(site):
    for path in ("/post", "/list", "/other"):
        site.serves(path, cache_control="max-age=60")
        site.get(path, scheme="https")
    site.serves(
        "/post", lambda asked: page(status=303, location="list") if asked.method == "POST" else page()
    )

    site.get("/post", method="POST")

    assert len(site.engine.store) == len(site.stored("/other", "https")) == 1


@pytest.mark.parametrize(
    ("headers", "status", "body"),
    [
        ({"range": "bytes=7-"}, 206, "789"),
        ({"range": "bytes=-2"}, 206, "89"),
        ({"range": "bytes=8-99"}, 206, "89"),
        ({"range": "bytes=10-"}, 416, ""),
        ({"range": "bytes=5-2"}, 200, "0123456789"),
        ({"range": "bytes=0-0,2-2"}, 200, "0123456789"),
        ({"range": "bytes=0-0", "if_range": '"v1"'}, 206, "0"),
        ({"range": "bytes=0-0", "if_range": '"v0"'}, 200, "0123456789"),
        ({"if_none_match": '"v0", W/"v1"'}, 304, ""),
        ({"if_none_match": '"v0"', "if_modified_since": "Fri, 01 Jan 2100 00:00:00 GMT"}, 200, "0123456789"),
    ],
)
def test_conditions_are_answered_from_the_store(site, headers, status, body):
    site.serves("/", "0123456789", cache_control="max-age=60", etag='"v1"', last_modified=site.date(-DAY))
    site.get("/")

    answer = site.get("/", **headers)

    assert (answer.status, answer.text, answer.outcome) == (status, body, Outcome.HIT)


def test_a_page_is_shared_as_soon_as_a_reload_gives_it_a_lifetime():
    site = Bench()
    site.serves("/", "home")
    site.get("/")
    site.engine.configure(Settings.model_validate({"cache": {"page_ttl": 60}}))

    site.start("/")
    site.start("/")

    assert len(site.flights) == 1


def test_links_are_read_without_the_owners_tracking_parameters():
    site = Bench(cache={"tracking_parameters": ["from"]})
    site.serves("/", '<a href="/next?from=home">Next</a>', cache_control="max-age=60")
    site.get("/")

    assert site.stored("/")[0].links == b"\n/next\n"
