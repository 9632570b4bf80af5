"""Rewriting the ledger's history, and following a rewrite that someone else made.

A commit keeps its operation id through any rewrite. That tells a rewrite, where the same changes
have other commits, from a rewind, where changes are missing.
"""

from __future__ import annotations

import re
from contextlib import suppress

from bd.errors import InvalidDocument, Refused
from bd.formats import decoding, documents, layout
from bd.git import log
from bd.git.database import Database
from bd.git.objects import BLOB
from bd.git.purge import purge
from bd.git.repository import INCOMING
from bd.git.trees import FOLDER_MODE, Entry
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS
from bd.model.graph import reachable
from bd.model.merge import MERGERS
from bd.model.secrets import Scrubber, replacements
from bd.model.values import sha256_of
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
        subject, joint, rest = commit.message.partition("\n")
        message = self._scrubber.text(self._scrubber.subject(subject) + joint + rest)
        has_secret = message != commit.message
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
        self.copies[sha] = sha
        if (tree, parents, message) != (commit.tree, commit.parents, commit.message):
            if not log.operation_in(message):
                message = f"{message.rstrip()}\n\nOperation: {_operation_for(sha)}\n"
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
            document = documents.load(path, data)
        except InvalidDocument:  # a broken file, or one that is no document
            document = {}
        text = data.decode("utf-8", "surrogateescape")
        if not decoding.is_utf8(data):
            with suppress(InvalidDocument):
                text = decoding.decode(data)
        clean, scrubbed = self._scrubber.text(text), self._scrubber.data(document)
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


def repointed(message: str, copies: dict[str, str]) -> str:
    """The message with each commit that it names, as in `Undoes: SHA`, replaced by its copy."""
    return re.sub(r"\b[0-9a-f]{40,64}\b", lambda it: copies.get(it[0], it[0]), message)


def _operation_for(sha: str) -> str:
    """The id of the copy of a commit that has none. It must not reveal the commit to be fetched."""
    return sha256_of(sha)[:16]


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
    names = {sha: name if name in known else _operation_for(sha) for sha, name in own.items()}
    pairs = {sha: known[name] for sha, name in names.items() if name in known}
    # Only operation ids are sure to be unique.
    return own, pairs if any(names[sha].isalnum() for sha in pairs) else {}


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
        changes = list(git.changes(old, new))
        paths = [(it.path, it.path) for it in changes if it.old and it.new]
        gone = [it.path for it in changes if not it.new]
        came = [it.path for it in changes if not it.old]
        if len(gone) == len(came) == 1:  # a memory whose key held the secret
            paths.append((gone[0], came[0]))
        for before, after in paths:
            found |= replacements(document_at(git, old, before), document_at(git, new, after))
    return Scrubber(found)
