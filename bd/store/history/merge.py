"""Merging two commits of the ledger. The result depends only on their histories."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from bd.errors import InvalidDocument
from bd.formats import documents, layout
from bd.git.database import Database
from bd.git.objects import BLOB
from bd.git.trees import FILE_MODE, Entry, FileChange
from bd.model import ids
from bd.model.events import added
from bd.model.issue import edge_key, same_birth
from bd.model.merge import MERGERS, has_new_clash, losses
from bd.model.values import Document, Record
from bd.store.history.past import last_readable, read_document


class Merged(NamedTuple):
    tree: str
    renamed: dict[str, str]  # the new id of each of our issues that could not keep its old one
    warnings: list[str]
    clashed: list[str]  # the paths that gained a conflict


class _Side(NamedTuple):
    tree: str | None
    commit: str | None  # its history supplies the last good version of a broken file


def merge_commits(git: Database, ours: str, theirs: str) -> Merged:
    return _TreeMerge(git, _base(git, [ours], theirs), _side(git, ours), _side(git, theirs)).run()


def merge_again(git: Database, merge: str) -> Merged:
    """Redo a merge by git, restoring what it dropped. The second parent wins a clash."""
    ours, theirs = git.commits.read(merge).parents
    base = _base(git, [ours], theirs)
    first = _TreeMerge(git, base, _side(git, merge), _side(git, theirs)).run()
    return _TreeMerge(git, base, _side(git, ours), _Side(first.tree, merge)).run()


def store_document(git: Database, path: str, document: Document) -> Entry:
    data = documents.dump(documents.check(path, document))
    return Entry(FILE_MODE, git.objects.add(BLOB, data))


def _side(git: Database, commit: str | None) -> _Side:
    return _Side(git.commits.tree(commit), commit)


def _base(git: Database, ours: Sequence[str], theirs: str) -> _Side:
    """The merge base. Several are merged into one, or a removed value could come back."""
    bases = git.commits.merge_bases(ours, theirs)
    side = _side(git, next(iter(bases), None))
    for position, other in enumerate(bases[1:], 1):
        merge = _TreeMerge(git, _base(git, bases[:position], other), side, _side(git, other))
        side = side._replace(tree=merge.run().tree)
    return side


class _TreeMerge:
    """Applies our changes since the base to their tree."""

    def __init__(self, git: Database, base: _Side, ours: _Side, theirs: _Side) -> None:
        self._git = git
        self._base = base
        self._ours = ours
        self._theirs = theirs
        self._result: dict[str, Entry | None] = {}
        self._renamed: dict[str, str] = {}
        self._warnings: dict[str, None] = {}
        self._clashed: list[str] = []

    def run(self) -> Merged:
        changes = list(self._git.trees.diff(self._base.tree, self._ours.tree))
        for change in changes:
            self._find_id_clash(change)
        for path, base, entry in changes:
            theirs = self._current(path)
            if entry == theirs:
                continue
            if theirs == base and not self._renamed:
                self._result[path] = entry
            else:
                self._merge_file(path, base, entry)
        tree = self._git.trees.rewrite(self._theirs.tree, self._result)
        return Merged(tree, self._renamed, list(self._warnings), self._clashed)

    def _current(self, path: str) -> Entry | None:
        if path in self._result:
            return self._result[path]
        return self._git.trees.lookup(self._theirs.tree, path)

    def _read(self, side: _Side, path: str, entry: Entry | None) -> Record | None:
        """A broken file counts as its last good version, whose claim and comments still stand."""
        try:
            return read_document(self._git, path, entry) if entry else None
        except InvalidDocument as error:
            if side is not self._base:
                note = (
                    f"{error.located(path).message}. Its last readable version was merged instead; "
                    f"the broken one is in commit {str(side.commit)[:12]}"
                )
                self._warnings[note] = None
            return last_readable(self._git, side.commit, path) if side.commit else None

    def _find_id_clash(self, change: FileChange) -> None:
        path, base, entry = change
        published = self._current(path)
        if published not in (None, base, entry) and layout.kind_of(path) == "issue":
            ours = self._read(self._ours, path, entry)
            theirs = self._read(self._theirs, path, published)
            if ours and theirs and not same_birth(ours, theirs):
                new_id = ids.displaced_id(ours["id"], ours["created_at"])
                self._rename(ours["id"], new_id, "is taken by a published issue")

    def _rename(self, old_id: str, new_id: str, cause: str) -> None:
        self._renamed.setdefault(old_id, new_id)
        self._warnings[f"{old_id} {cause}, so yours is now {new_id}"] = None

    def _merge_file(self, path: str, base_entry: Entry | None, entry: Entry | None) -> None:
        kind = layout.kind_of(path)
        ours = self._read(self._ours, path, entry) if kind else None
        if kind is None or ours is None:
            # We removed the file, or it is no document. Our change applies only if they made none.
            if self._current(path) == base_entry:
                self._result[path] = entry
            return
        base = self._read(self._base, path, base_entry) or {}
        if kind == "issue":
            base = base if base and same_birth(base, ours) else {}
            ours = self._follow_renames(ours, base)
            path = layout.issue_path(ours["id"])
        theirs = self._read(self._theirs, path, self._current(path))
        merged = MERGERS[kind](base, ours, theirs) if theirs else ours
        if theirs and has_new_clash(merged, ours, theirs):
            self._clashed.append(path)
        try:
            self._store(path, merged)
        except InvalidDocument:
            if kind == "issue" and theirs:
                self._keep_apart(ours, theirs)
            else:
                self._warnings[f"{path} is too large to merge, so the published one stands"] = None

    def _keep_apart(self, ours: Record, theirs: Record) -> None:
        """Keep our version as a separate issue, because the merged one would exceed a limit."""
        copy = {**ours, "id": ids.displaced_id(ours["id"], ours["updated_at"])}
        if copy.pop("claim", None):  # one piece of work must not get two holders
            copy.update(status="open", assignee=None)
            events = theirs.get("events", []) + losses(added(theirs, ours, "events"))
            with suppress(InvalidDocument):
                self._store(layout.issue_path(theirs["id"]), {**theirs, "events": events})
        self._store(layout.issue_path(copy["id"]), copy)
        self._rename(ours["id"], copy["id"], "would pass a limit if its two versions were merged")

    def _follow_renames(self, issue: Record, base: Record) -> Record:
        new_ids = {old.lower(): new for old, new in self._renamed.items()}
        old_edges = set(map(edge_key, base.get("dependencies", ())))
        edges = [
            {**edge, "depends_on_id": new_ids[edge_key(edge)[0]]}
            if edge_key(edge)[0] in new_ids and edge_key(edge) not in old_edges
            else edge
            for edge in issue.get("dependencies", ())
        ]
        return {**issue, "id": new_ids.get(issue["id"].lower(), issue["id"]), "dependencies": edges}

    def _store(self, path: str, document: Record) -> None:
        self._result[path] = store_document(self._git, path, document)
