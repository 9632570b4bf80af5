"""The SQLite file of the link cache: code commits, the ids that they name, and kept values."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar

from bd.git.files import share
from bd.model.commit_messages import Commit
from bd.store.branch import Branch
from bd.store.index.database import is_damage

T = TypeVar("T")

_FILE_NAME = "links-2.sqlite"
_PATIENCE_SECONDS = 2
_SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS commits (
    number INTEGER PRIMARY KEY AUTOINCREMENT, sha TEXT UNIQUE, subject TEXT, author TEXT, seconds
);
CREATE TABLE IF NOT EXISTS links (
    key TEXT, number INT, kind TEXT, PRIMARY KEY (key, number)
) WITHOUT ROWID;
"""
_LINKED = """
SELECT key, sha, subject, author, seconds, kind FROM links CROSS JOIN commits USING (number)
WHERE key IN (SELECT value FROM json_each(?)) ORDER BY seconds DESC, number DESC
"""


class LinkTables:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def recall(self, name: str) -> Any:
        rows = self._database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchall()
        return json.loads(rows[0][0]) if rows else None

    def remember(self, name: str, value: object) -> None:
        sql = "INSERT OR REPLACE INTO notes VALUES (?, ?)"
        self._database.execute(sql, (name, json.dumps(value)))

    def linked(self, keys: list[str]) -> list[tuple[str, str, str, str, int, str]]:
        """(key, sha, subject, author, seconds, kind of link), the newest commit first."""
        return self._database.execute(_LINKED, (json.dumps(keys),)).fetchall()

    def begin_writing(self) -> None:
        self._database.execute("BEGIN IMMEDIATE")

    def add(self, commit: Commit, kinds: Mapping[str, str]) -> None:
        number = self._database.execute(
            "INSERT OR REPLACE INTO commits VALUES (NULL, ?, ?, ?, ?)",
            (commit.sha, commit.subject, commit.author, min(commit.seconds, 1 << 40)),
        ).lastrowid
        rows = ((key, number, kind) for key, kind in kinds.items())
        self._database.executemany("INSERT INTO links VALUES (?, ?, ?)", rows)

    def remove(self, shas: Iterable[str]) -> None:
        self._database.executemany("DELETE FROM commits WHERE sha = ?", ((sha,) for sha in shas))

    def clear(self) -> None:
        self._database.execute("DELETE FROM commits")
        self._database.execute("DELETE FROM links")


def with_tables(branch: Branch, work: Callable[[LinkTables], T]) -> T:
    """Work on the file; or, if it is busy, read-only or past mending, on a copy in memory."""
    path = os.path.join(branch.state.root, _FILE_NAME)
    for _ in range(2 if branch.is_writable else 0):
        try:
            database = sqlite3.connect(path, timeout=_PATIENCE_SECONDS)
            share(path, branch.state.mode)
            return _in_transaction(database, work)
        except (sqlite3.DatabaseError, ValueError) as error:
            if not (isinstance(error, ValueError) or is_damage(error)):
                break
            with suppress(OSError):
                os.unlink(path)
    with suppress(sqlite3.DatabaseError, ValueError):
        return _in_transaction(_copy_of(path), work)
    return _in_transaction(sqlite3.connect(":memory:"), work)


def _copy_of(path: str) -> sqlite3.Connection:
    from pathlib import Path

    address = f"{Path(path).as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, timeout=0, uri=True)) as stored:
        # Holding a read lock first, because a backup waits for one without end.
        stored.execute("BEGIN")
        stored.execute("SELECT count(*) FROM notes").fetchall()
        copy = sqlite3.connect(":memory:")
        stored.backup(copy)
    return copy


def _in_transaction(database: sqlite3.Connection, work: Callable[[LinkTables], T]) -> T:
    with closing(database):
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'links'").fetchall():
            database.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
        with database:
            return work(LinkTables(database))
