"""Starting, reloading and stopping, TLS, and the kinds of origin."""

import http.client
import os
import signal
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from forecache.config.state import StateFolder
from forecache.model.history.locks import sole_use
from support.bench import page
from support.command import forecache
from support.origin import Origin
from support.proxy import FORECACHE, until


def refusal(tmp_path, *flags, **environment):
    command = [*FORECACHE, "serve", "--state", tmp_path / "state", "--admin", "127.0.0.1:0", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | environment)
    assert result.returncode != 0 and len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def test_bad_settings_get_one_clear_line(tmp_path, origin):
    (tmp_path / "typo.toml").write_text("[cache]\npage_tll = 300\n")
    taken = origin.url.removeprefix("http://")

    assert "did you mean cache.page_ttl" in refusal(tmp_path, "--config", tmp_path / "typo.toml")
    assert "not an origin URL" in refusal(tmp_path, "--origin", "localhost:8000")
    assert "--origin" in refusal(tmp_path)
    assert "already in use" in refusal(tmp_path, "--origin", "http://127.0.0.1:1", "--listen", taken)
    assert "own address" in refusal(tmp_path, "--origin", origin.url, "--listen", taken)
    assert "admin.token" in refusal(tmp_path, "--origin", origin.url, "--admin", "0.0.0.0:0")


def test_reloads_under_load_fail_no_request(origin, proxy):
    origin.serves("/stored", "stored", cache_control="max-age=60")
    origin.serves("/live", "live")
    done = threading.Event()

    def browse():
        connection, answers = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=60), []
        while not done.is_set() or not answers:
            for name in ("stored", "live"):
                connection.request("GET", f"/{name}")
                answers.append(connection.getresponse().read().decode() == name)
        return answers

    with ThreadPoolExecutor(4) as pool:
        visitors = [pool.submit(browse) for _ in range(4)]
        for number in range(6):
            proxy.reload(cache={"max_size": f"{number + 1}MiB", "stale_cover": number})
        done.set()

        assert all(all(visitor.result()) for visitor in visitors)
    assert proxy.stats()["cache"]["max_bytes"] == 6 << 20


def test_a_bad_config_is_refused_and_the_old_one_stays(origin, start):
    origin.serves("/", "home")
    proxy = start(cache={"page_ttl": 300})
    proxy.get("/")

    proxy.reload(cache={"page_tll": 0})

    assert "page_tll is not a setting" in proxy.output
    assert proxy.get("/").is_hit


def test_a_reload_keeps_the_store_unless_the_rules_for_sharing_change(origin, proxy):
    origin.serves("/members/", "list", cache_control="max-age=60")
    proxy.get("/members/")

    proxy.reload(limits={"idle_timeout": 30})
    assert proxy.get("/members/").is_hit
    proxy.reload(cache={"rules": [{"path": "/members/", "bypass": True}]})
    assert "detail=rule" in proxy.get("/members/").cache_status


def test_a_stop_lets_requests_finish_and_leaves_a_whole_log(origin, proxy):
    release = threading.Event()
    origin.serves("/slow", lambda _: release.wait(60) and page("done"))
    for _ in range(50):
        proxy.get("/quick")
    with ThreadPoolExecutor() as pool, proxy.connect():
        slow = pool.submit(proxy.get, "/slow")
        until(lambda: origin.fetches("/slow"))
        proxy.process.terminate()
        until(lambda: proxy.admin("/health").status == 503)
        release.set()

        assert slow.result().text == "done"
        assert proxy.process.wait(60) == 0
    assert len(proxy.log_lines()) == 51


def test_a_damaged_model_file_is_named_and_serving_goes_on(origin, proxy):
    origin.serves("/", "home")

    (proxy.state / "model.npz").write_bytes(b"PK\x03\x04 not a model")

    until(lambda: "model.npz" in proxy.output)
    assert proxy.get("/").text == "home"
    assert "model.npz" in proxy.stats()["model"]["fault"]


