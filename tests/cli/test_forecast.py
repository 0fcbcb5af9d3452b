import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from xml.etree import ElementTree

import pytest

from support.crawl_table import COLLEGE, COLLEGE_FORECASTS
from support.crawling import FIREFOX, GOOGLEBOT, Crawled, at, hourly


@pytest.fixture
def forecast(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "forecache.cli.main", "forecast", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    return run


def write_counts(path, counts, first=date(2012, 11, 1), heading="pages"):
    rows = [f"{first + timedelta(day)},{count}" for day, count in enumerate(counts)]
    path.write_text("\n".join([f"date,{heading}", *rows]))
    return path


def line(time, agent, target="/post"):
    stamp = datetime.fromtimestamp(time, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
    return f'192.0.2.7 - - [{stamp}] "GET {target} HTTP/1.1" 200 512 "-" "{agent}"\n'


def test_a_log_of_the_papers_crawls_gives_its_forecasts_even_when_named_twice(tmp_path, forecast):
    log = tmp_path / "access.log"
    with log.open("w") as file:
        for day, pages in enumerate(COLLEGE):
            for page in range(pages):
                time = at(day, 24 * page / pages)
                file.writelines([line(time, GOOGLEBOT), line(time, GOOGLEBOT, "/a.png"), line(time, FIREFOX)])

    result = json.loads(forecast(log, log, "--method", "published", "--days", 3, "--json").stdout)
    assert [row["observed"] for row in result["history"]] == COLLEGE
    assert [row["forecast"] for row in result["history"][1:]] == pytest.approx(COLLEGE_FORECASTS, abs=3)
    assert [day["date"] for day in result["forecast"]] == ["2024-04-15", "2024-04-16", "2024-04-17"]


def test_a_csv_is_shown_as_text_and_drawn(tmp_path, forecast):
    counts = write_counts(tmp_path / "counts.csv", COLLEGE, heading="[bold]hits")

    shown = forecast(counts, "--plot", "out.svg").stdout
    assert "45 days of '[bold]hits'" in shown and "2012-12-22" in shown and "published" in shown
    assert "80% interval" in ElementTree.parse(tmp_path / "out.svg").getroot().itertext()


def test_a_csvs_row_for_today_is_unfinished(tmp_path, forecast):
    # In a zone where it is about noon, so that the date cannot change during the test.
    today = datetime.now(UTC)
    (tmp_path / "noon.toml").write_text(f'crawlers.time_zone = "Etc/GMT{today.hour - 12:+d}"')
    counts = write_counts(tmp_path / "counts.csv", [50, 50, 50, 2], today.date() - timedelta(3))

    first = json.loads(forecast(counts, "--config", "noon.toml", "--json").stdout)["forecast"][0]
    assert (first["date"], first["pages"]) == (today.date().isoformat(), 50)


def test_a_state_folder_shows_who_came_and_what_it_costs(tmp_path, forecast):
    Crawled(tmp_path / "state").count(hourly(range(5), outcome="miss", origin_time=0.5))

    shown = forecast("--state", "state").stdout
    assert "Googlebot" in shown and "12.0 s" in shown and "may be out of date" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "holds no crawler counts"),
        (["absent.log"], "absent.log"),
        (["one.csv"], "Too few days"),
        (["many.csv", "one.csv"], "by itself"),
        (["many.csv", "--state", "."], "one or the other"),
        (["many.csv", "--plot", "absent/out.svg"], "cannot write the plot"),
        (["many.csv", "--plot", "many.csv"], "ends in .svg"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, forecast, arguments, cause):
    write_counts(tmp_path / "one.csv", [5])
    write_counts(tmp_path / "many.csv", COLLEGE)

    done = forecast(*arguments, "--json")
    assert done.returncode == 1 and done.stdout == ""
    assert cause in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
