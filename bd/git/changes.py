"""A change: the difference from a base, which is a commit of the target, to a branch's tip."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from bd.git.process import text_of
from bd.git.repository import Repository, git_failure
from bd.git.target import Target
from bd.model import commit_messages

_SUBMODULE_MODE = "160000"
_FORMAT = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B"


class OwnCommit(NamedTuple):
    """A commit of a change, with all that is needed to write a copy of it."""

    sha: str
    tree: str
    parents: list[str]
    author: dict[str, str]  # GIT_AUTHOR_NAME and the like
    message: str


class Change(NamedTuple):
    base: str
    tip: str
    commits: list[OwnCommit]  # from the base to the tip, oldest first
    paths: list[str]  # empty if the tip has the same files as the base
    moves_submodule: bool

    @property
    def tree(self) -> str:
        return self.commits[-1].tree

    @property
    def is_straight(self) -> bool:
        """Whether the commits lead from the base to the tip with no merge."""
        return all(len(commit.parents) == 1 for commit in self.commits)


def read_change(target: Target, base: str, tip: str) -> Change:
    repository = target.repository
    listing = ("--reverse", "--topo-order", "--no-show-signature", "--encoding=UTF-8", "--date=raw")
    fields = iter(_exactly(repository, "log", "-z", *listing, _FORMAT, f"{base}..{tip}", "--"))
    commits = [
        OwnCommit(sha, tree, parents.split(), _author(name, email, date), message)
        for sha, tree, parents, name, email, date, message in zip(*[fields] * 7, strict=False)
    ]
    entries = _diff(target, base, tip)
    new_modes = [entry.split()[1] for entry in entries[:-1:2]]
    return Change(base, tip, commits, entries[1::2], _SUBMODULE_MODE in new_modes)


def paths_between(target: Target, one: str, other: str) -> list[str]:
    return _diff(target, "--name-only", one, other)[:-1]


def bases_of(target: Target, tip: str, known: Sequence[str]) -> list[str]:
    """The newest commits of the target that `tip` holds. `known` are the target's past tips."""
    return text_of(target.repository.run("merge-base", "--all", tip, *known).stdout).split()


def base_of(target: Target, tip: str, known: Sequence[str]) -> str | None:
    found = bases_of(target, tip, known)
    if len(found) > 1:  # the branch holds the target as it is, and also as it was before a rewrite
        return target.code.merge_base(tip, target.tip())
    return found[0] if found else None


def removed_commit_in(target: Target, change: Change, known: Sequence[str]) -> str | None:
    """A commit that was removed from the target by force, and that the change has or copies."""
    code = target.code
    if not (removed := code.shas([*known, f"^{target.tip()}", f"^{change.base}"])):
        return None
    own = [commit.sha for commit in change.commits]
    patches = set(code.patch_ids(own).values())
    copied = [sha for sha, patch in code.patch_ids(removed).items() if patch in patches]
    return next((sha for sha in removed if sha in own or sha in copied), None)


def is_repeat(target: Target, change: Change, earlier: Change) -> bool:
    """Whether `change` is `earlier` again: it leaves the same files, or has the same edits."""
    differing = paths_between(target, earlier.tip, change.tip)
    if {*earlier.paths, *change.paths}.isdisjoint(differing):
        return True
    return change.base != earlier.base and _edits(target, change) == _edits(target, earlier)


def hash_of_edits(target: Target, change: Change) -> str:
    patch = "\n".join(_edits(target, change))
    return hashlib.sha256(patch.encode("utf-8", "surrogateescape")).hexdigest()


def _edits(target: Target, change: Change) -> list[str]:
    """The change's patch, without what a clean rebase alters. Unlike a patch id, it has whitespace.

    One line of context tells where each edit is. A rebase that altered that line would conflict.
    """
    patch = "\0".join(_diff(target, "--patch", "--text", "-U1", change.base, change.tip))
    return [line for line in patch.split("\n") if not line.startswith(("@@ ", "index "))]


