"""One fetch for many, and who may share it."""

import gzip

import pytest

from forecache.proxy.core.http.reasons import Outcome, Reason
from support.bench import Bench, page


@pytest.fixture
def site():
    return Bench()


def test_waiters_for_other_variants_each_get_one_more_fetch_at_once(site):
    site.serves(
        "/", lambda a: page(a.headers["accept-language"], vary="Accept-Language", cache_control="max-age=9")
    )
    languages = ["de", "fr", "it"] * 3
    visits = [site.start("/", accept_language=language) for language in languages]

    site.land()
    assert len(site.flights) == 2
    site.settle()

    assert [visit.text for visit in visits] == languages


def test_an_unshareable_url_makes_nobody_wait_until_a_storable_answer_comes(site):
    site.serves("/", cache_control="private")
    site.get("/")

    site.start("/"), site.start("/")
    assert len(site.flights) == 2
    site.serves("/", cache_control="max-age=9")
    site.get("/")
    site.advance(10)

    site.start("/"), site.start("/")
    assert len(site.flights) == 1


def test_after_a_5xx_one_waiter_retries_for_all(site):
    site.serves("/", "down", 503)
    visits = [site.start("/") for _ in range(10)]
    site.serves("/", "up", cache_control="max-age=9")
    site.settle()

    assert [visit.status for visit in visits] == [503] + [200] * 9
    assert len(site.asked) == 2


def test_a_second_5xx_ends_the_wait_for_all(site):
    site.serves("/", "down", 503)
    visits = [site.start("/") for _ in range(10)]
    site.settle()

    assert {visit.status for visit in visits} == {503} and len(site.asked) == 2


def test_an_answer_that_must_be_validated_is_not_given_to_waiters(site):
    site.serves("/", lambda asked: page(asked.client, cache_control="no-cache", etag=f'"{asked.client}"'))
    clients = ["198.51.100.1", "198.51.100.2"]
    visits = [site.start("/", client=client) for client in clients]
    site.settle()

    assert [visit.text for visit in visits] == clients


def test_a_visitor_with_a_cookie_gets_only_assets_from_the_store(site):
    kinds = {"text/css": None, "image/png": None, "text/javascript": "Cookie", "application/json": None}
    for kind, vary in kinds.items():
        site.serves(f"/{kind}", content_type=kind, vary=vary, cache_control="public, max-age=60")
        site.get(f"/{kind}")

    for identity in ({"cookie": "id=1"}, {"x_api_key": "1"}):
        hits = [kind for kind in kinds if site.get(f"/{kind}", **identity).outcome is Outcome.HIT]
        assert hits == ["text/css", "image/png"]


def test_the_owner_can_name_more_analytics_cookies_and_identity_headers():
    site = Bench(cache={"analytics_cookies": ["consent_*"], "identity_headers": ["X-Member"]})
    site.serves("/", cache_control="max-age=60")
    site.get("/")

    assert site.get("/", cookie="consent_v2=yes; _ga=1").outcome is Outcome.HIT
    assert site.get("/", cookie="_ga").reason is site.get("/", cookie="_gateway=1").reason is Reason.COOKIE
    assert site.get("/", x_member="7").reason is Reason.IDENTITY


def test_an_answer_to_authorization_is_shared_only_if_it_says_so(site):
    site.serves("/public", cache_control="public, max-age=60")
    site.serves("/plain", cache_control="max-age=60")

    assert site.get("/plain", authorization="Basic eA==").reason is Reason.AUTHORIZATION
    site.get("/public", authorization="Basic eA==")
    assert site.get("/public").outcome is Outcome.HIT


def test_what_the_office_sees_under_a_guess_is_never_what_others_get():
    site = Bench(cache={"page_ttl": 60})
    site.serves("/", lambda asked: page("with admin bar" if asked.client == "10.0.0.1" else "public"))

    for _ in range(3):
        site.get("/", client="10.0.0.1")
        assert site.get("/", client="198.51.100.7").text == "public"
        site.advance(61)


