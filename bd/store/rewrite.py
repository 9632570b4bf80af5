"""Rewriting the ledger's history, and following a rewrite that someone else made.

A commit keeps its operation id through any rewrite. That tells a rewrite, where the same changes
have other commits, from a rewind, where changes are missing.
"""

from __future__ import annotations

import re
from contextlib import suppress

from bd.errors import InvalidDocument, Refused
from bd.formats import documents, layout
from bd.git import log
from bd.git.database import Database
from bd.git.objects import BLOB
from bd.git.purge import purge
from bd.git.repository import INCOMING
from bd.git.trees import Entry
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS
from bd.model.graph import reachable
from bd.model.merge import MERGERS
from bd.model.secrets import Scrubber, replacements
from bd.store.branch import Branch
from bd.store.history import document_at, read_document
from bd.store.merge import store_document
from bd.store.sharing import SEEN_REFS


class Rewriter:
    """Copies commits onto the copies of their parents, without the secrets."""

    def __init__(
        self, git: Database, scrubber: Scrubber, copies: dict[str, str] | None = None
    ) -> None:
        self._git = git
        self._scrubber = scrubber
        self._scrubbed: dict[tuple[str, Entry], tuple[str, Entry]] = {}
        self.copies = copies or {}
        self.scrubbed_paths: set[str] = set()
        self.scrubbed_commits: list[str] = []  # those that brought a secret in a file or message

    def copy(self, sha: str, *, onto_other_content: bool = False) -> str:
        """With `onto_other_content`, the parent's copy may differ by more than the secrets."""
        git = self._git
        commit = git.commits.read(sha)
        parents = list(dict.fromkeys(self.copies.get(it, it) for it in commit.parents))
        old_parent, parent = next(iter(commit.parents), None), next(iter(parents), None)
        entries: dict[str, Entry | None] = {}
        has_secret = self._message(commit.message, remap=False) != commit.message
        for path, old, new in git.changes(old_parent, sha):
            if old:
                entries.setdefault(self._file(path, old)[0], None)
            if new:
                place, clean = self._file(path, new)
                has_secret |= clean != new
                if onto_other_content and old and (theirs := git.entry(parent, place)):
                    clean = self._merged(place, self._file(path, old)[1], clean, theirs)
                entries[place] = clean
        if has_secret:
            self.scrubbed_commits.append(sha)
        tree = git.trees.rewrite(git.commits.tree(parent), entries)
        self.copies[sha] = git.commits.copy(sha, tree, parents, self._message)
        return self.copies[sha]

    def _message(self, message: str, *, remap: bool = True) -> str:
        subject, joint, rest = message.partition("\n")
        if subject.startswith(("remember ", "forget ")):
            subject = self._scrubber.key(subject)
        if remap:  # as in `Undoes: SHA`
            rest = re.sub(r"\b[0-9a-f]{40,64}\b", lambda it: self.copies.get(it[0], it[0]), rest)
        return self._scrubber.text(subject + joint + rest)

    def _file(self, path: str, entry: Entry) -> tuple[str, Entry]:
        """A file's place and content without the secrets. A memory's place follows its key."""
        if (path, entry) not in self._scrubbed:
            found = self._scrub(path, entry) if self._scrubber and entry.is_file else None
            if found:
                self.scrubbed_paths.add(found[0])
            self._scrubbed[path, entry] = found or (path, entry)
        return self._scrubbed[path, entry]

    def _scrub(self, path: str, entry: Entry) -> tuple[str, Entry] | None:
        data = self._git.objects.read(entry.sha)
        if not self._scrubber.may_be_in(data):
            return None
        try:
            document = documents.load(path, data)
        except InvalidDocument:  # a broken file, or one that is no document
            text = data.decode("utf-8", "surrogateescape")
            clean = self._scrubber.text(text).encode("utf-8", "surrogateescape")
            return (
                None
                if clean == data
                else (path, Entry(entry.mode, self._git.objects.add(BLOB, clean)))
            )
        scrubbed = self._scrubber.data(document)
        if (
            scrubbed == document
            and self._scrubber.text(data.decode("utf-8", "replace")).encode() == data
        ):
            return None
        if layout.kind_of(path) == "memory":
            scrubbed["key"] = self._scrubber.key(document["key"])
            path = layout.memory_path(scrubbed["key"])
        try:
            if any(
                scrubbed.get(field) != document.get(field) for field in ("status", "issue_type")
            ):
                raise InvalidDocument("it is in the status or the type")
            return path, store_document(self._git, path, scrubbed)
        except InvalidDocument as error:
            raise Refused(
                f"Without that text, {path} would not be valid: {error.message}",
                "Give the whole secret, and nothing that bd's own fields hold.",
                code="cannot_redact",
            ) from None

    def _merged(self, path: str, base: Entry, ours: Entry, theirs: Entry) -> Entry:
        """Our change of a file that the rewrite changed too. What it removed stays removed."""
        if base == theirs:
            return ours
        with suppress(InvalidDocument):
            old, mine, new = (read_document(self._git, path, it) for it in (base, ours, theirs))
            for field in APPEND_ONLY_FIELDS:
                mine[field] = added(old, mine, field)
            return store_document(
                self._git, path, MERGERS[layout.kind_of(path) or ""](old, mine, new)
            )
        return theirs


