"""The SQLite file that answers every read. It is disposable: the branch can always rebuild it."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from bd.errors import StorageError
from bd.git.files import share
from bd.model.config import FORMAT
from bd.model.values import Record
from bd.store.index.schema import LAST_CONFIG, SCHEMA, VERSION

_SIGNS_OF_DAMAGE = (
    *("no index", "no such table", "no such column", "malformed", "not a database"),
    *("unsupported file format", "vtable constructor", "Could not decode", "codec can't decode"),
    "no such index",
)

_SIGNS_OF_THE_DISK = ("disk I/O error", "disk is full", "unable to open database")
_OLDEST_SQLITE = (3, 34)  # the first with several recursive terms in one query
_SET_UP = f"{SCHEMA} PRAGMA user_version = {VERSION};"

Parameters = Sequence[object] | dict[str, object]

IndexFailure = sqlite3.Error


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
    def create(cls, path: str, mode: int | None, *, with_wal: bool) -> Index:
        """Replace whatever is at `path` with an empty index. The caller holds the lock."""
        try:
            for suffix in ("", "-wal", "-shm", "-journal"):
                with suppress(FileNotFoundError):
                    os.unlink(path + suffix)
        except PermissionError:  # Windows cannot remove a file that another process has open
            with closing(_connect(":memory:")) as empty, closing(_connect(path)) as stored:
                empty.backup(stored)
        connection = _connect(path)
        share(path, mode)  # SQLite gives its other files the same mode
        try:
            journal = "WAL" if with_wal else "DELETE"
            connection.executescript(f"PRAGMA journal_mode = {journal}; BEGIN; {_SET_UP} COMMIT;")
        except sqlite3.Error:
            connection.close()
            raise
        return cls(connection, path)

    @classmethod
    def in_memory(cls, seed: str) -> Index:
        """An index for a read-only repository, begun from the one on disk if that is usable."""
        from pathlib import Path

        connection = _connect(":memory:")
        try:
            with closing(sqlite3.connect(f"{Path(seed).as_uri()}?immutable=1", uri=True)) as stored:
                stored.execute("SELECT * FROM facts")
                stored.backup(connection)
        except sqlite3.DatabaseError:
            connection = _connect(":memory:")
            connection.executescript(_SET_UP)
        return cls(connection, None)

    @property
    def is_on_disk(self) -> bool:
        return self._path is not None

    @property
    def is_replaced(self) -> bool:
        """Whether someone has deleted or rebuilt the file since it was opened."""
        return _inode(self._path) != self._inode

    def check_version(self) -> None:
        if self.value("PRAGMA user_version") != VERSION:
            raise sqlite3.DatabaseError("no index of this version")

    def is_intact(self) -> bool:
        self.check_version()
        self.meta("commit")  # raises if the tables are missing
        wanted = {statement.strip() for statement in SCHEMA.split(";")} - {""}
        has_schema = wanted <= set(self.column("SELECT sql FROM sqlite_master"))
        return has_schema and bool(self.value("PRAGMA quick_check(1)") == "ok")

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
        return self.value("SELECT value FROM facts WHERE name = ?", (name,))

    def set_meta(self, name: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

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

    @contextmanager
    def loading(self) -> Iterator[None]:
        """For filling the tables, inside a transaction. Sorting once is quicker than row by row."""
        self.run("PRAGMA cache_size = -65536")  # KiB
        sorted_by = self.rows(
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql > ''"
        )
        for name, _ in sorted_by:
            self.run(f"DROP INDEX {name}")
        try:
            yield
        finally:
            for _, sql in sorted_by if self._connection.in_transaction else ():
                self.run(sql)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Changes that only this connection sees, and that are dropped at the end."""
        self.run("BEGIN IMMEDIATE")
        try:
            yield
        finally:
            self._connection.rollback()


def is_damage(error: Exception) -> bool:
    """Whether a rebuild would cure this, as opposed to a full disk or a fault in bd."""
    return any(symptom in str(error) for symptom in _SIGNS_OF_DAMAGE)


def is_disk_failure(error: Exception) -> bool:
    """Whether the disk is full, or cannot share memory between processes as WAL needs."""
    return any(symptom in str(error) for symptom in _SIGNS_OF_THE_DISK)


def _connect(path: str) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StorageError(
            f"bd needs SQLite 3.34 or later, and this Python has {sqlite3.sqlite_version}",
            "Use a newer Python, as with `uv tool install --python 3.12`.",
            code="sqlite_too_old",
        )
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


def config_in(index: Index) -> Record:
    """The config in force: the last that could be read."""
    body = index.value("SELECT body FROM files WHERE kind = 'config'")
    found = json.loads(body or index.meta(LAST_CONFIG) or "null")
    return found or {"format": FORMAT, "prefix": "bd"}
