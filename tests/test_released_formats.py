"""What release 0.1.0 wrote and read opens whole. Its formats are spelt out here, so never update them."""

import json
import sqlite3
import struct
import tomllib
from contextlib import closing

import numpy as np
import pytest
from pydantic import SecretStr

from forecache.config.load import load_settings
from forecache.config.settings import Settings
from forecache.config.state import StateFolder
from forecache.model.crawlers.standing import stored_verdicts
from forecache.model.crawlers.tables import reading
from forecache.model.history.intake import import_logs
from forecache.model.trained import Model
from forecache.model.training import retrain
from support.crawling import GOOGLEBOT, Crawled, crawl
from support.proxy import until
from support.traffic import FIREFOX, START, write

LINE = (
    '{} - - [14/Nov/2023:22:{} +0000] "GET {} HTTP/1.1" 200 512 "-" "{}"'
    " host=example.org scheme=https cache=miss reason=- origin=0.250 type=text/html purpose=-\n"
)
PAGES = ["/", "/a"]
# Three people open both pages, and then a crawler calls.
LOG = "".join(
    LINE.format(f"10.0.0.{view // 2}", time, PAGES[view % 2], FIREFOX)
    for view, time in enumerate(["13:20", "13:40", "14:00", "14:20", "14:40", "15:00"])
) + LINE.format("203.0.113.1", "16:40", "/", GOOGLEBOT)

# The release's hashes of that log's people, pages and lines, under the secret below.
VISITORS = [0xF9B721777A31EAC4, 0x1C240B3F01271CC7, 0xF6B2D631EFA44A09]
PAGE_PRINTS = [0xBF3828289C471D90, 0xAC7A9193037C4A10]
LINE_PRINTS = [
    0x274E5C78FBC37409,
    0x435B61AC4821DD9D,
    0x4D039049BD10796B,
    0x626EBE9A85748D86,
    0x90BE2248CAEA1718,
    0xBA18052263E9E66A,
    0xE4AEF4B51268A449,
]

