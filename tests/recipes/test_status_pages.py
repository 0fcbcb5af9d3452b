"""The status pages of real Apache, with Debian's own configuration, and of nginx."""

from functools import partial

import pytest

from support import web_servers
from support.command import doctors_report, forecache
from support.proxy import ask, until

STRANGER = "127.0.0.9"
SPELLINGS = (
    """/{0} /{0}?auto /{0}/ /{0}/more //{0} /./{0} /a/../{0} /a/%2e%2E/{0} /{0}/a/.. /%{1:x}{2}""".split()
)
NGINX_ALSO = ["/{0}.css", "/{0}-2", "/%2F{0}", "/a%2F..%2F{0}"]


def apache(reads=False):
    remoteip = "RemoteIPHeader X-Forwarded-For\nRemoteIPInternalProxy 127.0.0.1\n" * reads
    status = "Include /etc/apache2/mods-available/status.conf\n"
    return web_servers.apache("authz_host", "status", "remoteip", directives=status + remoteip)


def nginx(reads=False):
    real_ip = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;" * reads
    return web_servers.nginx(real_ip + "location /nginx_status { stub_status; allow 127.0.0.1; deny all; }")


@pytest.mark.parametrize(
    ("web_server", "name", "spellings"),
    [(apache, "server-status", SPELLINGS), (nginx, "nginx_status", SPELLINGS + NGINX_ALSO)],
)
def test_every_spelling_that_the_server_takes_is_for_this_machine_alone(start, web_server, name, spellings):
    with web_server() as server:
        proxy = start("--page-ttl", "300", origin_url=server.url)
        for spelling in spellings:
            get = partial(proxy.get, spelling.format(name, ord(name[0]), name[1:]))

            local, stranger, relayed = get(), get(client=STRANGER), get(x_forwarded_for="203.0.113.1")

            assert (local.status, stranger.status, relayed.status) == (200, 403, 403), spelling
        assert proxy.stats()["cache"]["entries"] == 0


def test_once_a_rule_opens_it_the_origin_decides(start):
    with apache(reads=True) as server:
        proxy = start(origin_url=server.url, cache={"rules": [{"path": "/server-status", "public": True}]})

        assert "Apache Server Status" in proxy.get("/server-status").text
        assert "fwd=bypass" in proxy.get("/server-status", client=STRANGER).cache_status
        assert ask(server.port, "/server-status", x_forwarded_for="203.0.113.1").status == 403


@pytest.mark.parametrize("web_server", [apache, nginx])
@pytest.mark.parametrize(
    ("reads", "verdict", "changes"), [(True, "read", []), (False, "ignored", ["forwarded-for"])]
)
def test_doctor_sees_whether_the_origin_reads_forwarded_for(web_server, reads, verdict, changes):
    with web_server(reads) as server:
        server.publish({"/": "Leeks"}, age=600)
        report = doctors_report(server.url, "--app", "static")

    assert (report["forwarded_for"], [change["kind"] for change in report["changes"]]) == (verdict, changes)


def test_doctor_says_when_it_cannot_tell_and_takes_a_status_page_as_its_url(origin):
    said = " ".join(forecache("doctor", origin.url + "/server-status").stdout.split())

    assert "not known to read X-Forwarded-For" in said and "web server's status page" in said
    assert origin.seen == []


def test_serve_says_so_until_it_is_told(start):
    untold, told = start(), start(origin_reads_forwarded_for=True)

    until(lambda: "not known to read X-Forwarded-For" in untold.output)
    told.get("/")
    assert "X-Forwarded-For" not in told.output
