"""Bringing the index from the commit it reflects to another, by the difference of their trees."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from bd.errors import InvalidDocument
from bd.formats import layout
from bd.git.database import Database
from bd.git.objects import MissingObject
from bd.git.trees import Change, Entry
from bd.model import addresses, attempts, claims, ids, lifecycle, plans, scopes, times
from bd.model.edges import waits_for_any_child
from bd.model.events import time_in, unsettled_revert
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import DEFAULT_PRIORITY, Issue, as_issue, by_name, edge_key, is_live, key_of
from bd.model.text import folded, one_line
from bd.model.values import Document, canonical
from bd.store.branch import Branch
from bd.store.history import check_is_ledger, last_readable, read_document
from bd.store.index import stand_ins, upkeep
from bd.store.index.database import Index
from bd.store.index.schema import (
    IN_PEER,
    LAST_CONFIG,
    UNATTRIBUTED,
    UNREADABLE,
    VALUE_LENGTH,
)

if TYPE_CHECKING:
    from bd.store.index.peers import Peers


_BATCH = 500
_KEYED_TABLES = ("issues", "labels", "metadata", "commits", "texts")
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
    keys = [layout.stem(change.path) for change in changes]
    before = upkeep.remember(index, keys) if old else None
    for start in range(0, len(changes), _BATCH):
        observer.progress("Indexing", start, len(changes))
        batch = changes[start : start + _BATCH]
        unknown = [new.sha for _, _, new in batch if new and new.sha not in parsed]
        with git.objects.reading_ahead(unknown):
            _apply(index, git, batch, parsed, is_rebuild=old is None)
    upkeep.update(index, before)
    _keep_config_in_force(index, git, tip)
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


def _apply(
    index: Index,
    git: Database,
    changes: list[Change],
    parsed: Mapping[str, Document],
    is_rebuild: bool,
) -> None:
    files: list[tuple[object, ...]] = []
    issues: list[Issue] = []
    unreadable: list[tuple[object, ...]] = []
    checkout: list[tuple[str, bool]] = []
    for path, _, entry in changes:
        kind, key = layout.kind_of(path), layout.stem(path)
        if kind is None:
            if path.startswith(f"{layout.ROOT}/"):
                _note_stray(index, path, entry)
            continue
        if not is_rebuild:
            _forget(index, path, key if kind == "issue" else None)
        document = problem = None
        if entry:
            try:
                document = parsed.get(entry.sha) or read_document(git, path, entry)
            except InvalidDocument as error:
                problem = error.located(path).message
            body = document and json.dumps(document, ensure_ascii=False, separators=(",", ":"))
            conflicted = bool(document and "conflicts" in document)
            blob = entry.sha if entry.is_file else None
            files.append((path, kind, key, blob, conflicted, problem, body))
        if kind == "issue" and document:
            issues.append(as_issue(document))
        elif kind == "issue" and problem:
            unreadable.append(
                (key, key, ids.tail(key), ids.in_order(key), UNREADABLE, DEFAULT_PRIORITY)
            )
        checkout.append((path, kind != "issue" or not document or is_live(as_issue(document))))

    index.run_many("INSERT INTO files VALUES (?, ?, ?, ?, NULL, ?, ?, ?)", files)
    index.run_many(
        "INSERT INTO issues (key, id, tail, place, status, priority, deferred_until, live,"
        " workable) VALUES (?, ?, ?, ?, ?, ?, 0, 1, 0)",
        unreadable,
    )
    index.run_many(
        "INSERT INTO checkout (path, watched, due) VALUES (?1, ?2, 1)"
        " ON CONFLICT (path) DO UPDATE SET watched = ?2, due = 1",
        checkout,
    )
    _insert_issues(index, issues)


def _forget(index: Index, path: str, issue_key: str | None) -> None:
    index.run("DELETE FROM files WHERE path = ?", (path,))
    if issue_key:
        for table in _KEYED_TABLES:
            index.run(f"DELETE FROM {table} WHERE key = ?", (issue_key,))
        index.run("DELETE FROM edges WHERE source = ?", (issue_key,))


def _note_stray(index: Index, path: str, entry: Entry | None) -> None:
    name = one_line(path.encode("utf-8", "replace").decode())
    index.run("DELETE FROM files WHERE path = ? AND kind IS NULL", (name,))
    if entry and not name.rpartition("/")[2].startswith("."):
        problem = f"{name}: no ledger file belongs at this path"
        index.run("INSERT OR IGNORE INTO files (path, problem) VALUES (?, ?)", (name, problem))


def _insert_issues(index: Index, issues: list[Issue]) -> None:
    keyed = [(key_of(issue), issue) for issue in issues]
    index.insert("issues", [_issue_row(key, issue) for key, issue in keyed])
    index.run_many(
        "INSERT INTO labels VALUES (?, ?)",
        [(key, label) for key, issue in keyed for label in issue.get("labels", ())],
    )
    index.run_many(
        "INSERT OR IGNORE INTO metadata VALUES (?, ?, ?)",
        [(key, *pair) for key, issue in keyed for pair in _metadata_pairs(issue)],
    )
    index.run_many(
        "INSERT OR IGNORE INTO commits VALUES (?, ?)",
        [(key, sha.lower()) for key, it in keyed for sha in it.get("commits", ())],
    )
    index.run_many(
        "INSERT INTO edges VALUES (?, ?, ?, ?)",
        [
            (key, *edge_key(edge), waits_for_any_child(edge))
            for key, issue in keyed
            for edge in issue.get("dependencies", ())
        ],
    )
    index.run_many(
        "INSERT INTO texts (key, body) VALUES (?, ?)",
        [(key, _searchable_text(issue)) for key, issue in keyed],
    )


def _issue_row(key: str, issue: Issue) -> dict[str, object]:
    claim = issue.get("claim")
    tried = attempts.attempts_of(issue) if is_live(issue) else None
    returned = tried and attempts.last_return(issue)
    closed_at = issue.get("closed_at") or issue["updated_at"]
    return {
        "key": key,
        "id": issue["id"],
        "tail": ids.tail(key),
        "title": folded(issue["title"]),
        "status": issue["status"],
        "priority": issue["priority"],
        "effective_priority": issue["priority"],
        "type": issue["issue_type"],
        "assignee": issue.get("assignee"),
        "created": times.to_instant(issue["created_at"]),
        "updated": times.to_instant(issue["updated_at"]),
        "closed": times.to_instant(closed_at) if issue["status"] == "closed" else None,
        "deferred_until": lifecycle.deferred_until(issue),
        "estimate": issue.get("estimated_minutes"),
        "live": is_live(issue),
        "workable": lifecycle.is_workable(issue),
        "awaiting_approval": plans.awaits_approval(issue),
        "claim": claim and claim["id"],
        "worker": claim and claim["worker"],
        "takeover_at": claim and claims.takeover_time(claim),
        "lease_end": claim and claims.lease_end(claim),
        "scope": "\n".join(scopes.scope_of(issue)) or None,
        "retry_at": tried and time_in(tried, "retry_at"),
        "exhausted": tried and tried["is_exhausted"],
        "keeps_coming_back": tried and attempts.keeps_coming_back(issue),
        "returned_by": returned and json.dumps([returned.get("actor"), returned.get("worker")]),
        "returned_at": returned and time_in(returned, "at"),
        "place": ids.in_order(key),
        "due": times.nominal(issue["due_at"]) if "due_at" in issue else None,
        "due_at": issue.get("due_at"),
        "numbered": addresses.numbered(issue["external_ref"]) if "external_ref" in issue else None,
        "reverted": unsettled_revert(issue) is not None,
    }


def _metadata_pairs(issue: Issue) -> Iterator[tuple[str, str]]:
    """A list is found by each of its items, and anything but text by its JSON."""
    for name, value in issue.get("metadata", {}).items():
        for item in value if value and isinstance(value, list) else [value]:
            yield name, (item if isinstance(item, str) else canonical(item))[:VALUE_LENGTH]


def _searchable_text(issue: Issue) -> str:
    fields = ("id", "title", *PROSE_FIELDS, "close_reason", "external_ref")
    parts = [by_name(issue)[field] for field in fields if field in issue]
    parts += [comment["text"] for comment in issue.get("comments", ())]
    return "\n".join(map(folded, parts)).replace("\0", " ")


def _attribute(index: Index, git: Database, old: str | None, tip: str, net: list[Change]) -> None:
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
            changes: Iterable[Change] = net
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