def is_rewrite(git: Database, ours: str, theirs: str) -> bool:
    """Whether `theirs` has other commits for some of the same changes."""
    return bool(_copies(git, ours, theirs)[1])


def _copies(git: Database, ours: str, theirs: str) -> tuple[dict[str, str], dict[str, str]]:
    """The operation of each commit that only `ours` has, and their copy of those that have one."""
    git.objects.flush()
    own = log.operations(git.repository, ours, without=theirs)
    known = (
        {name: sha for sha, name in log.operations(git.repository, theirs).items()} if own else {}
    )
    pairs = {sha: known[name] for sha, name in own.items() if name in known}
    # Only operation ids are sure to be unique.
    return own, pairs if any(own[sha].isalnum() for sha in pairs) else {}


def follow_rewrite(git: Database, ours: str, theirs: str) -> str:
    """`ours`; or, if `theirs` is a rewrite of its history, its own commits copied onto that."""
    own, pairs = _copies(git, ours, theirs)
    if not pairs:
        return ours
    # A change that is missing before one that was kept was left out on purpose.
    left_out = reachable(
        pairs, lambda sha: [it for it in git.commits.read(sha).parents if it in own]
    )
    rewriter = Rewriter(git, _what_was_replaced(git, pairs), dict(pairs))
    for sha in own:
        if sha not in left_out:
            rewriter.copy(sha, onto_other_content=True)
        elif sha not in pairs:
            parents = git.commits.read(sha).parents
            rewriter.copies[sha] = (
                rewriter.copies.get(parents[0], parents[0]) if parents else theirs
            )
    return rewriter.copies[ours]


def drop_old_history(branch: Branch, old_tips: list[str]) -> None:
    """Remove this clone's copies of a history that was replaced. The caller holds the lock."""
    repository, tip = branch.repository, branch.tip() or ""
    refs = [branch.ref, *repository.refs_below(SEEN_REFS)]
    refs = [ref for ref in refs if ref.endswith(f"/{branch.name}")]
    refs += [f"refs/remotes/{remote}/{branch.name}" for remote in branch.sharing.holders()]
    for ref in [*refs, *repository.refs_below(INCOMING)]:
        if (old := repository.read_ref(ref)) and not repository.is_ancestor(old, tip):
            old_tips.append(old)
            repository.delete_ref(ref)
    for name in branch.state.names(""):
        if name.startswith("index-"):  # also that of an older release
            branch.state.remove(name)
    branch.git.objects.close()
    if not purge(repository, old_tips, refs):
        branch.session.warn_once(
            "Part of the old history is still in this repository, because a branch, a tag or "
            f"a reflog leads to it. `git for-each-ref --contains {old_tips[0][:12]}` may name it."
        )


def _what_was_replaced(git: Database, pairs: dict[str, str]) -> Scrubber:
    """The secret, so that unpushed changes do not bring it back. It came in with the first pair."""
    found: dict[str, str] = {}
    listing = list(pairs.items())
    for old, new in dict([listing[0], listing[-1]]).items():
        for path, _, _ in git.changes(old, new):
            found |= replacements(document_at(git, old, path), document_at(git, new, path))
    return Scrubber(found)