def test_a_one_time_link_with_tracking_parameters_is_fetched_once(site):
    site.serves("/confirm", status=302, location="/", set_cookie="id=1")

    site.get("/confirm?token=abc&utm_source=mail")

    assert [asked.target for asked in site.asked] == ["/confirm?token=abc&utm_source=mail"]


def test_the_client_is_the_nearest_hop_that_is_not_a_trusted_proxy():
    site = Bench(trusted_proxies=["10.0.0.0/8"])

    site.get("/", client="10.0.0.1", x_forwarded_for="1.1.1.1, 203.0.113.9:4711, 10.0.0.2")
    site.get("/", client="10.0.0.1", forwarded='for=1.1.1.1, for="[2001:db8::1]:80";proto=https')
    site.get("/", client="10.0.0.1", x_forwarded_for="unknown")
    site.get("/", client="198.51.100.1", x_forwarded_for="10.0.0.1", raw=[("X_Real_IP", "10.0.0.1")])

    assert [asked.client for asked in site.asked] == ["203.0.113.9", "2001:db8::1", "0.0.0.0", "198.51.100.1"]
    assert site.asked[1].headers["x-forwarded-proto"] == "https"
    assert "10.0.0.1" not in str(site.asked[3].headers)


def test_connection_cannot_take_a_field_away_from_a_stored_fetch(site):
    site.serves("/", cache_control="max-age=60")

    assert site.get("/", accept="text/html", connection="accept").reason is Reason.CONNECTION


def test_no_transform_is_honoured(site):
    site.serves("/", "text " * 1000, cache_control="max-age=60, no-transform")
    site.get("/", accept_encoding="gzip, br")

    assert "content-encoding" not in site.get("/", accept_encoding="gzip, br").headers


def test_a_gzip_body_too_large_to_decode_goes_only_to_those_who_take_gzip():
    site, plain = Bench(cache={"max_object": 10_000}), b"x" * 20_000

    def negotiate(asked):
        coding = asked.headers.get("accept-encoding")
        body = gzip.compress(plain) if coding == "gzip" else plain
        return page(body, content_encoding=coding, cache_control="max-age=60")

    site.serves("/", negotiate)
    zipped, unzipped = site.start("/", accept_encoding="gzip"), site.start("/")
    site.settle()

    assert gzip.decompress(zipped.body) == unzipped.body == plain
    assert site.get("/", accept_encoding="gzip").outcome is Outcome.HIT


def test_a_fault_in_the_warmer_fails_no_request(site):
    def broken(*_):
        raise RuntimeError

    site.engine.warmer.on_view = site.engine.warmer.on_end = site.engine.warmer.on_purge = broken
    site.serves("/", cache_control="max-age=60")

    assert [site.get("/", method=method).status for method in ("GET", "GET", "POST")] == [200] * 3


def test_a_coding_that_one_visitor_asked_for_is_not_stored_for_others(site):
    site.serves("/", b"brotli", content_encoding="br", vary="Accept-Encoding", cache_control="max-age=60")

    assert site.get("/", range="bytes=0-", accept_encoding="*").reason is Reason.CODING


def test_a_request_that_the_origin_finds_malformed_removes_nothing(site):
    site.serves("/", "home", cache_control="max-age=60")
    site.get("/")
    site.serves("/", "header too large", 400)
    site.get("/", cache_control="no-cache")

    assert site.get("/").outcome is Outcome.HIT


def test_an_outsiders_404_is_not_the_answer_for_the_office(site):
    site.serves(
        "/", lambda a: page(status=200 if a.client == "10.0.0.1" else 404, last_modified=site.date(-9999))
    )
    site.get("/", client="198.51.100.1")
    site.get("/", client="198.51.100.2")

    assert site.get("/", client="10.0.0.1").status == 200
