import json
import os
import re
import resource
import stat
import subprocess
import time

from support.needs import program
from support.proxy import until


def test_a_line_is_combined_and_then_our_fields(origin, proxy):
    origin.serves("/a", "four", cache_control="max-age=60")
    proxy.get(
        "/a?utm_source=x", user_agent="Agent/1", referer="http://site.example/", sec_fetch_dest="document"
    )
    proxy.get("/a", user_agent="Agent/1", cookie="id=secret")
    proxy.get("/a", user_agent="Agent/1")

    until(lambda: len(proxy.log_lines()) == 3)
    lines = [re.sub(r"\[.*?\]|(?<=origin=)\d\.\d{3}", "T", line) for line in proxy.log_lines()]
    place = '"Agent/1" host=site.example scheme=http'
    assert lines == [
        f'127.0.0.1 - - T "GET /a?utm_source=x HTTP/1.1" 200 4 "http://site.example/" {place}'
        " cache=miss reason=- origin=T type=text/html purpose=navigate",
        f'127.0.0.1 - - T "GET /a HTTP/1.1" 200 4 "-" {place}'
        " cache=pass reason=cookie origin=T type=text/html purpose=-",
        f'127.0.0.1 - - T "GET /a HTTP/1.1" 200 4 "-" {place}'
        " cache=hit reason=- origin=- type=text/html purpose=-",
    ]
    assert stat.S_IMODE(proxy.state.stat().st_mode) == 0o700


def test_goaccess_reads_every_line_whatever_visitors_send(origin, proxy):
    goaccess = program("goaccess")
    origin.serves("/", "home")
    proxy.get("/")
    proxy.get('/"><b>\\', user_agent='=1+1 "quoted" \\ \xe9', referer='x" 200 1 "')
    proxy.stop()

    log = next((proxy.state / "logs").iterdir())
    report = subprocess.run([goaccess, log, "--log-format=COMBINED", "-o", "json"], capture_output=True)

    assert json.loads(report.stdout)["general"]["valid_requests"] == 2
    assert all(line.count('"') == 6 for line in proxy.log_lines())


def test_logs_rotate_when_full_and_go_when_old(tmp_path, start):
    logs = tmp_path / "site" / "state" / "logs"
    logs.mkdir(parents=True)
    for name, days in (("access-old.log", 31), ("access-kept.log", 29)):
        (logs / name).touch()
        os.utime(logs / name, (time.time() - days * 86400,) * 2)
    proxy = start(folder=tmp_path / "site", log={"max_file": "10B"})

    for count in (1, 2, 3):
        proxy.get("/")
        until(lambda count=count: len(proxy.log_lines()) == count)

    until(lambda: not (logs / "access-old.log").exists())
    names = [path.name for path in logs.iterdir()]
    assert len(names) == 4 and "access-kept.log" in names


def test_a_full_disk_is_said_and_costs_neither_a_request_nor_a_line(origin, proxy):
    origin.serves("/", "home", cache_control="max-age=60")
    _, hard = resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (5000, hard))

    assert all(proxy.get("/").text == "home" for _ in range(50))
    until(lambda: "The access log cannot be written" in proxy.output)

    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
    until(lambda: len(proxy.log_lines()) == 50)
    assert all(line.count("GET") == 1 and line.endswith("purpose=-") for line in proxy.log_lines())