HISTORY = """
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE positions (file TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE lines (first REAL, last REAL, count INTEGER, identities BLOB);
CREATE INDEX lines_by_time ON lines (last, first);
CREATE TABLE requests (last REAL, count INTEGER, bytes INTEGER, names TEXT, opened BLOB, conduct BLOB);
CREATE TABLE crawler_format (version INTEGER PRIMARY KEY);
CREATE TABLE crawler_hours (start INTEGER, kind TEXT, pages INTEGER, requests INTEGER, timed INTEGER,
    origin_seconds REAL, PRIMARY KEY (start, kind)) WITHOUT ROWID;
CREATE TABLE crawler_days (day TEXT, name TEXT, kind TEXT, standing TEXT, pages INTEGER, requests INTEGER,
    timed INTEGER, origin_seconds REAL, bytes INTEGER, proxied INTEGER, hits INTEGER, robots_reads INTEGER,
    judged INTEGER, disallowed INTEGER, PRIMARY KEY (day, name, kind, standing)) WITHOUT ROWID;
CREATE TABLE crawler_logged (start INTEGER PRIMARY KEY);
CREATE TABLE crawler_uptime (first REAL PRIMARY KEY, last REAL, counted REAL);
CREATE TABLE crawler_addresses (address TEXT PRIMARY KEY, operator TEXT, checked REAL);
CREATE TABLE crawler_robots (host TEXT PRIMARY KEY, text TEXT, earlier TEXT, since REAL, seen REAL);
INSERT INTO facts VALUES ('secret', X'4EFEF7187547FEF8E546CDB8585621CB');
INSERT INTO positions VALUES ('access-20231114-221320.log', 1632);
INSERT INTO crawler_format VALUES (1);
INSERT INTO crawler_hours VALUES (1699999200, 'search', 1, 1, 1, 0.25);
INSERT INTO crawler_days VALUES
    ('2023-11-14', 'Googlebot', 'search', 'unverified', 1, 1, 1, 0.25, 512, 1, 0, 0, 0, 0);
INSERT INTO crawler_logged VALUES (1699999200);
INSERT INTO crawler_uptime VALUES (1699920000, 1700006400, 1700006400);
INSERT INTO crawler_addresses VALUES ('192.0.2.99', 'google', 1700000000);
INSERT INTO crawler_robots VALUES
    ('example.org', 'User-agent: *\nDisallow: /post', 'User-agent: *\nDisallow: /post', 1.7e9, 1.7e9);
"""
LINKS = """
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE links (host TEXT, page TEXT, saved REAL, bytes INTEGER, targets TEXT, UNIQUE (host, page));
CREATE INDEX links_by_age ON links (saved, bytes);
INSERT INTO links VALUES ('example.org', '/', 1700000000, 3, '/a');
"""
ABOUT = {
    "format": 1,
    "trained_at": 1700000300.0,
    "page_views": 6,
    "sessions": 3,
    "sites": {"example.org": [6, 3, 6, 1700000100.0]},
}
MIXTURE = [1, *[0.7] * 4, 0.2, 0.1, 0.1, 0.2, *[0.1] * 4, 0.2, 0.05, 0.3, 0.05, *[0.1] * 4]
MODEL = {
    "about": np.frombuffer(json.dumps(ABOUT).encode(), np.uint8),
    "0.pages": np.frombuffer(b"/a\n/\n", np.uint8),
    "0.facts.people": np.int32([3, 3]),
    "0.facts.last_access": np.float64([1700000100, 1700000080]),
    "0.facts.rate": np.float64([0.031, 0.03]),
    "0.facts.linked": np.array([True, False]),
    "0.facts.paths": np.int32([[3, 1, 0, -1]]),
    "0.evidence.starts": np.int32([0, 0, 1, 1, 2, *[3] * 8, 4, 5, 5, 6, 6, 7, 9, 10, 10, 12, 12]),
    "0.evidence.pages": np.int32([0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 1]),
    "0.evidence.shares": np.float32([0.6, 0.72, 0.6, 0.5, 0.67, 1, 0.6, 0.39, 0.39, 0.5, 0.66, 0.34]),
    "0.evidence.folder_keys": np.int64([0]),
    "0.evidence.pair_keys": np.int64([1]),
    "0.evidence.triple_keys": np.int64([]),
    "0.evidence.pair_leaving": np.float32([0.73, 0]),
    "0.evidence.folder": np.int32([0, 0, -1]),
    "0.evidence.traits": np.float32(
        [
            [4.32, 3.86, -0.22, -0.47, 0, 0.51, 0],
            [2.85, 3.83, -1.61, -0.47, 1.39, -1.47, -0.69],
            [1.75, 1.56, -0.69, 0, 0, -0.51, 0],
        ]
    ).T.copy(),
    "0.weights.choice": np.float64([*np.log(MIXTURE), 1, *[0] * 33]),
    "0.weights.leaving": np.float64([0, 1, 0.5, 0, 0, 0, 0, 0]),
    "0.weights.elsewhere": np.float64([-1.5, 0, 0, 0, 0, 0, -0.2, 0.5]),
    "0.sample.steps": np.int32([[1, 1, -1], [0, 0, -1]] * 3),
    "0.sample.links": np.int32([[1, 0]]),
}
# Every setting of the release, none at its default.
SETTINGS = """
origin = "http://127.0.0.1:8001"
listen = "[::]:80"
state = "FOLDER/state"
trusted_proxies = ["10.0.0.0/8"]
admin = { listen = "127.0.0.1:9091", token = "a long random string" }
prefetch = { enabled = false, budget = 0.5, concurrency = 3 }
hints = { enabled = true }
training = { first_after = 30, interval = 600 }
log = { keep_days = 7, max_file = "64MiB" }
fleet = { url = "redis://127.0.0.1:6379", name = "shop", workers = 2, timeout = 1.5, max_size = "32MiB" }

[tls]
listen = "0.0.0.0:443"
certificate = "FOLDER/fullchain.pem"
key = "FOLDER/privkey.pem"
origin_ca = "FOLDER/origin-ca.pem"

[cache]
enabled = false
page_ttl = 300
max_size = "128MiB"
max_object = "4MiB"
stale_cover = 60
compress = false
separate_phones = true
analytics_cookies = ["cookie_consent*"]
identity_headers = ["X-Member-*"]
purge_from = ["127.0.0.1/32"]
rules = [
    { path = "/account/", host = "example.org", bypass = true },
    { path = "/*.pdf$", ttl = 60, warm = false },
]

[crawlers]
time_zone = "Europe/Paris"
verify = false
ranges = { Googlebot = "FOLDER/googlebot.json" }
budgets = { ai = 60, seo = 10 }

[limits]
head_size = "1MiB"
connections = 1000
head_timeout = 11
idle_timeout = 12
stall_timeout = 13
origin_connections = 14
origin_queue = 15
connect_timeout = 16
origin_timeout = 17
stop_timeout = 18
"""


