"""--app static, in front of real nginx and Apache."""

import pytest

from support import web_servers
from support.command import doctors_report
from support.proxy import ask
from support.strangers import from_the_store, stranger

GATE = 'location /members/ { if ($cookie_%s != "ada") { return 302 /; } }'
LOGIN = 'location = /enter { add_header Set-Cookie "club=ada; Path=/"; return 302 /members/; }'


@pytest.mark.parametrize("web_server", [web_servers.nginx, web_servers.apache])
def test_doctor_recognises_files(web_server):
    with web_server() as server:
        server.publish({"/": '<a href="/leeks/">Leeks</a>' + " and more" * 50, "/leeks/": "Sow"}, age=600)
        before, after = (doctors_report(server.url, *flags) for flags in ([], ["--app", "static"]))

    assert (before["app"], before["settings"]) == ("static", 'app = "static"')
    assert ([page["lifetime"] for page in after["pages"]], after["changes"]) == ([300, 300], [])


def test_a_page_just_deployed_is_shared_and_a_purge_shows_the_next(start):
    with web_servers.nginx() as server:
        proxy = start("--app", "static", origin_url=server.url)
        server.publish({"/": "March"}, age=0)
        assert from_the_store(proxy, "/").text == "March"
        server.publish({"/": "April, now"}, age=0)
        assert stranger(proxy).get("/").text == "March"

        assert ask(proxy.port, "/*", method="PURGE").status == 200

        assert from_the_store(proxy, "/").text == "April, now"


@pytest.mark.parametrize("cookie", ["_oauth2_proxy", "club"])
def test_a_gate_lets_in_its_member_alone_whether_its_cookie_is_listed_or_seen(start, cookie):
    with web_servers.nginx(GATE % cookie + LOGIN) as server:
        server.publish({"/": "Welcome", "/members/": "Minutes"}, age=600)
        proxy = start("--app", "static", origin_url=server.url)
        member = stranger(proxy, _oauth2_proxy="ada") if cookie == "_oauth2_proxy" else stranger(proxy)
        if cookie == "club":
            member.get("/enter")

        for _ in range(3):
            assert member.get("/members/").text == "Minutes"
            assert stranger(proxy).get("/members/").status == 302
