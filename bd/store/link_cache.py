"""Which code commits name which ids. A disposable SQLite file that follows the branches.

It holds every word that could be an id, so it never depends on what the ledger holds.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar

from bd.errors import StorageError
from bd.git.code_history import CodeHistory, without_fetching
from bd.git.process import Completed
from bd.model import commit_messages, times
from bd.model.issue import Issue
from bd.model.values import Record
from bd.store.index import is_damage
from bd.store.ledger import Ledger

T = TypeVar("T")

FILE_NAME = "links-1.sqlite"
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


def code_of(ledger: Ledger) -> CodeHistory:
    if not (ledger.repository.is_partial_clone and ledger.remote_name):
        return CodeHistory(ledger.repository, ledger.branch)
    if ledger.session.offline:
        return without_fetching(ledger.repository, ledger.branch)

    def run_fetching(arguments: Sequence[str], stdin: bytes | None) -> Completed:
        from bd.store.exchange import Exchange

        return Exchange(ledger).run_git(arguments, stdin)

    return CodeHistory(ledger.repository, ledger.branch, run_fetching=run_fetching)


def ledger_start(ledger: Ledger) -> int:
    """The second in which the ledger was begun. Commits before it owe it nothing."""
    cache = LinkCache(ledger)
    start: int | None = cache.recall("start")
    if start is None:
        roots = code_of(ledger).commits([ledger.index.meta("commit")], "--max-parents=0")
        start = min(root.seconds for root in roots)
        if not code_of(ledger).shallow_boundary():
            cache.remember("start", start)
    return start


class LinkCache:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._code = code_of(ledger)
        self._path = os.path.join(ledger.state_folder, FILE_NAME)

    def linked(self, issue_ids: Iterable[str]) -> dict[str, list[Record]]:
        """The commits that name each issue, newest first, by its id in lower case."""
        keys = json.dumps([issue_id.lower() for issue_id in issue_ids])
        mark, shallow = self._code.tips_mark(), self._code.shallow_boundary()

        def answer(database: sqlite3.Connection) -> list[Any]:
            if mark is None or _note(database, "mark") != [mark, shallow]:
                now = {"tips": sorted(self._code.tips()), "shallow": shallow}
                if mark is not None or _note(database, "scanned") != now:
                    database.execute("BEGIN IMMEDIATE")
                    self._catch_up(database, now)
                    # A branch that moved meanwhile may be back where it was by the next look.
                    is_steady = mark == self._code.tips_mark()
                    _set_note(database, "mark", [mark, shallow] if is_steady else None)
            return database.execute(_LINKED, (keys,)).fetchall()

        found: dict[str, list[Record]] = {}
        for key, sha, subject, author, seconds, kind in self._using(answer):
            found.setdefault(key, []).append(_shape(sha, subject, author, seconds, kind))
        return found

    def of_issue(self, issue: Issue) -> list[Record]:
        """The commits that name the issue, and those recorded on it that this repository has."""
        found = self.linked([issue["id"]]).get(issue["id"].lower(), [])
        named = {entry["commit"] for entry in found}
        others = [sha for sha in issue.get("commits", ()) if sha not in named]
        if others and (present := self._code.existing(others)):
            found += (
                _shape(commit.sha, commit.subject, commit.author, commit.seconds, "recorded")
                for commit in self._code.commits(present, "--no-walk")
                if commit.sha not in named
            )
        return sorted(found, key=lambda entry: times.to_instant(entry["at"]), reverse=True)

    def recall(self, name: str) -> Any:
        return self._using(lambda database: _note(database, name))

    def remember(self, name: str, value: object) -> None:
        """Keep a value that could be worked out again."""
        self._using(lambda database: _set_note(database, name, value))

    def _catch_up(self, database: sqlite3.Connection, now: Record) -> None:
        before = _note(database, "scanned")  # a sibling may have done some while this one waited
        old, new = set(before["tips"] if before else ()), set(now["tips"])
        gone = (
            self._unreachable(old, new) if before and before["shallow"] == now["shallow"] else None
        )
        if gone is None:
            old = set()
            database.execute("DELETE FROM commits")
            database.execute("DELETE FROM links")
        database.executemany("DELETE FROM commits WHERE sha = ?", ((sha,) for sha in gone or ()))
        revisions = [*(new - old), *(f"^{sha}" for sha in old)]
        for commit in reversed(self._code.commits(revisions) if new - old else []):
            kinds = commit_messages.kinds_by_key(commit.message)
            if kinds and not commit_messages.is_ledger_change(commit.message):
                number = database.execute(
                    "INSERT OR REPLACE INTO commits VALUES (NULL, ?, ?, ?, ?)",
                    (commit.sha, commit.subject, commit.author, min(commit.seconds, 1 << 40)),
                ).lastrowid
                rows = ((key, number, kind) for key, kind in kinds.items())
                database.executemany("INSERT INTO links VALUES (?, ?, ?)", rows)
        _set_note(database, "scanned", now)

    def _unreachable(self, old: set[str], new: set[str]) -> list[str] | None:
        """What amending, rebasing or deleting left behind. None if git has already pruned it."""
        try:
            return self._code.shas([*(old - new), *(f"^{sha}" for sha in new)]) if old - new else []
        except StorageError:
            return None

    def _using(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Work on the file; or, if it is busy, read-only or past mending, on a copy in memory."""
        for _ in range(2 if self._ledger.is_writable else 0):
            try:
                with closing(sqlite3.connect(self._path, timeout=_PATIENCE_SECONDS)) as database:
                    return _in_transaction(database, work)
            except (sqlite3.DatabaseError, ValueError) as fault:
                if not (isinstance(fault, ValueError) or is_damage(fault)):
                    break
                with suppress(OSError):
                    os.unlink(self._path)
        with suppress(sqlite3.DatabaseError, ValueError), closing(self._copy()) as database:
            return _in_transaction(database, work)
        with closing(sqlite3.connect(":memory:")) as database:
            return _in_transaction(database, work)

    def _copy(self) -> sqlite3.Connection:
        from pathlib import Path

        copy, address = sqlite3.connect(":memory:"), f"{Path(self._path).as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, timeout=0, uri=True)) as stored:
            # Holding a read lock first, because a backup waits for one without end.
            stored.execute("BEGIN")
            stored.execute("SELECT count(*) FROM notes").fetchall()
            stored.backup(copy)
        return copy


def _shape(sha: str, subject: str, author: str, seconds: int, link: str) -> Record:
    at = times.to_stamp(min(seconds * times.SECOND, times.LAST_INSTANT))
    return {"commit": sha, "subject": subject, "author": author, "at": at, "link": link}


def _in_transaction(database: sqlite3.Connection, work: Callable[[sqlite3.Connection], T]) -> T:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'links'").fetchall():
        database.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
    with database:
        return work(database)


def _note(database: sqlite3.Connection, name: str) -> Any:
    rows = database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchall()
    return json.loads(rows[0][0]) if rows else None


def _set_note(database: sqlite3.Connection, name: str, value: object) -> None:
    database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
