"""The version of an issue from which an imported row and the ledger went their own ways.

It is the row that the last import brought. The ledger's history has that: as the issue itself, or,
where the import had to merge, as the issue and an event with what the row said otherwise.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from bd.errors import InvalidInput
from bd.model.issue import APPEND_ONLY_FIELDS, Issue, differences, normalize
from bd.model.values import Record, as_mapping, content_hash
from bd.store import history
from bd.store.ledger import Ledger

TRAILER = "Import"  # its value is the format
EVENT = "import"


def merge_event(row: Issue, merged: Issue) -> Record:
    """What gives `row` back from `merged`. Every clone makes the same one."""
    fields = sorted(differences(merged, row).keys() - {*APPEND_ONLY_FIELDS, "claim"})
    return {
        "id": content_hash([row, merged["updated_at"]])[:16],
        "type": EVENT,
        "at": merged["updated_at"],
        "row": {field: row.get(field) for field in (*fields, "updated_at")},
    }


class ImportBases:
    """Reads history only when asked, and then once for all rows."""

    def __init__(self, ledger: Ledger, tip: str, format: str) -> None:
        self._ledger = ledger
        self._tip = tip
        self._format = format

    def last_imported(self, path: str) -> Issue | None:
        git = self._ledger.git
        for commit, parent in self._imports:
            earlier = git.entry(parent, path)
            if git.entry(commit, path) != earlier:
                version = history.document_at(self._ledger, commit, path)
                return _row_of(version) if version and earlier else version
        return None

    def first(self, path: str) -> Issue | None:
        """The issue as it was created, unless history is cut short."""
        for commit in self._changes.get(path, [])[-1:]:
            parents = self._ledger.git.commits.read(commit).parents
            if parents and self._ledger.git.entry(parents[0], path) is None:
                return history.document_at(self._ledger, commit, path)
        return None

    def since_import(self, path: str) -> Iterator[Issue]:
        """The versions made here since the issue was last imported, the newest first."""
        imports = dict(self._imports)
        for commit in self._changes.get(path, ()):
            if commit in imports:
                return
            if version := history.document_at(self._ledger, commit, path):
                yield version

    @cached_property
    def _marked(self) -> dict[str, dict[str, str]]:
        """The trailers of imports and undos, the newest first."""
        marks = (f"--grep=^{TRAILER}: {self._format}$", "--grep=^Undoes: ")
        found = self._ledger.repository.output("rev-list", "--date-order", *marks, self._tip)
        read = self._ledger.git.commits.read
        return {commit: history.trailers_of(read(commit).message) for commit in found.split()}

    @cached_property
    def _undone(self) -> set[str | None]:
        return {trailers.get("Undoes") for trailers in self._marked.values()}

    @cached_property
    def _imports(self) -> list[tuple[str, str]]:
        """(commit, parent) for each import of this format that stands."""
        return [
            (commit, parent)
            for commit, trailers in self._marked.items()
            if TRAILER in trailers and commit not in self._undone
            for parent in self._ledger.git.commits.read(commit).parents[:1]
        ]

    @cached_property
    def _changes(self) -> dict[str, list[str]]:
        """The commits that changed each file, the newest first."""
        repository = self._ledger.repository
        commits = repository.output("rev-list", "--date-order", "--no-merges", self._tip)
        listing = repository.output(
            "diff-tree", "--stdin", "-r", "--name-only", stdin=f"{commits}\n".encode()
        )
        changes: dict[str, list[str]] = {}
        known, commit = set(commits.split()), ""
        for line in listing.split("\n"):
            if line in known:
                commit = line
            elif commit not in self._undone:
                changes.setdefault(line, []).append(commit)
        return changes


def _row_of(version: Issue) -> Issue | None:
    event = version.get("events", [{}])[-1]
    if (event.get("type"), event.get("at")) != (EVENT, version["updated_at"]):
        return version
    with suppress(InvalidInput):
        said = as_mapping(event.get("row"))
        row = {**version, **said, "claim": None}
        return normalize({key: row[key] for key in row if said.get(key, True) is not None})
    return None
