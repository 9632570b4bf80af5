"""bd's own checkouts, which no agent touches: changes are stacked and checked in them."""

from __future__ import annotations

import os
import shlex
import tempfile
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from bd.git.changes import Change, as_one_commit, paths_between
from bd.git.network import Limits
from bd.git.repository import Repository, git_failure
from bd.git.target import Target, add_worktree, remove_worktree

# Turn off the user's hooks, rerere and sparse patterns, which could change bd's results.
_PLAINLY = (
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "rerere.enabled=false"),
    *("-c", "core.sparseCheckout=false"),
)
_PICK = (*_PLAINLY, "cherry-pick", "--keep-redundant-commits", "--allow-empty-message")
# A merge driver that reports a conflict unless the file has the change's edits already.
_HAS_EDITS = "git merge-file -p %A %O %B | cmp -s - %A"
# Updates one level of submodules. `--init` and `sync` would write to the config that the checkout
# shares with the user. `--checkout` keeps `update = !command` from running, but overrides `none`.
_UPDATE = r"""
git config -f .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | {
    while read -r key; do
        key=${key%.path}
        mode=$(git config "$key.update" || git config -f .gitmodules "$key.update")
        [ "$mode" != none ] || set -- "$@" -c "$key.active=false"
    done
    git -c submodule.active=. "$@" submodule update --force --checkout
}"""
# A submodule's clone, with its config, belongs to the checkout alone.
_IN_SUBMODULE = f"git -c submodule.active=. submodule --quiet sync && {_UPDATE} && git clean -ffdxq"
# A command for sh. It makes each submodule what the checkout records, and nothing more.
UPDATE_SUBMODULES = (
    f"{_UPDATE} && git submodule --quiet foreach --recursive sh -c {shlex.quote(_IN_SUBMODULE)}"
)
NO_PROMPTS = Limits(0, may_prompt=False).environment()


class Layer(NamedTuple):
    """The commit and tree that result from putting a change on top of another commit."""

    commit: str
    tree: str


class Checkout:
    def __init__(self, target: Target, path: str) -> None:
        self.path = path
        self._target = target
        self._repository: Repository | None = None
        self._stacked: str | None = None  # the commit that `stack` has left checked out
        self._gitmodules = b""  # the id of .gitmodules at the last reset

    def reset(self, commit: str) -> Repository:
        """Leave exactly the commit's files in the folder, whatever ran there before."""
        self._stacked = None
        switch = (*_PLAINLY, "checkout", "-qf", "--detach", "--no-recurse-submodules", commit)
        blob = self._target.repository.run("rev-parse", "-q", "--verify", f"{commit}:.gitmodules")
        if blob.stdout != self._gitmodules:  # the submodules' clones may have other URLs
            self._repository, self._gitmodules = None, blob.stdout
        if (repository := self._repository) and not (
            repository.run(*switch).returncode or repository.run("clean", "-ffdxq").returncode
        ):
            return repository
        add_worktree(self._target.repository, self.path, "--detach", commit, options=_PLAINLY)
        self._repository = Repository(self.path)
        return self._repository

    def remove(self) -> None:
        remove_worktree(self._target.repository, self.path)

    def stack(self, change: Change, issue_id: str, onto: str) -> Layer | list[str] | None:
        """Put the change on `onto`. On a conflict, returns the files; if it adds nothing, None.

        The result has the tree of a three-way merge from the change's base. It keeps the change's
        own commits if replaying them gives that same tree, and otherwise it is one commit.
        """
        if onto == change.base and change.is_straight:
            return Layer(change.tip, change.tree)
        is_single = len(change.commits) == 1 and change.is_straight
        whole = change.tip if is_single else as_one_commit(self._target, change, issue_id)
        merged = self._pick([whole], onto)
        if not isinstance(merged, list) and (lost := self._discarded(change, whole, onto, merged)):
            return lost
        own = [commit.sha for commit in change.commits if len(commit.parents) == 1]
        if isinstance(merged, Layer) and own and not is_single:
            replayed = self._pick(own, onto)
            if isinstance(replayed, Layer) and replayed.tree == merged.tree:
                return replayed
        return merged

    def merge(self, onto: str, other: str, message: str | None) -> str | list[str]:
        """A merge commit of the two, unless there is no `message`. On a conflict, the files."""
        repository = self.reset(onto)
        _remove_modified(repository, self.path)
        merge = ("merge", "--quiet", "--no-ff", "--no-squash", "--no-verify-signatures")
        how = ("--commit", "-m", message) if message else ("--no-commit",)
        if (done := repository.run(*_PLAINLY, *merge, *how, other)).returncode:
            if not (unmerged := _unmerged(repository)):
                raise git_failure(done)
            return unmerged
        return repository.output("rev-parse", "HEAD")

    def _discarded(self, change: Change, whole: str, onto: str, merged: Layer | None) -> list[str]:
        """The files in which a merge driver, as with `merge=ours`, kept none of the change."""
        keys = self._target.repository.config_keys()
        if not (drivers := [key for key in keys if fnmatchcase(key, "merge.*.driver")]):
            return []
        changed = set(paths_between(self._target, onto, merged.commit) if merged else ())
        if changed.issuperset(change.paths):
            return []
        options = [word for key in drivers for word in ("-c", f"{key}={_HAS_EDITS}")]
        lacking = self._pick([whole], onto, *options)
        return [it for it in lacking if it not in changed] if isinstance(lacking, list) else []

    def _pick(self, commits: list[str], onto: str, *options: str) -> Layer | list[str] | None:
        repository = self._repository if self._stacked == onto else None
        repository = repository or self.reset(onto)
        self._stacked = None
        for commit in commits:
            _remove_modified(repository, self.path)
            if (done := repository.run(*options, *_PICK, "--cleanup=verbatim", commit)).returncode:
                unmerged = _unmerged(repository)
                repository.run("cherry-pick", "--quit")
                if not unmerged:
                    raise git_failure(done)
                return unmerged
        trees = ("HEAD^{tree}", f"{onto}^{{tree}}")
        self._stacked, tree, before = repository.output("rev-parse", "HEAD", *trees).split()
        return None if tree == before else Layer(self._stacked, tree)


def conflicts_between(target: Target, one: str, other: str) -> list[str]:
    """The files in which two commits conflict. Git 2.31 can tell that only in a checkout."""
    with tempfile.TemporaryDirectory(prefix="bd-", ignore_cleanup_errors=True) as folder:
        checkout = Checkout(target, os.path.join(folder, "merge"))
        try:
            merged = checkout.merge(one, other, None)
        finally:
            checkout.remove()
    return merged if isinstance(merged, list) else []


def _unmerged(repository: Repository) -> list[str]:
    return repository.output("diff", "-z", "--name-only", "--diff-filter=U").split("\0")[:-1]


def _remove_modified(repository: Repository, folder: str) -> None:
    """Git refuses to merge into a modified file, but not into a missing one.

    A file that was committed before its `eol` or `filter` attribute is modified in any checkout.
    """
    for name in repository.run("ls-files", "-z", "--modified").stdout.split(b"\0")[:-1]:
        with suppress(OSError):  # it is gone already, or is a submodule
            os.unlink(os.path.join(folder, os.fsdecode(name)))
