"""Bringing the index from the commit it reflects to another, by the difference of their trees."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import islice
from typing import TYPE_CHECKING

from bd.formats import layout
from bd.git.database import Database
from bd.git.objects import MissingObject
from bd.git.trees import FileChange
from bd.model.values import Document
from bd.store import cores
from bd.store.branch import Branch
from bd.store.history.past import check_is_ledger, last_readable
from bd.store.index import stand_ins, stranding, successors, upkeep
from bd.store.index.database import Index
from bd.store.index.entries import Entries, entries_of, stray_name
from bd.store.index.schema import (
    IN_PEER,
    LAST_CONFIG,
    UNATTRIBUTED,
)

if TYPE_CHECKING:
    from bd.store.index.peers import Peers


_RECHECK = "ON CONFLICT (path) DO UPDATE SET watched = excluded.watched, due = 1"
_KEYED_TABLES = (
    "issues",
    "labels",
    "metadata",
    "commits",
    "runs",
    "texts",
    "notices",
    "happenings",
)
# Past this many commits, which commit changed each issue is left to be found when it is asked.
_MOST_COMMITS_ATTRIBUTED = 200


def catch_up(
    index: Index,
    branch: Branch,
    tip: str,
    parsed: Mapping[str, Document],
    peers: Callable[[], Peers],
) -> None:
    """`parsed` holds, by blob, documents that the caller has just written."""
    with index.transaction(write=True):
        try:
            _move(index, branch, index.meta("commit"), tip, parsed)
        except MissingObject:
            # Git may have collected the index's commit. A rebuild needs only the tip.
            _move(index, branch, None, tip, parsed)
        successors.level(index)
        stranding.level(index)
        stand_ins.level(index, peers)


def agrees(index: Index, git: Database) -> bool:
    """Whether the index has the files of its commit, and the standings that follow from them."""
    committed = {
        change.path: change.new.sha
        for change in git.changes(None, index.meta("commit"))
        if change.new and change.new.is_file and layout.kind_of(change.path)
    }
    indexed = dict(index.rows("SELECT path, blob FROM files WHERE blob IS NOT NULL"))
    keys = set(index.column("SELECT key FROM files WHERE kind = 'issue'"))
    return (
        committed == indexed
        and keys == set(index.column("SELECT key FROM issues WHERE status != ?", (IN_PEER,)))
        and upkeep.are_current(index)
    )


def _move(
    index: Index, branch: Branch, old: str | None, tip: str, parsed: Mapping[str, Document]
) -> None:
    git, observer = branch.git, branch.session.observer
    check_is_ledger(git, tip, f"The branch {branch.name}", old)
    if old is None:
        index.run("UPDATE checkout SET due = 1 WHERE path IN (SELECT path FROM files)")
        for table in ("files", "edges", *_KEYED_TABLES):
            index.run(f"DELETE FROM {table}")
    changes = list(git.changes(old, tip))
    before = upkeep.remember(index, [layout.stem(it.path) for it in changes]) if old else None
    for change in changes if old else ():
        _forget(index, change.path)
    batches = cores.in_batches(lambda batch: entries_of(git, batch, parsed), changes)
    with index.loading() if old is None else nullcontext():
        for number, entries in enumerate(batches):
            observer.progress("Indexing", number * cores.BATCH, len(changes))
            _store(index, entries)
    upkeep.update(index, before)
    _keep_config_in_force(index, git, tip)
    if old is None and len(changes) > cores.BATCH:
        index.set_meta(UNATTRIBUTED, True)
    else:
        _attribute(index, git, old, tip, changes)
    index.set_meta("commit", tip)
    observer.progress("Indexing", len(changes), len(changes))


def _keep_config_in_force(index: Index, git: Database, tip: str) -> None:
    """A typo in the config must not switch off its rules, or change the prefix."""
    if not index.value("SELECT 1 FROM files WHERE kind = 'config' AND body IS NOT NULL"):
        index.set_meta(LAST_CONFIG, json.dumps(last_readable(git, tip, layout.CONFIG)))
        index.run(
            "INSERT OR IGNORE INTO files (path, kind, problem) VALUES (?, 'config', ?)",
            (layout.CONFIG, f"{layout.CONFIG}: it is missing"),
        )


def _store(index: Index, entries: Entries) -> None:
    for (table, *columns), rows in entries.items():
        marks = ", ".join("?" * len(columns))
        clash = _RECHECK if table == "checkout" else "ON CONFLICT DO NOTHING"
        index.run_many(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) {clash}", rows)


def _forget(index: Index, path: str) -> None:
    kind, key = layout.kind_of(path), layout.stem(path)
    if kind is None:
        index.run("DELETE FROM files WHERE path = ? AND kind IS NULL", (stray_name(path),))
        return
    index.run("DELETE FROM files WHERE path = ?", (path,))
    if kind == "issue":
        for table in _KEYED_TABLES:
            index.run(f"DELETE FROM {table} WHERE key = ?", (key,))
        index.run("DELETE FROM edges WHERE source = ?", (key,))


def _attribute(
    index: Index, git: Database, old: str | None, tip: str, net: list[FileChange]
) -> None:
    """Keep `changed_in` true: set it where a plain commit made the change, else clear it.

    A file that neither first-parent line touched since the two met has the same answer at both
    tips. Comparing only the tips would miss a change that was made and then reverted.
    """
    new_line, old_line, have_met = _first_parent_lines(git, tip, old)
    if not have_met:
        index.run("UPDATE files SET changed_in = NULL WHERE changed_in IS NOT NULL")
        index.set_meta(UNATTRIBUTED, len(new_line) == _MOST_COMMITS_ATTRIBUTED)
        old_line = []
    for line, is_new in ((old_line, False), (new_line, True)):
        for sha in reversed(line):
            parents = git.commits.read(sha).parents
            parent = parents[0] if parents else None
            changes: Iterable[FileChange] = net
            if (parent, sha) != (old, tip):
                changes = git.changes(parent, sha)
            answer = sha if is_new and len(parents) < 2 else None
            index.run_many(
                "UPDATE files SET changed_in = ? WHERE path = ?",
                ((answer, change.path) for change in changes if change.path.isascii()),
            )


def _first_parent_lines(
    git: Database, tip: str, old: str | None
) -> tuple[list[str], list[str], bool]:
    """The first-parent lines of both commits down to where they meet, and whether they do."""
    lines: tuple[dict[str, None], dict[str, None]] = ({}, {})
    walkers = (_first_parents(git, tip), _first_parents(git, old))
    for _ in range(_MOST_COMMITS_ATTRIBUTED):
        for side in (0, 1):
            for sha in islice(walkers[side], 1):
                lines[side][sha] = None
                if sha in lines[1 - side]:
                    new_line, old_line = (list(line)[: list(line).index(sha)] for line in lines)
                    return new_line, old_line, True
    return list(lines[0]), list(lines[1]), False


def _first_parents(git: Database, sha: str | None) -> Iterator[str]:
    while sha:
        yield sha
        sha = next(iter(git.commits.read(sha).parents), None)
