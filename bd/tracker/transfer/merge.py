"""Applying a foreign file's issues inside a transaction.

Real files break the rules that commands keep (cycles, dangling edges), so only form is checked.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import layout
from bd.formats.interchange.batch import Batch
from bd.formats.trailers import trailers_of
from bd.git import log
from bd.model import times
from bd.model.edges import EXTERNAL
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, UNIT, fields_where, normalize
from bd.model.issue import PARENT, Issue, as_issue, differences, key_of, targets
from bd.model.merge import merge_issue
from bd.model.text import counted, listed
from bd.model.values import Document, Record, as_mapping, content_hash
from bd.store.history import past
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction
from bd.tracker.transfer.identity import has_unread_cells, misreadings, with_earlier_ids
from bd.tracker.transfer.report import Dangling, ImportReport

_OURS = fields_where(lambda field: field.is_ours)
_NOT_NEWER = "the file's version differs but is not newer (updated_at)"

TRAILER = "Import"  # its value is the format
EVENT = "import"


class _Kept(Exception):
    """Why a row is not applied."""


def apply_batch(ledger: Ledger, tx: Transaction, batch: Batch, source: str) -> ImportReport:
    bases = ImportBases(ledger, tx.view.commit, batch.format)
    if batch.format == "csv" and bases.imports:
        batch = with_earlier_ids(tx, batch)
    created: list[Issue] = []
    updated: list[Issue] = []
    conflicted: list[str] = []
    kept: dict[str, list[str]] = {}
    for incoming in batch.issues:
        path = layout.issue_path(incoming["id"])
        stored = tx.document(path)
        if stored is None:
            tx.put_checked(path, incoming)
            created.append(incoming)
        elif differences(stored, _updated(stored, incoming, batch)):
            try:
                merged = _merged(stored, incoming, batch, bases)
            except _Kept as reason:
                kept.setdefault(str(reason), []).append(stored["id"])
                continue
            tx.put_checked(path, merged)
            updated.append(merged)
            if any(it not in stored.get("conflicts", ()) for it in merged.get("conflicts", ())):
                conflicted.append(stored["id"])
    memories = 0
    for memory in batch.memories:
        path = layout.memory_path(memory["key"])
        stored = tx.document(path)
        if stored is None:
            tx.put_checked(path, memory)
            memories += 1
        elif stored["value"] != memory["value"]:
            kept.setdefault("the ledger has another text", []).append(f"memory {memory['key']}")
    changed = created + updated
    tx.subject = f"import {counted(len(changed), 'issue')} from {os.path.basename(source)}"
    tx.trailers[TRAILER] = batch.format
    return {
        "source": source,
        "format": batch.format,
        "created": len(created),
        "updated": len(updated),
        "skipped": len(batch.issues) - len(changed),
        "repaired": len(batch.repairs),
        "memories": memories,
        "ids": [issue["id"] for issue in changed],
        "repairs": batch.repairs,
        "kept": [f"{listed(names)}: {reason}" for reason, names in kept.items()],
        "conflicted": [issue["id"] for issue in created if "conflicts" in issue] + conflicted,
        "dangling": _dangling(tx, changed),
        "tool": batch.tool,
        "columns": batch.columns,
    }


def _updated(version: Document, incoming: Issue, batch: Batch) -> Issue:
    """`version` as the row has it. Only beads gives every field; other rows change some."""
    if batch.format == "beads":
        row: Record = {**incoming}
    else:
        is_same_status = version["status"] == incoming["status"]
        row = {key: value for key, value in version.items() if is_same_status or key not in UNIT}
        row |= incoming
        row["dependencies"] = version.get("dependencies", []) + incoming.get("dependencies", [])
        row["metadata"] = version.get("metadata", {}) | incoming.get("metadata", {})
        for heading in incoming.get("metadata", ()):
            for garbled in misreadings(heading, batch.code_page) - incoming["metadata"].keys():
                row["metadata"].pop(garbled, None)
    row |= {field: version[field] for field in _OURS if field in version}
    for field in APPEND_ONLY_FIELDS:
        # Another ledger's import events would be mistaken for ours by the next import.
        new = [entry for entry in added(version, incoming, field) if entry.get("type") != EVENT]
        row[field] = version.get(field, []) + new
    known = version.get("conflicts", [])
    row["conflicts"] = known + [it for it in incoming.get("conflicts", ()) if it not in known]
    return normalize(row)


def _merged(stored: Document, incoming: Issue, batch: Batch, bases: ImportBases) -> Issue:
    """The file's changes and ours together. In a clash ours stands, and the file's is kept."""
    if stored["status"] == "deleted":
        raise _Kept("deleted here; `bd reopen` brings one back")
    if _is_namesake(stored, incoming, batch):
        raise _Kept("the row is another issue (by created_at); give it a new id to import it")
    base = _base(stored, incoming, batch, bases)
    row = _updated(base, incoming, batch) if base else {**incoming, "id": stored["id"]}
    if base and not differences(base, row):
        raise _Kept("changed here, and not in the file")
    try:
        merged = normalize(merge_issue(base, row, stored))
    except InvalidDocument as error:
        raise _Kept(f"the two versions cannot be merged: {error.message}") from None
    if "claim" in stored and differences(stored, merged).keys() & {"status", "assignee"}:
        raise _Kept("claimed here, and the file would end the claim")
    if not differences(row, merged) and _time(row) > _time(stored):
        return merged
    if _time(row) <= _time(stored):  # clients notice a change by this time
        merged["updated_at"] = times.to_stamp(min(_time(stored) + 1, times.LAST_INSTANT))
    return normalize({**merged, "events": [*merged.get("events", ()), merge_event(row, merged)]})


def _base(stored: Document, incoming: Issue, batch: Batch, bases: ImportBases) -> Document:
    """The version that both sides began from, which is empty if none is known."""
    path = layout.issue_path(stored["id"])
    if _is_read_better(stored, incoming, batch):
        base = bases.last_imported(path)
        if base and _time(base) == _time(incoming):
            return base
    if _time(incoming) == _time(stored):
        raise _Kept(_NOT_NEWER)
    base = bases.last_imported(path)
    if base is None and incoming["id"].lower() not in batch.undated:
        base = bases.first(path)
    if _time(incoming) <= _time(base or stored):
        raise _Kept(_NOT_NEWER)
    if _time(incoming) < _time(stored):
        # An old export of this ledger must not bring back what has been changed since.
        for version in bases.since_import(path):
            is_same = not differences(version, _updated(version, incoming, batch))
            if is_same or _time(version) == _time(incoming):
                raise _Kept(_NOT_NEWER)
    return base or {}


def _is_read_better(stored: Document, incoming: Issue, batch: Batch) -> bool:
    """Whether a row may differ from its last import without being newer."""
    if key_of(incoming) in batch.adopted:
        return not targets(as_issue(stored), PARENT)
    if stored["title"] in misreadings(incoming["title"], batch.code_page):
        return True
    # Two sheets may both number their rows from 1, and only the titles tell them apart.
    ours, theirs = (issue["title"].encode("ascii", "ignore") for issue in (stored, incoming))
    return (batch.is_guided and ours == theirs) or has_unread_cells(stored, incoming, batch)


def _is_namesake(stored: Document, incoming: Issue, batch: Batch) -> bool:
    """Whether the row is another issue with the same id."""
    births = [column["heading"] for column in batch.columns if column["field"] == "created_at"]
    if any(heading in stored.get("metadata", ()) for heading in births):
        return False  # the stored time was a guess, as that column was not understood then
    ours, theirs = (times.to_instant(issue["created_at"]) for issue in (stored, incoming))
    if incoming["id"].lower() in batch.undated or ours == times.to_instant(times.UNKNOWN_STAMP):
        return False
    # Later versions of beads round times to seconds, and a spreadsheet may keep only the day.
    return abs(ours - theirs) > (times.DAY if batch.format == "csv" else times.SECOND)


def _time(issue: Document) -> int:
    return times.to_instant(issue["updated_at"])


def _dangling(tx: Transaction, issues: list[Issue]) -> list[Dangling]:
    keys = {issue["id"].lower() for issue in issues}
    return [
        {"issue_id": issue["id"], "depends_on_id": target}
        for issue in issues
        if issue["status"] != "deleted"
        for target in (edge["depends_on_id"] for edge in issue.get("dependencies", ()))
        if not (
            target.lower() in keys or target.startswith(EXTERNAL) or tx.view.exists(target.lower())
        )
    ]


def merge_event(row: Document, merged: Issue) -> Record:
    """An event with the fields in which `row` differs from `merged`. It is alike in all clones."""
    fields = sorted(differences(merged, row).keys() - {*APPEND_ONLY_FIELDS, "claim"})
    return {
        "id": content_hash([row, merged["updated_at"]])[:16],
        "type": EVENT,
        "at": merged["updated_at"],
        "row": {field: row.get(field) for field in (*fields, "updated_at")},
    }


class ImportBases:
    """The versions that rows are merged from. History is read on first use, once for all rows."""

    def __init__(self, ledger: Ledger, tip: str, format: str) -> None:
        self._ledger = ledger
        self._tip = tip
        self._format = format

    def last_imported(self, path: str) -> Document | None:
        git = self._ledger.git
        for commit, parent in self.imports:
            earlier = git.entry(parent, path)
            if git.entry(commit, path) != earlier:
                version = past.document_at(self._ledger.git, commit, path)
                return _row_of(version) if version and earlier else version
        return None

    def first(self, path: str) -> Document | None:
        """The issue as it was created, unless history is cut short."""
        for commit in self._changes.get(path, [])[-1:]:
            parents = self._ledger.git.commits.read(commit).parents
            if parents and self._ledger.git.entry(parents[0], path) is None:
                return past.document_at(self._ledger.git, commit, path)
        return None

    def since_import(self, path: str) -> Iterator[Document]:
        """The versions made here since the issue was last imported, the newest first."""
        imports = dict(self.imports)
        for commit in self._changes.get(path, ()):
            if commit in imports:
                return
            if version := past.document_at(self._ledger.git, commit, path):
                yield version

    @cached_property
    def _marked(self) -> dict[str, dict[str, str]]:
        """The trailers of imports and undos, the newest first."""
        marks = (f"^{TRAILER}: {self._format}$", "^Undoes: ")
        found = log.matching(self._ledger.repository, self._tip, *marks)
        read = self._ledger.git.commits.read
        return {commit: trailers_of(read(commit).message) for commit in found}

    @cached_property
    def _undone(self) -> set[str | None]:
        return {trailers.get("Undoes") for trailers in self._marked.values()}

    @cached_property
    def imports(self) -> list[tuple[str, str]]:
        """(commit, parent) for each import of this format that was not undone."""
        return [
            (commit, parent)
            for commit, trailers in self._marked.items()
            if TRAILER in trailers and commit not in self._undone
            for parent in self._ledger.git.commits.read(commit).parents[:1]
        ]

    @cached_property
    def _changes(self) -> dict[str, list[str]]:
        """The commits that changed each file, the newest first."""
        changes: dict[str, list[str]] = {}
        for commit, path, _ in log.changes(self._ledger.repository, self._tip):
            if commit not in self._undone:
                changes.setdefault(path, []).append(commit)
        return changes


def _row_of(version: Document) -> Document | None:
    """The row that an import brought, from the version that it stored: see `merge_event`."""
    event = version.get("events", [{}])[-1]
    if (event.get("type"), event.get("at")) != (EVENT, version["updated_at"]):
        return version
    with suppress(InvalidInput):
        said = as_mapping(event.get("row"))
        row = {**version, **said, "claim": None}
        return normalize({key: row[key] for key in row if said.get(key, True) is not None})
    return None
