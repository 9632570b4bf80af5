"""The target: the branch from which jobs start, and into which their changes are merged."""

from __future__ import annotations

import copy
import os
import re
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from bd.errors import InvalidInput, Refused, RemoteError, StorageError
from bd.git.code_history import CodeHistory
from bd.git.network import Limits, Silent, run_watched
from bd.git.process import Completed, despite_races, meets_changing_worktree, text_of, words_of
from bd.git.repository import Repository, is_ref_name
from bd.model import addresses
from bd.model.text import quoted

_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
_PUSH = ("push", "--progress", "--no-follow-tags", "--recurse-submodules=no")
# What git says when another git process moves a ref at the same moment.
_REF_RACES = ("cannot lock ref", "unable to update local ref", "bad object")
_TRIES = 5
_CANNOT_WRITE = re.compile(
    "No space left|quota exceeded|Read-only file system|File too large|Permission denied"
    "|insufficient permission|unable to write"
)
# A line of a script, before any comment, that finds files by way of the git directory.
_USES_GIT_DIR = re.compile(rb"(?im)^(?:[^#\n]|(?<=\S)#)*?(?:(?<!\w)\.git\b|git[-_]dir)")
_FORMER_TIPS = 1000
UNDER_WAY = (
    *("rebase-merge", "rebase-apply", "sequencer"),
    *("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
)


class Target:
    """The default branch. For origin/main, that is its `name`, and its `branch` is main."""

    def __init__(
        self, path: str, ledger_remote: str | None, ledger_branch: str, timeout: float
    ) -> None:
        self.repository = repository = Repository(path)
        self.code = CodeHistory(repository, ledger_branch)
        self._ledger_branch = ledger_branch
        self._limits = Limits(timeout, may_prompt=False)
        # The ledger may have a remote of its own, which holds no code.
        remotes = [name for name in (ledger_remote, "origin") if name in repository.remotes]
        for remote in remotes or (None,):
            if default := self.code.default_branch(remote):
                break
        # `git fetch` never brings the branch to a bare clone, nor to a clone of another branch.
        chosen = repository.config("bd.defaultbranch") or ""
        if default:
            self.name = default[0]
        elif remote and is_ref_name(chosen):
            self.name = f"{remote}/{chosen}"
        else:
            raise Refused(
                "bd cannot tell which is the default branch, from which worktrees start",
                "Commit and push it if it is new, and name it with `git config bd.defaultBranch "
                "NAME`. For jobs that change no code, use --in-place.",
                code="no_default_branch",
            )
        self._remotes = list(filter(None, (ledger_remote, remote)))
        self.remote = remote
        self.branch = self.name.removeprefix(f"{remote}/" if remote else "")
        self._ref = f"refs/remotes/{self.name}" if remote else f"refs/heads/{self.branch}"
        self._fetching = threading.Lock()
        self._fetched_at = 0.0
        self._failure: tuple[float, RemoteError] | None = None  # of a fetch, with when it ended
        if not default:
            self.fetch()

    def beside(self, branch: str) -> Target:
        """Another branch of the same remote, as a target. It need not exist yet."""
        is_taken = branch in (self.branch, self._ledger_branch, "HEAD") or re.match(
            "bd(/|$)", branch
        )
        if is_taken or not is_ref_name(branch):
            raise InvalidInput(
                f"{quoted(branch)} cannot be a side branch",
                "Give --into a name such as night. For the default branch, leave it out.",
            )
        side = copy.copy(self)
        side.branch, side._fetching = branch, threading.Lock()
        side.name = f"{self.remote}/{branch}" if self.remote else branch
        side._ref = self._ref.removesuffix(self.branch) + branch
        side._fetched_at, side._failure = 0.0, None
        return side

    def fetch_if_there(self) -> str | None:
        with self._fetching:
            is_there = not self.remote or self._fetch(self.branch)
        return self.repository.read_ref(self._ref) if is_there else None

    def refuse_relative_urls(self) -> None:
        for name in self._remotes:
            _refuse_relative_url(self.repository, name)

    def tip(self) -> str:
        """The tip as this clone last saw it."""
        return self.repository.read_ref(self._ref) or self.repository.output("rev-parse", self._ref)

    def last_seen(self) -> str | None:
        """Like `tip`, for a side branch that may not exist yet."""
        return self.repository.read_ref(self._ref)

    def removed_tips(self, others: Iterable[str]) -> list[str]:
        """Tips that a force-push has removed, among those that this clone saw and the `others`."""
        walk = ("rev-list", "--walk-reflogs", f"--max-count={_FORMER_TIPS}", self._ref, "--")
        former = {*text_of(self.repository.run(*walk).stdout).split(), *others}
        request = "\n".join([*former, f"^{self._ref}", ""]).encode()
        gone = self.repository.output("rev-list", "--ignore-missing", "--stdin", stdin=request)
        return [commit for commit in gone.split() if commit in former]

    def fetch(self, since: float | None = None) -> str:
        """The tip now. A fetch that began after `since`, a monotonic time, is recent enough."""
        asked = time.monotonic() if since is None else since
        with self._fetching:
            if self.remote and self._fetched_at < asked:
                if self._failure and self._failure[0] > asked and not self._failure[1].may_pass:
                    raise self._failure[1]  # or each job that waits here would try in its turn
                began = time.monotonic()
                try:
                    if not self._fetch(self.branch):
                        raise self._no_branch()
                except RemoteError as error:
                    self._failure = time.monotonic(), error
                    raise
                self._fetched_at = began
        return self.tip()

    def fetch_branch(self, branch: str) -> str | None:
        """The tip of another branch on the remote, if it is there."""
        if not (self.remote and self._fetch(branch)):
            return None
        return self.repository.read_ref(f"refs/remotes/{self.remote}/{branch}")

    def fetch_commit(self, commit: str) -> None:
        """Try to fetch a commit whose branch is not known. Not every remote allows that."""
        if self.remote:
            fetch = [*_FETCH, "--no-recurse-submodules", "--", self.remote, commit]
            despite_races(lambda: self._transfer(fetch))

    def tree_of(self, commit: str) -> str:
        return self.repository.output("rev-parse", f"{commit}^{{tree}}")

    def holds(self, commit: str) -> bool:
        return self.code.is_ancestor(commit, self._ref)

    def rehearsal(self, old: str, new: str) -> list[str] | None:
        """A command that runs the user's pre-push hook for this push, and pushes nothing."""
        hooks = self.repository.hooks_folder()
        has_hook = os.access(os.path.join(hooks, "pre-push"), os.X_OK) or any(
            key.startswith("hook.") for key in self.repository.config_keys()
        )
        if not (self.remote and has_hook):
            return None
        # A relative core.hooksPath would lead nowhere from another checkout.
        options = ("-c", f"core.hooksPath={hooks}")
        push = [*options, *_PUSH, "--quiet", "--dry-run", *self._push_arguments(old, new)]
        if (folder := self.repository.main_work_tree) and _uses_git_dir(Path(hooks)):
            # In a linked checkout .git is a file, so such a hook may find no rules, and pass.
            return ["sh", "-c", 'git "$@" && git -C "$0" "$@"', folder, *push]
        return ["git", *push]

    def move(self, old: str, new: str, seconds: float | None) -> str | None:
        """Move the target forward to `new` if it is still at `old`, or return why git will not."""
        if not self.remote:
            return self._move_locally(old, new)
        # A push moves the remote-tracking branch only if a refspec names it.
        tracked = ("-c", f"remote.{self.remote}.fetch={self._refspec(self.branch)}")
        push = [*tracked, *_PUSH, "--no-verify", *self._push_arguments(old, new)]
        done = self._transfer(push, seconds)
        return words_of(done.stderr) or "git push failed" if done.returncode else None

    def publish(self, branch: str, replacing: str | None) -> str | None:
        """Push a job's branch, with the user's hooks, or return why git will not.

        The only commits that this may drop from the remote are those of the tip `replacing`.
        """
        ref = f"refs/heads/{branch}"
        lease = [f"--force-with-lease={ref}:{replacing}"] if replacing else []
        tracked = ("-c", f"remote.{self.remote}.fetch={self._refspec(branch)}")
        done = self._transfer([*tracked, *_PUSH, *lease, "--", str(self.remote), ref])
        return words_of(done.stderr) or "git push failed" if done.returncode else None

    def takes_on_other_branch(self, commit: str) -> bool:
        """Whether the remote accepts the commit on a new branch, which is then deleted."""
        branch = f"bd/probe-{os.urandom(4).hex()}"
        refspec = f"{commit}:refs/heads/{branch}"
        if self._transfer([*_PUSH, "--no-verify", "--", str(self.remote), refspec]).returncode:
            return False
        self.withdraw(branch, commit)
        return True

    def withdraw(self, branch: str, tip: str) -> None:
        """Delete another branch from the remote, unless someone has moved it beyond `tip`."""
        if self.remote:
            lease = f"--force-with-lease=refs/heads/{branch}:{tip}"
            self._transfer([*_PUSH, "--no-verify", lease, "--", self.remote, f":{branch}"])

    def checkout_of(self, branch: str) -> str | None:
        """The folder of the worktree that has the branch checked out, if there is one."""
        for entry in self.repository.output("worktree", "list", "--porcelain").split("\n\n"):
            lines = entry.splitlines()
            if f"branch refs/heads/{branch}" in lines:
                return lines[0].removeprefix("worktree ")
        return None

    def _push_arguments(self, old: str, new: str) -> list[str]:
        # A plain push would succeed after a rewind too, and bring back the removed commits.
        ref = f"refs/heads/{self.branch}"
        return [f"--force-with-lease={ref}:{old}", "--", str(self.remote), f"{new}:{ref}"]

    def _move_locally(self, old: str, new: str) -> str | None:
        if self._is_being_rebased():
            return f"You are in the middle of a rebase of {self.branch}."
        if (folder := self.checkout_of(self.branch)) is None:
            done = self.repository.run("update-ref", self._ref, new, old, outlive=True)
        else:
            checkout = Repository(folder)
            if CodeHistory(checkout, "").is_under_way(*UNDER_WAY):
                return f"You are in the middle of a merge on {self.branch}."
            if self.tip() != old:
                return f"{self.branch} has moved."
            merge = ("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore")
            done = checkout.run(*merge, new, outlive=True)
        return words_of(done.stderr) or "git failed" if done.returncode else None

    def _is_being_rebased(self) -> bool:
        common = Path(self.repository.common_dir)
        names = [*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")]
        return any(name.read_text().strip() == self._ref for name in names)

    def _refspec(self, branch: str) -> str:
        return f"+refs/heads/{branch}:refs/remotes/{self.remote}/{branch}"

    def _fetch(self, branch: str) -> bool:
        """Returns whether the remote has the branch. Raises RemoteError."""
        source = ("--no-recurse-submodules", "--", str(self.remote), self._refspec(branch))
        complaints = []

        def fetch() -> Completed:
            done = self._transfer([*_FETCH, *source])
            lines = text_of(done.stderr).splitlines()
            # The server's lines and ssh's begin otherwise, and say nothing of this machine.
            complaints.append("\n".join(it for it in lines if it.startswith(("error:", "fatal:"))))
            return done

        done = despite_races(fetch, _is_race)
        if not done.returncode or "couldn't find remote ref" in text_of(done.stderr):
            return not done.returncode
        message = f"Cannot fetch {self.name}: {words_of(done.stderr)}"
        # A race is about another commit or worktree each time.
        is_stuck = _is_race(done) and len(set(complaints)) == 1
        if is_stuck or _CANNOT_WRITE.search(complaints[-1]):
            raise RemoteError(message, self._local_remedy(complaints[-1]), code="storage")
        raise RemoteError(message, f"Check that `git fetch {self.remote}` works, then try again.")

    def _local_remedy(self, complaint: str) -> str:
        if lock := re.search(r"Unable to create '(.*\.lock)': File exists", complaint):
            step = f"If no git is running in this clone, run `rm {shlex.quote(lock[1])}`"
        elif "exists; cannot create" in complaint:
            step = f"Run `git remote prune {self.remote}`"
        elif _CANNOT_WRITE.search(complaint):
            step = f"Make sure that {self.repository.common_dir} is writable, and its disk has room"
        else:
            step = "Mend what `git fsck` reports"
        return f"{step}. Then run `bd work` again."

    def _no_branch(self) -> RemoteError:
        return RemoteError(
            f"{self.remote} does not have the branch {self.branch}",
            f"If it was renamed, run `git fetch {self.remote}` and `git remote set-head "
            f"{self.remote} --auto`, or name it with `git config bd.defaultBranch NAME`.",
            code="no_default_branch",
        )

    def _transfer(self, arguments: Sequence[str], seconds: float | None = None) -> Completed:
        limits = self._limits._replace(silence=seconds or self._limits.silence)
        try:
            return run_watched(self.repository, limits, arguments, None)
        except Silent as error:
            return Completed(1, b"", str(error).encode())


def _is_race(done: Completed) -> bool:
    return _meets_moving_ref(done) or meets_changing_worktree(done)


def _meets_moving_ref(done: Completed) -> bool:
    return any(sign in text_of(done.stderr) for sign in _REF_RACES)


def add_worktree(
    repository: Repository, path: str, *start: str, options: Sequence[str] = ()
) -> None:
    """Make a worktree in a folder of bd's own, in place of whatever is left there."""
    for _ in range(_TRIES):
        done = repository.run(*options, "worktree", "add", "--quiet", "--force", path, *start)
        if not done.returncode:
            return
        remove_worktree(repository, path)
        if not (_meets_moving_ref(done) or "already exists" in text_of(done.stderr)):
            break
    raise StorageError(
        f"A worktree cannot be made: {words_of(done.stderr) or f'exit status {done.returncode}'}",
        "Mend that, and run `bd work` again.",
        code="no_worktree",
    )


def remove_worktree(repository: Repository, path: str) -> None:
    """Remove the folder with all that is in it, and git's record of it."""
    remove = ("worktree", "remove", "--force", "--force", path)
    if repository.run(*remove).returncode and os.path.lexists(path):
        # Some tools, such as Go, leave read-only folders.
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        shutil.rmtree(path, ignore_errors=True)
        repository.run(*remove)


def _uses_git_dir(hooks: Path) -> bool:
    scripts = (hooks / "pre-push", *hooks.glob("pre-push.d/*"))
    return any(it.is_file() and _USES_GIT_DIR.search(it.read_bytes()) for it in scripts)


def _refuse_relative_url(repository: Repository, remote: str) -> None:
    """Git resolves a relative URL from each worktree, so it would not work in a job's."""
    address = addresses.parse(repository.url_of(remote))
    if not address.start and not os.path.isabs(path := os.path.expanduser(address.path)):
        whole = os.path.abspath(os.path.join(repository.work_tree or repository.git_dir, path))
        raise Refused(
            f"The URL of {remote} is a relative path, which leads elsewhere from a worktree",
            f"Run `git remote set-url {shlex.join([remote, whole])}`.",
            code="relative_remote",
        )
