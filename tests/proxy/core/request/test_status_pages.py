import pytest

from forecache.proxy.core.http.reasons import Outcome, Reason
from support.bench import Bench

LOCAL = "127.0.0.1"


def site_with(path, **settings):
    site = Bench(**settings)
    site.serves(path, "Who is asking for what", cache_control="public, max-age=60")
    return site


@pytest.mark.parametrize(
    "path",
    """/server-status /server-info /balancer-manager /nginx_status /nginx-status /stub_status /basic_status
    /fpm-status /php-fpm-status /php_status /php82-fpm_status
    /Server-Status /%5Cserver-status /server-status;a
    /a%2Fb/../server-status /./server-status//.. http://site.example/server-status""".split(),
)
def test_a_stranger_is_refused_and_the_origin_is_not_asked(path):
    site = site_with(path)

    assert (site.get(path).status, site.asked) == (403, [])


@pytest.mark.parametrize(
    "path", ["/status", "/nginx-status-codes", "/server-status-explained", "/docs/server-status", "/a/../b"]
)
def test_an_ordinary_page_with_a_like_name_is_stored(path):
    site = site_with(path)
    site.get(f"{path}?about=/server-status")

    assert site.get(f"{path}?about=/server-status").outcome is Outcome.HIT


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"method": "POST"},
        {"method": "HEAD"},
        {"cookie": "me=1"},
        {"authorization": "Basic eDp5"},
        {"if_match": "*"},
    ],
)
def test_no_kind_of_request_gets_past(options, enabled):
    site = site_with("/server-status", cache={"enabled": enabled})

    assert (site.get("/server-status?utm_source=a", **options).reason, site.asked) == (Reason.LOCAL_ONLY, [])


@pytest.mark.parametrize("trusted", [[], [LOCAL]])
@pytest.mark.parametrize(
    "header", ["x_forwarded_for", "x_real_ip", "remote_host", "via", "x_forwarded_proto"]
)
def test_a_proxy_on_this_machine_is_not_a_local_visitor(header, trusted):
    site = site_with("/server-status", trusted_proxies=trusted)

    assert site.get("/server-status", client=LOCAL, **{header: LOCAL}).status == 403


@pytest.mark.parametrize("client", [LOCAL, "::1"])
def test_a_local_visitors_copy_is_never_stored_or_warmed(client):
    site = site_with("/server-status")

    visits = [site.get("/server-status", client=client) for _ in range(2)]

    assert [(visit.status, visit.reason) for visit in visits] == [(200, Reason.STATUS_PAGE)] * 2
    assert (len(site.engine.store), site.get("/server-status").status) == (0, 403)
    assert not site.engine.warmer.guard.paths.of("site.example", "/server-status").warm


def test_a_rule_opens_its_own_page_alone_and_stores_nothing():
    rules = [{"path": "/server-status", "public": True, "ttl": 60}, {"path": "/server-info", "bypass": True}]
    site = site_with("/server-status", cache={"rules": rules})

    paths = ["/server-status", "/server-info", "/server-status/../server-info"]

    assert ([site.get(path).status for path in paths], len(site.engine.store)) == ([200, 403, 403], 0)
