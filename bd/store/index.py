"""The SQLite file that answers every read. It is disposable: the branch can always rebuild it."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

# The name changes with the schema, so two versions of bd can share a repository.
FILE_NAME = "index-1.sqlite"
# The status, in the index alone, of an issue whose file cannot be read. It blocks its dependents.
UNREADABLE = "(unreadable)"
# The entry of `meta` that stands in for a config that cannot be read.
LAST_CONFIG = "last_config"
# The entry that is set while most files do not know which commit last changed them.
UNATTRIBUTED = "unattributed"

_SCHEMA = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE files (
    path TEXT NOT NULL UNIQUE, kind TEXT, key TEXT, blob TEXT, changed_in TEXT,
    conflicted INT, problem TEXT, body TEXT
);
CREATE INDEX files_by_key ON files (kind, key);
CREATE INDEX files_in_trouble ON files (path) WHERE problem IS NOT NULL;
CREATE INDEX files_in_conflict ON files (path) WHERE conflicted;
CREATE TABLE issues (
    key TEXT PRIMARY KEY, id TEXT, tail TEXT, title TEXT, status TEXT, priority INT, type TEXT,
    assignee TEXT, created INT, updated INT, closed INT, deferred_until INT, estimate INT,
    live INT, workable INT, awaiting_approval INT, claim TEXT, takeover_at INT, lease_end INT,
    blocked INT DEFAULT 0, hidden_until INT DEFAULT 0, score INT DEFAULT 0,
    effective_priority INT, in_cycle INT DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX issues_by_tail ON issues (tail);
CREATE INDEX issues_by_status ON issues (status);
CREATE INDEX issues_live ON issues (status, blocked, workable, type, hidden_until, live) WHERE live;
CREATE INDEX issues_ready ON issues (effective_priority, score DESC, created, key)
    WHERE live AND NOT blocked AND workable;
CREATE INDEX issues_listed ON issues (priority, created DESC, key) WHERE live;
CREATE INDEX issues_claimed ON issues (claim) WHERE claim IS NOT NULL;
CREATE INDEX issues_in_cycle ON issues (key) WHERE in_cycle;
CREATE TABLE labels (key TEXT, label TEXT, PRIMARY KEY (key, label)) WITHOUT ROWID;
CREATE INDEX labels_by_name ON labels (label);
CREATE TABLE edges (
    source TEXT, target TEXT, kind TEXT, any_child INT, PRIMARY KEY (source, target, kind)
) WITHOUT ROWID;
CREATE INDEX edges_by_target ON edges (target, kind);
CREATE TABLE texts (number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, body TEXT);
CREATE TABLE checkout (
    path TEXT PRIMARY KEY, stamp INT DEFAULT 0, watched INT DEFAULT 1, due INT DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX checkout_watched ON checkout (path, stamp, watched) WHERE watched;
CREATE INDEX checkout_due ON checkout (path) WHERE due;
"""

_SIGNS_OF_DAMAGE = (
    *("no index", "no such table", "no such column", "malformed", "not a database"),
    *("unsupported file format", "vtable constructor", "Could not decode", "codec can't decode"),
)

Parameters = Sequence[object] | dict[str, object]


class Index:
    def __init__(self, connection: sqlite3.Connection, path: str | None) -> None:
        self._connection = connection
        self._path = path
        self._inode = _inode(path)

    @classmethod
    def open(cls, path: str) -> Index:
        """Open an existing index. Raises sqlite3.DatabaseError if there is none, or a bad one."""
        if not os.path.exists(path):
            raise sqlite3.DatabaseError("no index")
        return cls(_connect(path), path)

    @classmethod
    def create(cls, path: str) -> Index:
        """Replace whatever is at `path` with an empty index. The caller holds the lock."""
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.unlink(path + suffix)
        connection = _connect(path)
        connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA} COMMIT;")
        return cls(connection, path)

    @classmethod
    def in_memory(cls, seed: str) -> Index:
        """An index for a read-only repository, begun from the one on disk if that is usable."""
        from pathlib import Path

        connection = _connect(":memory:")
        try:
            stored = sqlite3.connect(f"{Path(seed).as_uri()}?immutable=1", uri=True)
            try:
                stored.execute("SELECT * FROM meta")
                stored.backup(connection)
            finally:
                stored.close()
        except sqlite3.DatabaseError:
            connection = _connect(":memory:")
            connection.executescript(_SCHEMA)
        return cls(connection, None)

    @property
    def is_replaced(self) -> bool:
        """Whether someone has deleted or rebuilt the file since it was opened."""
        return _inode(self._path) != self._inode

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in self._connection.execute(sql, parameters)]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, parameters: Parameters = ()) -> None:
        self._connection.execute(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        self._connection.executemany(sql, rows)

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", (name,))

    def set_meta(self, name: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """One consistent snapshot; with `write`, changes that are all made or none."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self._connection.commit()
        finally:
            self._connection.rollback()


def is_damage(fault: Exception) -> bool:
    """Whether a rebuild would cure this, as opposed to a full disk or a fault in bd."""
    return any(symptom in str(fault) for symptom in _SIGNS_OF_DAMAGE)


def _connect(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        # In WAL mode this can lose the last changes to a power cut, but never half of one.
        connection.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _inode(path: str | None) -> int | None:
    with suppress(OSError):
        return os.stat(path).st_ino if path else None
    return None
