"""A branch and a worktree for each issue, and the way from there to the default branch."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
import threading
import time
from contextlib import suppress

from bd.errors import NoLedger, Refused, RemoteError, StorageError
from bd.git.code_history import CodeHistory
from bd.git.network import Limits, Silent, run_watched
from bd.git.process import Completed, text_of, words_of
from bd.git.repository import Repository, git_failure
from bd.model import addresses
from bd.model.commit_messages import Commit

BRANCH = "bd/{id}"

_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
# The user's settings must not stash files, reorder commits or move other branches.
_REBASE = ("-c", "rebase.updateRefs=false", "rebase", "--no-autostash", "--no-autosquash")
_ADD_TRAILER = (
    "git log -1 --no-show-signature --format=%B"
    ' | git interpret-trailers --no-divider --if-exists addIfDifferent --trailer "$BD_TRAILER"'
    " | git commit --quiet --amend --allow-empty --no-verify --cleanup=whitespace --file -"
)
# Without a remote, the default branch may be checked out. Git then refuses unless that is clean.
_INTO_CHECKOUT = "--receive-pack=git -c receive.denyCurrentBranch=updateInstead receive-pack"


class Worktrees:
    """The worktrees in one folder. `upstream` is the default branch, as in origin/main."""

    def __init__(
        self, path: str, folder: str, ledger_remote: str | None, ledger_branch: str, timeout: float
    ) -> None:
        self.repository = repository = Repository(path)
        self.code = CodeHistory(repository, ledger_branch)
        self.folder = folder
        self._limits = Limits(timeout, may_prompt=False)
        # The ledger may have a remote of its own, which holds no code.
        remotes = [name for name in (ledger_remote, "origin") if name in repository.remotes]
        for remote in remotes or (None,):
            if default := self.code.default_branch(remote):
                break
        else:
            raise Refused(
                "bd cannot tell which is the default branch, from which worktrees start",
                "Commit and push it, and run `git fetch`; or name it with "
                "`git config bd.defaultBranch NAME`.",
                code="no_default_branch",
            )
        for name in filter(None, (ledger_remote, remote)):
            _refuse_relative_url(repository, name)
        self.remote, self.upstream = remote, default[0]
        self.target = "refs/heads/" + self.upstream.removeprefix(f"{remote}/" if remote else "")
        self.ref = f"refs/remotes/{self.upstream}" if remote else self.target
        # Git stumbles over a worktree that another git is adding or removing.
        self.turn = threading.Lock()
        self._fetched_at = 0.0

    def fetch(self) -> str:
        """The tip of the default branch now. Threads that ask together share one fetch."""
        asked = time.monotonic()
        with self.turn:
            if self.remote and self._fetched_at < asked:
                began = time.monotonic()
                if (done := self.fetch_ref(f"+{self.target}:{self.ref}")).returncode:
                    raise RemoteError(
                        f"Cannot fetch {self.upstream}: {words_of(done.stderr)}",
                        f"Check that `git fetch {self.remote}` works, then try again.",
                    )
                self._fetched_at = began
        return self.tip()

    def tip(self) -> str:
        return self.repository.output("rev-parse", "--verify", self.ref)

    def fetch_ref(self, refspec: str) -> Completed:
        return _transfer(self.repository, self._limits, *_FETCH, "--", str(self.remote), refspec)

    def holds(self, commit: str) -> bool:
        """Whether the default branch had the commit when it was last fetched."""
        return self.code.is_ancestor(commit, self.ref)

    def issue_ids(self) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(self.folder)
        return []


class Worktree:
    """One issue's branch and folder. Neither need exist before `open`."""

    def __init__(self, worktrees: Worktrees, issue_id: str) -> None:
        self._all = worktrees
        self.path = os.path.join(worktrees.folder, issue_id)
        self.branch = BRANCH.format(id=issue_id)
        self._ref = f"refs/heads/{self.branch}"
        self._opened: Repository | None = None

    def move_stray(self) -> str | None:
        """Move away a folder that is no worktree of this clone, and return where it is now."""
        if not os.path.isdir(self.path):
            return None
        with suppress(NoLedger, StorageError):
            if self._repository:
                return None
        self._opened, aside = None, f"{self._all.folder}-strays"
        os.makedirs(aside, exist_ok=True)
        return shutil.move(self.path, tempfile.mkdtemp(dir=aside))

    def open(self, *, may_be_pushed: bool) -> None:
        """Go on with the worktree or the branch, if there is one, or start from the default."""
        repository = self._all.repository
        if os.path.isdir(self.path):
            return
        with self._all.turn:
            if self.tip():
                repository.run("worktree", "remove", self.path)  # someone deleted the folder
            elif may_be_pushed and self._all.remote:
                self._all.fetch_ref(f"{self._ref}:{self._ref}")
            fresh = ("--no-track", "-b", self.branch, self.path, self._all.ref)
            start = (self.path, self.branch) if self.tip() else fresh
            repository.output("worktree", "add", "--quiet", *start)

    def tip(self) -> str | None:
        return self._all.repository.read_ref(self._ref)

    def commits(self) -> list[Commit]:
        """What the branch has and the default branch lacks."""
        return self._all.code.commits([self._ref, f"^{self._all.ref}"])

    def is_on_branch(self) -> bool:
        return text_of(self._repository.run("symbolic-ref", "-q", "HEAD").stdout) == self._ref

    def uncommitted(self) -> list[str]:
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        if (done := self._repository.run(*status)).returncode:
            raise git_failure(done)
        return [text_of(entry[3:]) for entry in done.stdout.split(b"\0")[:-1]]

    def is_clean(self) -> bool:
        return self.is_on_branch() and not self.uncommitted()

    def rebase(self, onto: str) -> list[str]:
        """Rebase the branch. If files conflict, leave it as it was and return their names."""
        return self._rebase(onto)

    def add_trailer(self, trailer: str) -> list[str]:
        """Add a trailer to each of `commits`, by a rebase. Returns any files that conflict."""
        return self._rebase("--keep-base", "--exec", _ADD_TRAILER, self._all.ref, trailer=trailer)

    def push(self, commit: str, seconds: float) -> str | None:
        """Move the default branch forward to the commit, or return git's error message."""
        place = ("--", self._all.remote) if self._all.remote else (_INTO_CHECKOUT, "--", ".")
        done = _transfer(
            self._repository,
            Limits(seconds, may_prompt=False),
            *("push", "--progress", "--no-follow-tags", *place, f"{commit}:{self._all.target}"),
        )
        return words_of(done.stderr) or "git push failed" if done.returncode else None

    def remove(self, *, merged: str | None, keep_unmerged: bool) -> None:
        """Remove the worktree if it is clean, and then the branch if it is merged.

        `merged` is a commit whose work is known to be there, perhaps as a squash.
        """
        tip = self.tip()
        if tip is None or not os.path.isdir(self.path) or not self.is_clean():
            return
        is_merged = tip == merged or self._all.holds(tip)
        if is_merged or not keep_unmerged:
            with self._all.turn:
                is_gone = not self._all.repository.run("worktree", "remove", self.path).returncode
                if is_gone and is_merged:
                    self._all.repository.run("update-ref", "-d", self._ref, tip)

    @property
    def _repository(self) -> Repository:
        self._opened = found = self._opened or Repository(self.path)
        # Without its .git file, git would find a repository further up.
        if not os.path.samefile(found.common_dir, self._all.repository.common_dir):
            raise StorageError(f"{self.path} is no worktree of this clone", "Move it away.")
        return found

    def _rebase(self, *arguments: str, trailer: str = "") -> list[str]:
        repository = self._repository
        done = repository.run(*_REBASE, *arguments, environment={"BD_TRAILER": trailer})
        if not done.returncode:
            return []
        conflicts = repository.output("diff", "-z", "--name-only", "--diff-filter=U")
        repository.run("rebase", "--abort")
        if not conflicts:
            raise git_failure(done)
        return conflicts.split("\0")[:-1]


def _refuse_relative_url(repository: Repository, remote: str) -> None:
    """Refuse a relative URL, which git would resolve from each worktree, and so not find."""
    address = addresses.parse(repository.url_of(remote))
    if not address.start and not os.path.isabs(path := os.path.expanduser(address.path)):
        whole = os.path.abspath(os.path.join(repository.work_tree or repository.git_dir, path))
        raise Refused(
            f"The URL of {remote} is a relative path, which leads elsewhere from a worktree",
            f"Run `git remote set-url {shlex.join([remote, whole])}`.",
            code="relative_remote",
        )


def _transfer(repository: Repository, limits: Limits, *arguments: str) -> Completed:
    try:
        return run_watched(repository, limits, arguments, None)
    except Silent as error:
        return Completed(1, b"", str(error).encode())
