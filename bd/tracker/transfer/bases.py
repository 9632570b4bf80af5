"""The versions that an import merges from: each row as the last import had it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from bd.errors import InvalidInput
from bd.formats import layout
from bd.formats.trailers import trailers_of
from bd.git import log
from bd.model.fields import APPEND_ONLY_FIELDS, normalize
from bd.model.issue import Issue, differences
from bd.model.values import Document, Record, as_mapping, content_hash
from bd.store.history import past
from bd.store.index.view import View
from bd.store.ledger import Ledger

TRAILER = "Import"  # its value is the format
EVENT = "import"


def is_undone(issue: Document) -> bool:
    """Whether `bd undo` took back the change that made the issue."""
    return (issue["status"], issue.get("delete_reason")) == ("deleted", "Undone")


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
    """History is read on first use, once for all rows."""

    def __init__(self, ledger: Ledger, view: View, format: str | None) -> None:
        """Only imports of this `format` count, or with None all."""
        self._ledger = ledger
        self._view = view
        self._format = format

    def last_imported(self, stored: Document) -> Document | None:
        path = layout.issue_path(stored["id"])
        if path not in self._imported:
            return None
        commit, blob, was_there = self._imported[path]
        is_untouched = blob == self._view.blob_of(stored["id"])
        version = stored if is_untouched else past.document_at(self._ledger.git, commit, path)
        return _row_of(version) if version and was_there else version

    def first(self, stored: Document) -> Document | None:
        """The issue as it was created, unless history is cut short."""
        path = layout.issue_path(stored["id"])
        for commit in self._changes.get(path, [])[-1:]:
            parents = self._ledger.git.commits.read(commit).parents
            if parents and self._ledger.git.entry(parents[0], path) is None:
                return past.document_at(self._ledger.git, commit, path)
        return None

    def since_import(self, stored: Document) -> Iterator[Document]:
        """The versions made here since the issue was last imported, the newest first."""
        path, imports = layout.issue_path(stored["id"]), dict(self.imports)
        for commit in self._changes.get(path, ()):
            if commit in imports:
                return
            if version := past.document_at(self._ledger.git, commit, path):
                yield version

    @cached_property
    def imports(self) -> list[tuple[str, str]]:
        """(commit, parent) for each import that was not undone, the newest first."""
        return [
            (commit, parent)
            for commit, trailers in self._marked.items()
            if TRAILER in trailers and commit not in self._undone
            for parent in self._ledger.git.commits.read(commit).parents[:1]
        ]

    @cached_property
    def _marked(self) -> dict[str, dict[str, str]]:
        """The trailers of imports and undos, the newest first."""
        marks = (f"^{TRAILER}: {self._format or '.*'}$", "^Undoes: ")
        found = log.matching(self._ledger.repository, self._view.commit, *marks)
        read = self._ledger.git.commits.read
        return {commit: trailers_of(read(commit).message) for commit in found}

    @cached_property
    def _undone(self) -> set[str | None]:
        return {trailers.get("Undoes") for trailers in self._marked.values()}

    @cached_property
    def _imported(self) -> dict[str, tuple[str, str, bool]]:
        """For each file, its last import, the blob that this left, and whether it was there."""
        return {
            path: (commit, new.sha, old is not None)
            for commit, parent in reversed(self.imports)
            for path, old, new in self._ledger.git.changes(parent, commit)
            if new
        }

    @cached_property
    def _changes(self) -> dict[str, list[str]]:
        """The commits that changed each file, the newest first."""
        changes: dict[str, list[str]] = {}
        for commit, path, _ in log.changes(self._ledger.repository, self._view.commit):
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
