"""Merging two ledger trees. The result depends only on the three trees, and there always is one."""

from __future__ import annotations

from collections.abc import Sequence

from bd.errors import InvalidDocument
from bd.formats import documents, layout
from bd.git.database import Database
from bd.git.objects import BLOB
from bd.git.trees import FILE_MODE, Change, Entry
from bd.model import ids
from bd.model.issue import Issue, edge_key, same_birth
from bd.model.merge import MERGERS
from bd.model.values import Record
from bd.store.indexer import read_document


def merge_commits(git: Database, ours: str, theirs: str) -> tuple[str, dict[str, str]]:
    """The merged tree, and the new id of each of our issues whose old one `theirs` has taken."""
    merge = _TreeMerge(git, _base_tree(git, [ours], theirs), git.commits.read(theirs).tree)
    return merge.apply(git.commits.read(ours).tree), merge.renamed


def _base_tree(git: Database, ours: Sequence[str], theirs: str) -> str | None:
    """Several best ancestors are merged into a virtual one; else a removal could come back."""
    bases = git.commits.merge_bases(ours, theirs)
    tree = None
    for position, base in enumerate(bases):
        other = git.commits.read(base).tree
        if tree is None:
            tree = other
        else:
            tree = _TreeMerge(git, _base_tree(git, bases[:position], base), other).apply(tree)
    return tree


class _TreeMerge:
    """Applies our changes since the base to their tree."""

    def __init__(self, git: Database, base: str | None, theirs: str) -> None:
        self._git = git
        self._base = base
        self._theirs = theirs
        self._result: dict[str, Entry | None] = {}
        self.renamed: dict[str, str] = {}

    def apply(self, ours: str) -> str:
        changes = list(self._git.trees.diff(self._base, ours))
        for change in changes:
            self._find_id_clash(change)
        for path, base, entry in changes:
            theirs = self._current(path)
            if entry == theirs:
                continue
            if theirs == base and not self.renamed:
                self._result[path] = entry
            else:
                self._merge_file(path, base, entry)
        return self._git.trees.rewrite(self._theirs, self._result)

    def _current(self, path: str) -> Entry | None:
        if path in self._result:
            return self._result[path]
        return self._git.trees.lookup(self._theirs, path)

    def _read(self, path: str, entry: Entry | None) -> Record | None:
        try:
            return read_document(self._git, path, entry) if entry else None
        except InvalidDocument:
            return None

    def _find_id_clash(self, change: Change) -> None:
        path, base, entry = change
        published = self._current(path)
        if published not in (None, base, entry) and layout.kind_of(path) == "issue":
            ours, theirs = self._read(path, entry), self._read(path, published)
            if ours and theirs and not same_birth(ours, theirs):
                self.renamed[ours["id"]] = ids.displaced_id(ours["id"], ours["created_at"])

    def _merge_file(self, path: str, base_entry: Entry | None, entry: Entry | None) -> None:
        kind = layout.kind_of(path)
        ours = self._read(path, entry) if kind else None
        if kind is None or ours is None:
            # Removed, unreadable or foreign: it stands only if they left the file alone.
            if self._current(path) == base_entry:
                self._result[path] = entry
            return
        base = self._read(path, base_entry) or {}
        if kind == "issue":
            base = base if base and same_birth(base, ours) else {}
            ours = self._follow_renames(ours, base)
            path = layout.issue_path(ours["id"])
        theirs = self._read(path, self._current(path))
        try:
            self._store(path, MERGERS[kind](base, ours, theirs) if theirs else ours)
        except InvalidDocument:
            # Together they pass a limit of the format, so ours lives on as an issue of its own.
            if kind == "issue":
                copy_id = ids.displaced_id(ours["id"], ours["updated_at"])
                self.renamed.setdefault(ours["id"], copy_id)
                self._store(layout.issue_path(copy_id), {**ours, "id": copy_id})

    def _follow_renames(self, issue: Issue, base: Issue) -> Issue:
        new_ids = {old.lower(): new for old, new in self.renamed.items()}
        old_edges = set(map(edge_key, base.get("dependencies", ())))
        edges = [
            {**edge, "depends_on_id": new_ids[edge_key(edge)[0]]}
            if edge_key(edge)[0] in new_ids and edge_key(edge) not in old_edges
            else edge
            for edge in issue.get("dependencies", ())
        ]
        return {**issue, "id": new_ids.get(issue["id"].lower(), issue["id"]), "dependencies": edges}

    def _store(self, path: str, document: Record) -> None:
        data = documents.dump(documents.check(path, document))
        self._result[path] = Entry(FILE_MODE, self._git.objects.add(BLOB, data))
