import json
import sqlite3
import struct
from contextlib import closing

import pytest

from forecache.config.settings import Settings
from forecache.model.history import store
from forecache.model.history.intake import digest
from forecache.model.trained import Model
from forecache.model.training import retrain
from forecache.model.visits.requests import fingerprint
from support.traffic import START, asset, click, prefetch, write

SETTINGS = Settings()
FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE positions (file TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE lines (first REAL, last REAL, count INTEGER, identities BLOB);
CREATE INDEX lines_by_time ON lines (last, first);
CREATE TABLE requests (last REAL, count INTEGER, bytes INTEGER, names TEXT, opened BLOB, conduct BLOB);
PRAGMA user_version = 1
"""


def learned(state):
    return sorted(Model.load(state.model).sites["example.org"].pages)


@pytest.mark.parametrize("step", [1, -1])
def test_a_prefetch_and_its_asset_may_be_read_in_different_runs(state, step):
    first, second = [prefetch("/a", 5, "/") + prefetch("/hovered", 5, "/"), asset(6, "/a")][::step]
    log = write(state.logs / "access-1.log", click("/", 0, "-") + first)
    assert retrain(state, SETTINGS).page_views == 1

    log.unlink()
    write(state.logs / "access-2.log", second)

    assert [retrain(state, SETTINGS).page_views for _ in range(2)] == [2, 2]
    assert learned(state) == ["/", "/a"]


def test_a_new_tracking_parameter_keeps_a_prefetch_confirmed(state):
    write(state.logs / "access-1.log", prefetch("/a?from=x", 5, "/") + asset(6, "/a?from=x"))
    digest(state, SETTINGS)
    retrain(state, Settings.model_validate({"cache": {"tracking_parameters": ["from"]}}))

    assert learned(state) == ["/a"]


def test_mentions_are_thinned_and_the_oldest_go_past_the_bound(state, monkeypatch):
    monkeypatch.setattr(store, "MOST_MENTIONS", 4)
    for day in range(3):
        at = day * 86400
        assets = "".join(asset(at + second, "/a") for second in range(20))
        write(state.logs / f"access-{day}.log", prefetch("/a", at, "/") + assets)
    digest(state, SETTINGS)

    with store.open_history(state) as history:
        assert list(history.requests().mentions["time"] - START) == [86400, 86419, 172800, 172819]


def test_a_history_of_format_1_opens_whole_and_is_folded(state):
    pages = ["/?mtm_campaign=spring", "/old", "/"]
    rows = b"".join(
        struct.pack("<dQiiQQQfB", START - 9000 + number, 7, 0, number, fingerprint(page), 0, 0, 0.25, 2)
        for number, page in enumerate(pages)
    )
    with closing(sqlite3.connect(state.history)) as db, db:
        db.executescript(FORMAT_1)
        row = (START, len(pages), len(rows), json.dumps([["example.org"], pages]), rows, b"")
        db.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)", row)
    write(state.logs / "access-1.log", prefetch("/new", 5, "/") + asset(6, "/new"))

    assert retrain(state, SETTINGS).page_views == 4
    assert learned(state) == ["/", "/new", "/old"]