def test_visitors_get_tls_and_a_new_certificate_after_a_reload(tmp_path, origin, start):
    origin.serves(
        "/", lambda seen: page(seen.headers["x-forwarded-proto"] * 300_000, cache_control="max-age=60")
    )
    tls = {"listen": "127.0.0.1:0", "certificate": tmp_path / "site.pem"}

    def issue():
        authority, trust = trustme.CA(), ssl.create_default_context()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tls["certificate"])
        authority.configure_trust(trust)
        return trust

    def scheme_seen(trust):
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.tls_port, context=trust, timeout=60)
        connection.request("GET", "/", headers={"Host": "site.example", "Connection": "close"})
        return connection.getresponse().read()[-5:]

    old = issue()
    proxy = start(tls=tls)
    assert scheme_seen(old) == b"https"
    assert proxy.get("/").text.startswith("httphttp")

    new = issue()
    proxy.reload(tls=tls)
    assert scheme_seen(new) == b"https"

    tls["certificate"].write_text("half a file")
    proxy.reload(tls=tls)
    assert "Reload refused" in proxy.output and scheme_seen(new) == b"https"


def secure_origin(authority_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(authority_path)
    return Origin(tls=context)


def test_an_https_origin_is_verified(tmp_path, start):
    origin = secure_origin(tmp_path / "ca.pem")
    origin.serves("/", "home")

    doubting = start(origin_url=origin.url)
    assert doubting.get("/").status == 502 and "certificate verify failed" in doubting.output
    assert start(origin_url=origin.url, tls={"origin_ca": tmp_path / "ca.pem"}).get("/").text == "home"
    origin.stop()


def test_the_origin_may_be_a_unix_socket(tmp_path_factory, start):
    origin = Origin(unix_path=tmp_path_factory.mktemp("unix") / "site.sock")
    origin.serves("/", "home")

    assert start(origin_url=origin.url).get("/").text == "home"
    origin.stop()


def test_visitors_may_come_over_ipv6(origin, start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    proxy = start("--listen", "[::1]:0")
    connection = http.client.HTTPConnection("::1", proxy.port)
    connection.request("GET", "/")
    connection.getresponse()

    assert (origin.seen[0].client, origin.seen[0].headers["host"]) == ("::1", f"[::1]:{proxy.port}")


def test_an_https_origin_that_closes_early_loses_a_slow_visitor_nothing(tmp_path, start):
    origin = secure_origin(tmp_path / "ca.pem")
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
    origin.otherwise = lambda seen: seen.write(head % int(seen.target[1:]) + bytes(int(seen.target[1:])))
    proxy = start(origin_url=origin.url, tls={"origin_ca": tmp_path / "ca.pem"})

    def download(size):
        connection = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=60)
        connection.request("GET", f"/{size}")
        response = connection.getresponse()
        threading.Event().wait(1)
        return len(response.read())

    sizes = list(range(3_900_000, 4_700_000, 50_000))
    with ThreadPoolExecutor(len(sizes)) as pool:
        assert list(pool.map(download, sizes)) == sizes
    origin.stop()


def test_a_trainer_killed_at_work_leaves_the_old_model_and_a_later_one_succeeds(tmp_path, origin, start):
    state = StateFolder(tmp_path / "site" / "state")
    state.path.mkdir(parents=True)
    (visits := tmp_path / "visits.txt").write_text("/ /a\n" * 5)
    assert forecache("train", "--sessions", visits, "--state", state.path).returncode == 0
    before = state.model.read_bytes()
    origin.otherwise = lambda _: page("page")
    with sole_use(state, "training.lock"):  # holds the trainer in mid-run
        proxy = start(folder=tmp_path / "site", training={"first_after": 0.1, "interval": 1})
        proxy.get("/")
        os.kill(until(lambda: proxy.child("training_job")), signal.SIGKILL)
        until(lambda: "Training failed" in proxy.output)

        assert state.model.read_bytes() == before and proxy.get("/").text == "page"
        until(lambda: proxy.stats()["model"]["loaded"])
    until(lambda: proxy.stats()["model"]["trainings"])
