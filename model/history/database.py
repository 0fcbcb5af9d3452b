"""Opening the state folder's SQLite files."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ...config.errors import UserError

_PATIENCE = 60
# Damage that sqlite3 reports as an OperationalError, as it does a full disk.
_DAMAGE = ("no such ", "table ", "Could not decode", "unsupported file format")


class Damaged(UserError):
    """An SQLite file does not hold what forecache wrote to it."""


@contextmanager
def connected(path: Path, patience: float = _PATIENCE) -> Iterator[sqlite3.Connection]:
    """A connection to a private file, whose faults are UserErrors. It waits `patience` seconds for a lock.

    Outside `transaction`, each statement commits by itself."""
    # SQLite would make it readable by all. If this fails, the file is there or SQLite will say why not.
    with suppress(OSError):
        path.touch(0o600, exist_ok=False)
    try:
        with closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as db:
            _read_schema(db)
            yield db
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) and not str(error).startswith(_DAMAGE):
            raise UserError(f"{path}: {error}. Check the folder's free space and permissions.") from None
        raise Damaged(f"{path}: damaged ({error}). Move it away, and import your logs again.") from None


def _read_schema(db: sqlite3.Connection) -> None:
    try:
        db.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except UnicodeDecodeError:  # SQLite's message quotes the damaged bytes
        raise sqlite3.DatabaseError("malformed database schema") from None


@contextmanager
def opened(path: Path, version: int, schema: str) -> Iterator[sqlite3.Connection]:
    """`connected`, after running `schema` on a file that is new or of an earlier version."""
    with connected(path) as db:
        if not is_current(str(path), db.execute("PRAGMA user_version").fetchone()[0], version):
            use_write_ahead_log(db)
            db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT")
        db.execute("PRAGMA synchronous = NORMAL")
        yield db


def is_current(name: str, found: int, version: int) -> bool:
    """Whether the format found in a file is this version. A later one is refused."""
    if found > version:
        raise UserError(f"{name}: written by a later forecache (format {found}). Upgrade to read it.")
    return found == version


def use_write_ahead_log(db: sqlite3.Connection, patience: float = _PATIENCE) -> None:
    # SQLite does not wait for another connection that is making the same change.
    deadline = time.monotonic() + patience
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