@pytest.fixture
def state(tmp_path):
    state = StateFolder(tmp_path / "state")
    (state.path / "logs").mkdir(parents=True)
    write(state.path / "logs/access-20231114-221320.log", LOG)
    np.savez(state.path / "model.npz", **MODEL)
    with closing(sqlite3.connect(state.path / "links.db")) as db:
        db.executescript(LINKS)
    views = b"".join(
        struct.pack(
            "<dQiiQQQfB", START + 20 * n, VISITORS[n // 2], 0, n % 2, PAGE_PRINTS[n % 2], 0, 0, 0.25, 1
        )
        for n in range(6)
    )
    names, lines = json.dumps([["example.org"], PAGES]), struct.pack("<7Q", *LINE_PRINTS)
    with closing(sqlite3.connect(state.path / "history.db")) as db, db:
        db.executescript(HISTORY)
        db.execute("INSERT INTO requests VALUES (1700000200, 6, 348, ?, ?, X'')", (names, views))
        db.execute("INSERT INTO lines VALUES (1700000000, 1700000200, 7, ?)", (lines,))
    return state


def test_the_server_predicts_with_the_model_before_any_training(state, tmp_path, start):
    proxy = start(folder=tmp_path, training={"first_after": 3600})
    stats = until(lambda: (stats := proxy.stats())["model"]["loaded"] and stats)

    assert (stats["model"]["trained_at"], stats["model"]["fault"]) == (ABOUT["trained_at"], None)
    assert stats["crawlers"]["recent"]["standings"]["unverified"] == 1
    assert Model.load(state.model).site("example.org").predict(["/"])[0].page == "/a"


def test_training_goes_on_from_the_history_and_links(state):
    write(state.logs / "access-20231114-221320.log", LOG + LINE.format("10.0.0.2", "17:00", "/b", FIREFOX))

    report = retrain(state, Settings())
    site = Model.load(state.model).site("example.org")

    assert (report.new_lines, report.page_views, report.sessions) == (1, 7, 3)
    assert (site.people("/a"), site.is_linked("/a")) == (3, True)


def test_lines_that_the_release_counted_are_not_counted_again(state, tmp_path):
    assert import_logs(state, Settings(), [write(tmp_path / "copy.log", LOG)]) == 0


def test_crawlers_counts_uptime_verdicts_and_robots_txt_go_on(state):
    site = Crawled(state.path)
    site.count([crawl(START + 300, host="example.org")])

    googlebot = site.crawlers()["Googlebot", "unverified"]
    assert (googlebot["pages"], googlebot["bytes"], googlebot["disallowed"]) == (2, 1512, 1)
    assert site.observed(START + 86400) == {"11-14": 2}
    with reading(state) as db:
        assert stored_verdicts(db)["192.0.2.99"].operator == "google"


def holds(loaded, written):
    if isinstance(written, dict):
        return all(holds(dict(loaded)[name], value) for name, value in written.items())
    if isinstance(written, list):
        return all(holds(*pair) for pair in zip(loaded, written, strict=True))
    if isinstance(loaded, SecretStr):
        return loaded.get_secret_value() == written
    if str(written).endswith("MiB"):
        return loaded == int(written.removesuffix("MiB")) << 20
    return written in (loaded, str(loaded))


def test_every_setting_keeps_its_name_and_value(tmp_path):
    text = SETTINGS.replace("FOLDER", str(tmp_path))
    loaded = load_settings(write(tmp_path / "forecache.toml", text), {})

    for name, written in tomllib.loads(text).items():
        assert holds(getattr(loaded, name), written), name
