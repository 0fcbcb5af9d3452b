"""The running server, while its wall clock is set back or forward."""

import os
import re
import time
from datetime import datetime
from email.utils import formatdate, parsedate_to_datetime

import pytest

from forecache.model.crawlers.tables import DAY, HOUR
from support.bench import page
from support.crawling import GPTBOT
from support.history import clear_of_midnight
from support.proxy import PATIENCE, until

each_way = pytest.mark.parametrize("step", [-HOUR, HOUR])


@pytest.fixture
def proxy(start, clock):
    return start(environment=clock.environment)


@each_way
def test_lifetimes_and_ages_run_on(origin, proxy, clock, step):
    origin.serves("/long", "long", cache_control="max-age=600")
    origin.serves("/short", "old", cache_control="max-age=2")
    proxy.get("/long")
    proxy.get("/short")
    origin.serves("/short", "new")
    clock.step(step)

    until(lambda: proxy.get("/short").text == "new")
    answer = proxy.get("/long")
    assert answer.is_hit and 1 <= int(answer.headers["age"]) < 600


def test_a_page_ages_while_the_machine_is_suspended(origin, proxy, clock):
    origin.serves("/page", "old", cache_control="max-age=600")
    proxy.get("/page")
    origin.serves("/page", "new")
    clock.advance(600)
    assert proxy.get("/page").text == "new"


def test_a_write_that_is_under_way_does_not_time_out(origin, start, clock):
    proxy = start(environment=clock.environment, limits={"head_timeout": 1})

    def slowly(_):
        clock.step(HOUR)
        # A head that times out shows that the server has looked at its deadlines since the step.
        assert b" 408 " in proxy.raw(b"GET /")
        return page("saved")

    origin.serves("/save", slowly)
    assert proxy.get("/save", method="POST").text == "saved"


def test_a_timeout_still_comes_after_a_step_back(origin, start, clock):
    proxy = start(environment=clock.environment, limits={"origin_timeout": 1})
    origin.serves("/hangs", lambda seen: clock.step(-HOUR) or seen.handler.rfile.read() or None)
    assert proxy.get("/hangs").status == 504


@each_way
@pytest.mark.parametrize("origin_steps_too", [True, False])
def test_the_origins_dates_are_read_by_the_clock_that_it_keeps(origin, proxy, clock, step, origin_steps_too):
    clock.step(step)
    now = clock.time() if origin_steps_too else time.time()
    date, expires = (formatdate(now + seconds, usegmt=True) for seconds in (-100, 500))
    origin.serves("/dated", "dated", date=date, expires=expires)
    proxy.get("/dated")

    answer = proxy.get("/dated")
    assert answer.is_hit and 99 <= int(answer.headers["age"]) < 100 + PATIENCE


@each_way
def test_our_dates_and_the_logs_follow_the_wall_clock(origin, proxy, clock, step):
    clock.step(step)
    began = int(clock.time())
    dates = [
        proxy.get("/from-an-origin-without-a-clock").headers["date"],
        proxy.get("/absent", cache_control="only-if-cached").headers["date"],
        proxy.get("/", method="PURGE", client="127.0.0.9").headers["date"],
        re.findall("Date: (.*)\r", proxy.raw(b"?\r\n\r\n").decode())[0],
    ]
    until(lambda: len(proxy.log_lines()) == len(dates))

    stamps = [re.findall(r"\[(.*?)\]", line)[0] for line in proxy.log_lines()]
    moments = [datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z") for stamp in stamps]
    moments += map(parsedate_to_datetime, dates)
    assert all(began <= moment.timestamp() <= clock.time() for moment in moments)


def test_crawlers_are_counted_on_the_wall_clocks_day(origin, proxy, clock):
    origin.serves("/page", "a page")
    clear_of_midnight()
    clock.step(2 * DAY)
    proxy.get("/page", user_agent=GPTBOT)
    assert proxy.stats()["crawlers"]["today"]["pages"] == 1


@pytest.mark.parametrize("step", [-40 * DAY, 40 * DAY])
def test_logs_expire_neither_early_nor_late(start, clock, step):
    proxy = start(environment=clock.environment, log={"max_file": "10B"})
    proxy.get("/before")
    until(proxy.log_lines)
    clock.step(step)
    proxy.get("/after")
    until(lambda: any("/after" in line for line in proxy.log_lines()))
    oldest = list((proxy.state / "logs").iterdir())
    for log in oldest:
        if "/after" in log.read_text():
            os.utime(log, (clock.time(),) * 2)  # as the kernel would have dated it

    proxy.get("/last")
    until(lambda: any("/last" in line for line in proxy.log_lines()))
    assert len(proxy.log_lines()) == 3

    clock.advance(31 * DAY)
    proxy.get("/next-month")
    until(lambda: not any(log.exists() for log in oldest))