def with_conflict_markers(target: Target, change: Change) -> list[str]:
    """The files to which the change adds conflict markers. Moving markers adds none."""

    def count(commit: str, path: str) -> int:
        text = target.repository.run("cat-file", "blob", f"{commit}:{path}").stdout
        sizes = map(len, re.findall(rb"(?m)^(>{7,}) ", text))
        # A closing marker with no other marker of its size may be only a quotation.
        return sum(bool(re.search(rb"(?m)^(<{%d} |={%d}\r?$)" % (n, n), text)) for n in sizes)

    suspects = _diff(target, "--name-only", "--text", "-G^>{7,} ", change.base, change.tip)[:-1]
    added = {path: count(change.tip, path) - count(change.base, path) for path in suspects}
    return [path for path in suspects if added[path] > 0] if sum(added.values()) > 0 else []


def linked(target: Target, change: Change, issue_id: str, published: str | None) -> Change:
    """The change with `Refs: ID` added to its commits. Their trees and their merges stay.

    Commits up to `published` stay as they are, since others may have built on them.
    """
    fixed = set(target.code.shas([published, f"^{change.base}"])) if published else set()
    copies: dict[str, str] = {}
    commits = []
    for commit in change.commits:
        parents, message = [copies.get(it, it) for it in commit.parents], commit.message
        is_linked = issue_id.lower() in commit_messages.kinds_by_key(message)
        if not (is_linked or len(parents) > 1 or commit.sha in fixed):
            message = target.code.with_trailer(message, f"Refs: {issue_id}")
        if (parents, message) != (commit.parents, commit.message):
            copy = commit._replace(parents=parents, message=message)
            copies[commit.sha] = write_commit(target.repository, copy)
            commit = copy._replace(sha=copies[commit.sha])
        commits.append(commit)
    return change._replace(tip=commits[-1].sha, commits=commits)


def as_one_commit(target: Target, change: Change, issue_id: str) -> str:
    """A commit on the base that holds the whole change, with the messages of its commits."""
    told = [commit for commit in change.commits if len(commit.parents) == 1] or change.commits
    trailer = f"Refs: {issue_id}"
    texts = (commit.message.replace(f"\n{trailer}\n", "\n").strip() for commit in told)
    message = target.code.with_trailer("\n\n".join(texts) + "\n", trailer)
    whole = OwnCommit("", change.tree, [change.base], told[0].author, message)
    return write_commit(target.repository, whole)


def commit_that_brought(target: Target, change: Change, tip: str) -> str:
    """The commit by which the change, or one just like it, came into `tip`."""
    if target.code.is_ancestor(change.tip, tip):
        return change.tip
    paths = "".join(f":(literal){path}\n" for path in change.paths if "\n" not in path)
    request = f"{tip}\n--\n{paths}".encode("utf-8", "surrogateescape")
    touching = target.repository.output("rev-list", "-n100", "--stdin", stdin=request).split()
    code = target.code
    wanted = {
        code.combined_patch_id(change.base, change.tip),
        *code.patch_ids([change.tip]).values(),
    }
    alike = (sha for sha, patch in code.patch_ids(touching).items() if patch in wanted)
    return next(alike, touching[0] if touching else tip)


def empty_commit_on(target: Target, base: str, issue_id: str) -> str:
    """An empty commit to test a hook with. It has `base`'s message, which a hook should accept."""
    [model] = target.code.read([base])
    message = target.code.with_trailer(model.message, f"Refs: {issue_id}")
    return write_commit(target.repository, OwnCommit("", f"{base}^{{tree}}", [base], {}, message))


def write_commit(repository: Repository, commit: OwnCommit) -> str:
    parents = [word for parent in commit.parents for word in ("-p", parent)]
    signing = ["-S"] if repository.config_flag("commit.gpgsign") else []
    return repository.output(
        *("-c", "i18n.commitEncoding=UTF-8", "commit-tree", *signing, *parents, commit.tree),
        stdin=commit.message.encode("utf-8", "surrogateescape"),
        environment=commit.author,
    )


def _author(name: str, email: str, date: str) -> dict[str, str]:
    return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}


def _diff(target: Target, *arguments: str) -> list[str]:
    whole = ("--no-renames", "--ignore-submodules=none")
    return _exactly(target.repository, "diff-tree", "-r", "-z", *whole, *arguments)


def _exactly(repository: Repository, *arguments: str) -> list[str]:
    """Git's output, split at its NULs, with no byte lost."""
    if (done := repository.run(*arguments)).returncode:
        raise git_failure(done)
    return done.stdout.decode("utf-8", "surrogateescape").split("\0")
