"""Copying commits onto other parents, and removing secrets from the copies."""

from __future__ import annotations

import re
from contextlib import suppress

from bd.errors import InvalidDocument, Refused
from bd.formats import decoding, layout
from bd.formats.versions import Versions, lists_in, once_each
from bd.git import log
from bd.git.database import Database
from bd.git.objects import BLOB
from bd.git.trees import FILE_MODE, FOLDER_MODE, Entry
from bd.model import ids
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS
from bd.model.issue import edge_key, same_birth
from bd.model.merge import MERGERS
from bd.model.secrets import Scrubber
from bd.model.values import Record, sha256_of
from bd.store.history.merge import store_document
from bd.store.history.past import document_at, read_document


class Rewriter:
    """Copies commits onto the copies of their parents, without the secrets."""

    def __init__(
        self, git: Database, scrubber: Scrubber, copies: dict[str, str] | None = None
    ) -> None:
        self._git = git
        self._scrubber = scrubber
        self._versions = Versions()
        self._scrub_entry = once_each(scrubber.data)
        self._scrubbed: dict[tuple[str, Entry], tuple[str, Entry]] = {}
        self.copies = copies or {}
        self.scrubbed_paths: set[str] = set()
        self.scrubbed_commits: list[str] = []  # those that brought a secret in a file or message
        self.renamed: dict[str, str] = {}  # the new id of each issue whose old one is taken
        # By path, the changes to a file or a text that the new history no longer has.
        self.left_out: dict[str, list[Record]] = {}

    def copy(self, sha: str, *, onto_other_content: bool = False) -> str:
        """Copy a commit. Set `onto_other_content` if its new parent differs beyond the secrets."""
        git = self._git
        commit = git.commits.read(sha)
        parents = list(dict.fromkeys(self.copies.get(it, it) for it in commit.parents))
        old_parent, parent = next(iter(commit.parents), None), next(iter(parents), None)
        entries: dict[str, Entry | None] = {}
        subject, joint, rest = commit.message.partition("\n")
        message = self._scrubber.text(self._scrubber.subject(subject) + joint + rest)
        has_secret = message != commit.message
        changes = list(git.changes(old_parent, sha))
        for path, old, new in changes if onto_other_content else ():
            if new and not old:
                self._find_id_clash(path, sha, parent)
        for path, old, new in changes:
            if old:
                place, base = self._file(path, old)
                if onto_other_content and base != git.entry(parent, place):
                    message = self._without_old_name(message, place, base, parent)
                if not (new and onto_other_content and place == self._file(path, new)[0]):
                    entries.setdefault(place, None)
            if new:
                place, clean = self._file(path, new)
                has_secret |= clean != new
                if onto_other_content:
                    entries |= self._applied(place, base if old else None, clean, parent)
                else:
                    entries[place] = clean
        if has_secret:
            self.scrubbed_commits.append(sha)
        tree = git.trees.rewrite(git.commits.tree(parent), entries)
        self.copies[sha] = sha
        if (tree, parents, message) != (commit.tree, commit.parents, commit.message):
            if not log.operation_in(message):
                message = f"{message.rstrip()}\n\nOperation: {operation_for(sha)}\n"
            self.copies[sha] = git.commits.copy(sha, tree, parents, repointed(message, self.copies))
        return self.copies[sha]

    def copy_later(self, old: str, new: str, tip: str) -> str:
        """Copy onto `new` what `tip` has gained since `old`, which `new` replaces."""
        self.copies[old] = new
        for sha in log.operations(self._git.repository, tip, without=old):
            self.copy(sha, onto_other_content=True)
        return self.copies[tip]

    def _file(self, path: str, entry: Entry) -> tuple[str, Entry]:
        """A file's place and content without the secrets. A memory's place follows its key."""
        if (path, entry) not in self._scrubbed:
            found = self._scrub(path, entry) if self._scrubber else None
            if found:
                self.scrubbed_paths.add(found[0])
            self._scrubbed[path, entry] = found or (path, entry)
        return self._scrubbed[path, entry]

    def _scrub(self, path: str, entry: Entry) -> tuple[str, Entry] | None:
        trees = self._git.trees
        if entry.mode == FOLDER_MODE:  # one that bd would never write
            listing = trees.diff(None, entry.sha, f"{path}/")
            inner = {at[len(path) + 1 :]: self._file(at, it)[1] for at, _, it in listing if it}
            tree = trees.rewrite(entry.sha, inner)
            return None if tree == entry.sha else (path, Entry(FOLDER_MODE, tree))
        data = self._git.objects.read(entry.sha) if entry.is_file else b""
        if not (data and self._scrubber.may_be_in(data)):
            return None
        try:
            document = self._versions.load(path, data)
        except InvalidDocument:  # a broken file, or one that is no document
            document = {}
        text = data.decode("utf-8", "surrogateescape")
        if not decoding.is_utf8(data):
            with suppress(InvalidDocument):
                text = decoding.decode(data)
        clean, scrubbed = self._scrubber.text(text), self._scrub_document(path, document)
        if document and layout.kind_of(path) == "memory":
            scrubbed["key"] = self._scrubber.key(document["key"])
            path = layout.memory_path(scrubbed["key"])
        if (clean, scrubbed) == (text, document):
            return None
        if not document:
            blob = self._git.objects.add(BLOB, clean.encode("utf-8", "surrogateescape"))
            return path, Entry(entry.mode, blob)
        try:
            if any(scrubbed.get(it) != document.get(it) for it in ("status", "issue_type")):
                raise InvalidDocument("it is in the status or the type")
            if (document.keys() - scrubbed.keys()) & FIELDS.keys():
                raise InvalidDocument("it is in the name of a field")
            blob = self._git.objects.add(BLOB, self._versions.dump(path, scrubbed))
            return path, Entry(FILE_MODE, blob)
        except InvalidDocument as error:
            raise Refused(
                f"Without that text, {path} would not be valid: {error.message}",
                "Give the whole secret, and nothing that bd's own fields hold.",
                code="cannot_redact",
            ) from None

    def _scrub_document(self, path: str, document: Record) -> Record:
        lists = lists_in(path, document)
        scrubbed: Record = self._scrubber.data(document | dict.fromkeys(lists))
        for name in lists.keys() & scrubbed.keys():
            scrubbed[name] = list(map(self._scrub_entry, lists[name]))
        return scrubbed

    def _without_old_name(self, message: str, path: str, base: Entry, parent: str | None) -> str:
        """Cut a title or memory key from the commit's subject, if the rewrite has changed it."""
        subject, joint, rest = message.partition("\n")
        new = document_at(self._git, parent, path)
        with suppress(InvalidDocument):
            if new and new.get("title") == read_document(self._git, path, base).get("title"):
                return message
        return subject.partition(": " if new else " ")[0] + joint + rest

    def _find_id_clash(self, path: str, sha: str, parent: str | None) -> None:
        if layout.kind_of(path) == "issue" and (theirs := document_at(self._git, parent, path)):
            ours = document_at(self._git, sha, path)
            if ours and not same_birth(ours, theirs):
                self.renamed[ours["id"]] = ids.displaced_id(ours["id"], ours["created_at"])

    def _applied(
        self, path: str, base: Entry | None, ours: Entry, parent: str | None
    ) -> dict[str, Entry]:
        """Apply our change to the new parent's file, without restoring what the rewrite removed."""
        git, kind = self._git, layout.kind_of(path)
        if base == git.entry(parent, path) and not self.renamed:
            return {path: ours}
        try:
            old = read_document(git, path, base) if base else {}
            mine = read_document(git, path, ours)
            if kind == "issue":
                old, mine = self._with_new_ids(old, mine)
                path = layout.issue_path(mine["id"])
            new = document_at(git, parent, path)
            if not (new or old):
                return {path: store_document(git, path, mine)}
            gained = {field: added(old, mine, field) for field in APPEND_ONLY_FIELDS}
            if new and (kind != "issue" or same_birth(mine, new)):
                merged = MERGERS[kind or ""](old, {**mine, **gained}, new)
                self._leave_out_clashing_texts(path, merged, mine, new)
                return {path: store_document(git, path, merged)}
        except InvalidDocument:  # a broken file, or one that is no document
            return {} if base or git.entry(parent, path) else {path: ours}
        change = {key: gained.get(key, it) for key, it in mine.items() if it != old.get(key)}
        self.left_out.setdefault(path, []).append(change)
        return {}

    def _leave_out_clashing_texts(self, path: str, merged: Record, *sides: Record) -> None:
        """Keep our side of a clash out of the ledger, since it may hold the removed secret."""
        known = [it for side in sides for it in side.get("conflicts", ())]
        for clash in [it for it in merged["conflicts"] if it not in known]:
            field, value = clash["field"], clash.get("value")
            if field not in ("status", "parent") and isinstance(value, str | list | dict):
                merged["conflicts"].remove(clash)
                self.left_out.setdefault(path, []).append({field: value})

    def _with_new_ids(self, old: Record, issue: Record) -> tuple[Record, Record]:
        """Both versions of an issue, with the ids that our renamed issues have now."""
        new_ids = {taken.lower(): new for taken, new in self.renamed.items()}

        def renamed(version: Record) -> Record:
            edges = [
                {**edge, "depends_on_id": new_ids.get(edge_key(edge)[0], edge["depends_on_id"])}
                for edge in version.get("dependencies", ())
            ]
            new_id = new_ids.get(version["id"].lower(), version["id"])
            return {**version, "id": new_id, "dependencies": edges}

        return (old and renamed(old), renamed(issue)) if new_ids else (old, issue)


def repointed(message: str, copies: dict[str, str]) -> str:
    """The message with each commit that it names, as in `Undoes: SHA`, replaced by its copy."""
    return re.sub(r"\b[0-9a-f]{40,64}\b", lambda it: copies.get(it[0], it[0]), message)


def operation_for(sha: str) -> str:
    """An operation id for a commit without one. It is hashed, or anyone could fetch that commit."""
    return sha256_of(sha)[:16]
