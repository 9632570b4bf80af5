"""An issue's branch and worktree, in which its agent works.

bd never rebases, resets or checks there. It only moves the branch forward, or to a copy with the
same files. For an agent that does not commit, it also begins a merge and commits what is left.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bd.errors import StorageError
from bd.git.process import Completed, text_of
from bd.git.repository import Repository, git_failure
from bd.git.target import UNDER_WAY, Target, add_worktree, remove_worktree

BRANCH = "bd/{id}"
# Commits what is staged, with the user's hooks and the message on stdin.
COMMIT = ("git", "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")

_STATUS = ("status", "--porcelain=v2", "--branch", "-z", "--no-renames", "--no-ahead-behind")
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class FolderState(NamedTuple):
    branch: str  # or "(detached)"
    head: str
    uncommitted: dict[str, int]  # each file's mtime in nanoseconds, or 0 if it is deleted


class Worktree:
    """Neither the branch nor the folder need exist before `open`."""

    def __init__(self, target: Target, folder: Path, issue_id: str) -> None:
        self.path = str(folder / issue_id)
        self.branch = BRANCH.format(id=issue_id)
        self._target = target
        self._repository = target.repository
        self._ref = f"refs/heads/{self.branch}"
        # This file exists while the worktree is being made, so before any agent has run in it.
        self._unfinished = folder / f".{issue_id}.new"

    def tip(self) -> str | None:
        return self._repository.read_ref(self._ref)

    def find(self) -> bool:
        """Whether the worktree exists. If it is in another of bd's folders, `path` is updated."""
        if not os.path.isdir(self.path) and self.tip():
            elsewhere = self._target.checkout_of(self.branch)
            if elsewhere and Path(elsewhere).parents[1:2] == Path(self.path).resolve().parents[1:2]:
                self.path = elsewhere
        return os.path.isdir(self.path) and not self._unfinished.exists()

    def move_stray(self) -> str | None:
        """Move away a folder that is no worktree of this clone, and return where it is now."""
        if not self.find() or self._git_dir():
            return None
        aside = f"{os.path.dirname(self.path)}-strays"
        os.makedirs(aside, exist_ok=True)
        return shutil.move(self.path, tempfile.mkdtemp(dir=aside))

    def open(self, start: str) -> None:
        """Make the worktree if there is none, and the branch at `start` if there is none."""
        self._remove_stale_locks()
        if self.find():
            return
        if not self.tip():
            self._make_branch(start)
        self._unfinished.parent.mkdir(parents=True, exist_ok=True)
        self._unfinished.touch()
        add_worktree(self._repository, self.path, self.branch)
        self._unfinished.unlink()

    def state(self) -> FolderState | None:
        """None if git can no longer read the worktree."""
        done = self._run(*_STATUS, "--untracked-files=all", "--ignore-submodules=none")
        return None if done.returncode else _state_in(self.path, done)

    def fast_forward(self, commit: str) -> bool:
        merge = ("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore")
        return not self._run(*merge, commit).returncode

    def switch(self, *, to_branch: bool) -> None:
        """Go back to the branch, or else stay on its commit without holding it."""
        self._run("switch", "--quiet", "--no-guess", self.branch if to_branch else "--detach")

    def begin_merge(self, commit: str) -> bool:
        """Merge into the files, conflicts and all, but make no commit. False if git refuses."""
        options = ("--no-commit", "--no-ff", "--no-autostash", "--no-overwrite-ignore")
        self._run("merge", "--quiet", "--no-squash", "--no-verify-signatures", *options, commit)
        return self.under_way() == ["MERGE_HEAD"]

    def conflicts(self) -> list[str]:
        return self._paths("diff", "--name-only", "--diff-filter=U")

    def new_files(self) -> set[str]:
        """The files, staged or not, that neither HEAD nor a commit that is being merged has."""
        added = ("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=A")
        staged = set(self._paths(*added))
        if staged and self.under_way():
            staged &= set(self._paths(*added, "MERGE_HEAD"))
        return staged.union(self._paths("ls-files", "--others", "--exclude-standard"))

    def stage_all(self, *, but: Iterable[str]) -> bool:
        """False if git refuses, as it does for a nested repository without a commit."""
        wanted = "\0".join([".", *(f":(exclude,literal){path}" for path in but)])
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        return not self._run("add", "--all", *from_stdin, stdin=os.fsencode(wanted)).returncode

    def _paths(self, *command: str) -> list[str]:
        return list(map(os.fsdecode, self._run(*command, "-z").stdout.split(b"\0")[:-1]))

    def replace_tip(self, old: str, new: str) -> None:
        """Move the branch to a commit with the same files."""
        self._repository.output("update-ref", "-m", "bd: link the issue", self._ref, new, old)

    def commits_made(self) -> list[str]:
        """The commits that the reflog says were committed or picked on the branch, newest first."""
        log = self._repository.run("log", "--walk-reflogs", "--format=%H %gs", self._ref, "--")
        entries = (line.split(" ", 1) for line in text_of(log.stdout).splitlines())
        return [sha for sha, *what in entries if "".join(what).startswith(("commit", "cherry"))]

    def has_held(self, commit: str) -> bool:
        return has_held(self._repository, self._ref, commit)

    def under_way(self) -> list[str]:
        """Git's markers of a merge, a rebase or the like that is half done."""
        folder = self._git_dir() or self.path
        return [name for name in UNDER_WAY if os.path.exists(os.path.join(folder, name))]

    def has_ignored_files(self) -> bool:
        ignored = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        return self.find() and bool(self._run(*ignored).stdout)

    def used_by_person(self) -> str | None:
        """The folder of someone else's checkout that has the branch."""
        self.find()
        used = self._target.checkout_of(self.branch) if self.tip() else None
        is_own = used and os.path.realpath(used) == os.path.realpath(self.path)
        return used if used and os.path.isdir(used) and not is_own else None

    def has_submodule_clones(self) -> bool:
        return os.path.isdir(os.path.join(self._git_dir() or self.path, "modules"))

    def remove(self, with_branch_at: str | None) -> None:
        """Remove the worktree with all that is in it, and the branch if it is at that commit."""
        remove_worktree(self._repository, self.path)
        if with_branch_at:
            self._repository.run("update-ref", "-d", self._ref, with_branch_at)

    def _git_dir(self) -> str | None:
        """Git's own folder for the worktree, if that belongs to this clone."""
        with suppress(OSError, ValueError):
            named = Path(self.path, ".git").read_text().strip().removeprefix("gitdir: ")
            folder = Path(self.path, named).resolve()
            if folder.is_dir() and folder.parents[1].samefile(self._repository.common_dir):
                return str(folder)
        return None

    def _make_branch(self, start: str) -> None:
        if (done := self._repository.run("update-ref", self._ref, start, "")).returncode:
            raise StorageError(
                f"A worktree cannot be made: {git_failure(done).message}",
                "If a branch is in the way, rename it. Then run `bd work` again.",
                code="no_worktree",
            )

    def _remove_stale_locks(self) -> None:
        """No job runs on the issue now, so any such lock was left by one that was killed."""
        with suppress(FileNotFoundError, NotADirectoryError):
            Path(self._repository.common_dir, f"{self._ref}.lock").unlink()
        for name in ("index.lock", "HEAD.lock") if (folder := self._git_dir()) else ():
            Path(str(folder), name).unlink(missing_ok=True)

    def _run(self, *arguments: str, stdin: bytes = b"") -> Completed:
        place = ("-C", self.path, f"--git-dir={self.path}/.git", f"--work-tree={self.path}")
        return self._repository.run(*place, *arguments, stdin=stdin)


