"""history.db: browsers' page requests, what shows that prefetched pages were opened, and a fingerprint of
each line so that none counts twice.

All are kept as arrays, a row for each part of a log, since a row for each line is far too slow."""

import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ...config.state import StateFolder
from ..arrays import Array, distinct, find
from ..visits.repeats import unseen
from ..visits.requests import CONDUCT, MENTION, OPENED, PREFETCHED, Gathering, Requests, joined
from .database import opened, transaction

FORMAT = 2  # 1 had no prefetches and no mentions
MOST_REQUESTS = 2_000_000
MOST_MENTIONS = 3_000_000
MOST_LINES = 20_000_000
MOST_PARTS = 50_000
MOST_REQUEST_BYTES = 200 << 20

# Small columns come before the arrays, so that reading them does not page through the arrays.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS positions (file TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS lines (first REAL, last REAL, count INTEGER, identities BLOB);
CREATE INDEX IF NOT EXISTS lines_by_time ON lines (last, first);
CREATE TABLE IF NOT EXISTS requests (
    last REAL, count INTEGER, bytes INTEGER, names TEXT, opened BLOB, conduct BLOB
);
CREATE TABLE IF NOT EXISTS mentions (last REAL, count INTEGER, mentions BLOB)
"""


class History:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        if self._fact("secret") is None:
            db.execute("INSERT OR IGNORE INTO facts VALUES ('secret', ?)", (secrets.token_bytes(16),))
        self.secret: bytes = self._fact("secret")

    def admit(self, identities: Array, times: Array) -> Array:
        """Which of these lines are new. Call it in the transaction that counts them."""
        return self.unseen(identities, times) & ~self._forgotten(times)

    def unseen(self, identities: Array, times: Array) -> Array:
        first, last = float(times.min()), float(times.max())
        rows = self.db.execute("SELECT identities FROM lines WHERE last >= ? AND first <= ?", (first, last))
        new, ordered = unseen(identities, (np.frombuffer(known, "<u8") for (known,) in rows))
        if len(ordered):
            row = (first, last, len(ordered), ordered.astype("<u8").tobytes())
            self.db.execute("INSERT INTO lines VALUES (?, ?, ?, ?)", row)
        return new

    def _forgotten(self, times: Array) -> Array:
        """Whether each time is in the stretch whose lines can no longer be told from new ones."""
        first, last = self._fact("forgotten_from"), self._fact("forgotten_until")
        return np.zeros(len(times), bool) if first is None else (times >= first) & (times <= last)

    def add(self, requests: Requests, last: float) -> None:
        if len(requests.opened) or len(requests.conduct):
            names = json.dumps([requests.hosts, requests.pages])
            arrays = requests.opened.tobytes(), requests.conduct.tobytes()
            row = (last, len(requests.opened), len(names) + sum(map(len, arrays)), names, *arrays)
            self.db.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)", row)
        # All are kept, since the prefetch that one confirms may be in a file that has yet to be read.
        if len(requests.mentions):
            row = (last, len(requests.mentions), requests.mentions.tobytes())
            self.db.execute("INSERT INTO mentions VALUES (?, ?, ?)", row)

    def requests(self) -> Requests:
        gathering = Gathering()
        for names, rows, conduct in self.db.execute(
            "SELECT names, opened, conduct FROM requests ORDER BY rowid"
        ):
            gathering.add(
                Requests(np.frombuffer(rows, OPENED), np.frombuffer(conduct, CONDUCT), *json.loads(names))
            )
        requests = gathering.whole()
        prefetched = requests.opened["certainty"] == PREFETCHED
        return replace(requests, mentions=self._mentions_by(distinct(requests.opened["visitor"][prefetched])))

    def requests_ever(self) -> int:
        """How many page requests it has held, trimmed ones included. It falls only if history is lost."""
        with transaction(self.db):
            return self._total("requests") + (self._fact("forgotten_requests") or 0)

    def _total(self, rows: str) -> int:
        return int(self.db.execute(f"SELECT total(count) FROM {rows}").fetchone()[0])

    def _mentions_by(self, visitors: Array) -> Array:
        parts = [np.empty(0, MENTION)]
        if len(visitors):
            for (rows,) in self.db.execute("SELECT mentions FROM mentions"):
                mentions = np.frombuffer(rows, MENTION)
                parts.append(mentions[find(visitors, mentions["visitor"]) >= 0])
        return joined(parts)

    def trim(self) -> None:
        """Forget the oldest of whatever is past its bound."""
        with transaction(self.db):
            past = _past_bounds(
                "requests",
                f"sum(count) OVER newer > {MOST_REQUESTS} OR sum(bytes) OVER newer > {MOST_REQUEST_BYTES}",
            )
            if dropped := self._total(f"requests WHERE {past}"):
                self.db.execute(f"DELETE FROM requests WHERE {past}")
                self._merge_fact("forgotten_requests", dropped, "value + ?2")
            past = _past_bounds("mentions", f"sum(count) OVER newer > {MOST_MENTIONS}")
            self.db.execute(f"DELETE FROM mentions WHERE {past}")
            past = _past_bounds("lines", f"sum(count) OVER newer > {MOST_LINES}")
            first, last = self.db.execute(f"SELECT min(first), max(last) FROM lines WHERE {past}").fetchone()
            if first is not None:
                self.db.execute(f"DELETE FROM lines WHERE {past}")
                self._merge_fact("forgotten_from", first, "min(value, ?2)")
                self._merge_fact("forgotten_until", last, "max(value, ?2)")

    def _merge_fact(self, name: str, value: float, merged: str) -> None:
        """Stores `value`, or the SQL expression `merged` if the fact has a value already."""
        upsert = f"INSERT INTO facts VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = {merged}"
        self.db.execute(upsert, (name, value))

    def _fact(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None


def _past_bounds(table: str, too_much: str) -> str:
    return f"""rowid IN (SELECT id FROM (
        SELECT rowid AS id, {too_much} OR count(*) OVER newer > {MOST_PARTS} AS past FROM {table}
        WINDOW newer AS (ORDER BY last DESC, rowid DESC)
    ) WHERE past)"""


@contextmanager
def open_history(state: StateFolder) -> Iterator[History]:
    state.create()
    with opened(state.history, FORMAT, _SCHEMA) as db:
        yield History(db)
