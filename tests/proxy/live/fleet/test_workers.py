import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.fleet import Load, standing
from support.proxy import FORECACHE, toml, until


def workers_of(proxy):
    pid = proxy.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def refusal(tmp_path, *flags, **environment):
    command = [*FORECACHE, "serve", "--origin", "http://127.0.0.1:1", "--state", tmp_path / "state"]
    ports = ["--admin", "127.0.0.1:0", "--listen", "127.0.0.1:0"]
    ended = subprocess.run(
        [*command, *ports, *flags], env=os.environ | environment, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode and len(ended.stderr.splitlines()) == 1, ended.stderr
    return ended.stderr


def test_workers_are_one_cache_on_one_port_and_are_replaced_reloaded_and_drained(join, origin, valkey):
    (proxy,) = join({"fleet": {"workers": 3}})
    assert {proxy.get("/page").text for _ in range(60)} == {"/page"}
    assert len(origin.fetches("/page")) == 1
    assert proxy.purge(url="/page")["purged"] == 3
    until(lambda: standing(proxy)["cache"]["requests"] == 60)

    for pid in workers_of(proxy)[:2]:
        os.kill(pid, signal.SIGKILL)
    until(lambda: proxy.output.count("starts again") == 2)
    with Load([proxy] * 3) as load:
        fleet = {"url": valkey.url, "timeout": 10, "workers": 3}
        proxy.reload(fleet=fleet | {"workers": 4})
        proxy.reload(fleet=fleet, cache={"page_ttl": 5})
        until(lambda: proxy.output.count("Reloaded") == 3)
        load.goes_on()
    assert not load.failures
    assert "fleet.workers cannot change" in proxy.output
    until(lambda: (standing(proxy)["nodes"], standing(proxy)["silent_nodes"]) == (3, 0), pause=0.2)

    assert proxy.stop() == 0
    assert is_closed(proxy.port)
    assert sum("GET /load/" in line for line in proxy.log_lines()) == load.answered


def test_workers_end_with_their_supervisor(join):
    (proxy,) = join({"fleet": {"workers": 2}})
    proxy.process.kill()
    until(lambda: is_closed(proxy.port) and is_closed(proxy.admin_port))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_reload_that_comes_during_the_start_is_made_after_it(tmp_path, valkey, workers):
    # The server stays at the point where it reads its settings until this pipe has been written.
    config, output = tmp_path / "forecache.toml", tmp_path / "output"
    os.mkfifo(config)
    settings = {"origin": "http://127.0.0.1:1", "listen": "127.0.0.1:0", "state": tmp_path / "state"}
    text = toml(
        settings | {"admin": {"listen": "127.0.0.1:0"}, "fleet": {"url": valkey.url, "workers": workers}}
    )
    with output.open("w") as errors:
        process = subprocess.Popen([*FORECACHE, "serve", "--config", config], stderr=errors)
    try:
        with config.open("w") as pipe:
            process.send_signal(signal.SIGHUP)
            config.unlink()
            config.write_text(text)
            pipe.write(text)
        until(lambda: output.read_text().count("Reloaded") == workers or process.poll() is not None)
        assert process.poll() is None
    finally:
        process.terminate()
        process.wait()


def test_workers_say_that_they_need_a_fleet(tmp_path):
    assert "--workers needs fleet.url" in refusal(tmp_path, "--workers", "2")


def test_workers_do_not_slip_onto_a_port_that_other_workers_have(tmp_path, valkey):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        flags = "--workers", "2", "--listen", f"127.0.0.1:{taken.getsockname()[1]}"
        assert "already in use" in refusal(tmp_path, *flags, FORECACHE_FLEET__URL=valkey.url)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_bad_fleet_url_is_refused_without_showing_its_password(tmp_path, workers):
    said = refusal(tmp_path, "--workers", workers, FORECACHE_FLEET__URL="redis://:hunter/2@127.0.0.1:1")
    assert "fleet.url" in said and "hunter" not in said


def test_redis_is_not_imported_without_a_fleet():
    check = "import sys, forecache.proxy.process.service; sys.exit('redis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