def has_held(repository: Repository, ref: str, commit: str) -> bool:
    """Whether the commit is in the branch, or was before a rebase or an amendment."""
    log = repository.run("rev-list", "--walk-reflogs", ref, "--")
    tips = "".join(f"^{tip}\n" for tip in [ref, *text_of(log.stdout).split()])
    return not repository.output("rev-list", "-n1", commit, "--stdin", stdin=tips.encode())


def state_of(repository: Repository) -> FolderState:
    """The state of the user's own folder. It takes no lock, so as not to block the user's git."""
    if repository.work_tree is None:
        return FolderState("", "", {})
    done = repository.run("--no-optional-locks", *_STATUS, "--untracked-files=all")
    if done.returncode:
        raise git_failure(done)
    return _state_in(repository.work_tree, done)


def has_work(repository: Repository, branch: str, default_tip: str) -> bool:
    """Whether the branch changes any file, or is checked out here with a file uncommitted."""
    state = state_of(repository)
    differs = repository.run("diff", "--quiet", f"{default_tip}...refs/heads/{branch}", "--")
    return differs.returncode == 1 or (state.branch == branch and bool(state.uncommitted))


def _state_in(folder: str, status: Completed) -> FolderState:
    headers, uncommitted = {}, {}
    for entry in map(os.fsdecode, status.stdout.split(b"\0")[:-1]):
        if entry.startswith("#"):
            _, name, headers[name] = entry.split(" ", 2)
            continue
        path = entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1]
        uncommitted[path] = 0
        with suppress(OSError):
            uncommitted[path] = os.lstat(os.path.join(folder, path)).st_mtime_ns
    return FolderState(headers["branch.head"], headers["branch.oid"], uncommitted)
