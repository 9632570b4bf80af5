"""A job's code branch: preparing it, checking its commits, and merging it exactly once.

Before each push to the default branch, the commit is recorded on the issue, and the remote confirms
that record. So whoever has the issue next, in any clone, can tell whether the push arrived.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from bd.errors import BdError, RemoteError
from bd.git.worktrees import Worktree, Worktrees
from bd.model import commit_messages
from bd.model.backoff import Backoff
from bd.model.text import listed, one_line
from bd.work.lease import Lease
from bd.work.outcomes import MERGING, Ended, pushes_begun
from bd.work.shell import Shell
from bd.work.workspace import Workspace

T = TypeVar("T")

_MOST_REFUSALS = 3


class JobBranch:
    def __init__(
        self, workspace: Workspace, worktrees: Worktrees, lease: Lease, warn: Callable[[str], None]
    ) -> None:
        self._merge_turn = workspace.merge_turn
        self._all = worktrees
        self._lease = lease
        self._warn = warn
        self._id = lease.issue["id"]
        self.worktree = Worktree(worktrees, self._id)
        self.name, self.upstream = self.worktree.branch, worktrees.upstream
        self.merged: str | None = None  # this issue's commit on the default branch
        self._base = ""  # the default branch's tip at the last fetch

    def fetch(self) -> None:
        """Fetch the default branch, and set `merged` if an earlier push of this issue is on it."""
        self._base = self._patiently(self._all.fetch)
        begun = pushes_begun(self._lease.tracker.get(self._id))
        self.merged = next(filter(self._all.holds, begun), None)

    def open(self) -> list[str]:
        """Make the worktree, or bring it up to date. Returns first steps for the prompt."""
        worktree = self.worktree
        if aside := worktree.move_stray():  # as left by an earlier clone at the same path
            self._warn(f"{worktree.path} was no worktree of this clone, and is now {aside}")
        worktree.open(may_be_pushed=self._lease.issue.get("last_branch") == self.name)
        if worktree.tip() == self._base and worktree.is_clean():
            return []
        if not worktree.is_clean():
            return ["An earlier attempt left unfinished work here. See `git status`, and go on."]
        if worktree.rebase(self._base):
            return [f"Run `git rebase {self.upstream}`, and resolve the conflicts."]
        if worktree.commits():
            return [f"Go on from an earlier attempt. See `git log {self.upstream}..`."]
        return []

    def finish(self) -> str:
        """Require that all work is committed, link each commit to the issue, and return the tip."""
        worktree = self.worktree
        if not worktree.is_on_branch():
            raise Ended("failed", f"The job left its worktree off the branch {self.name}")
        if files := worktree.uncommitted():
            raise Ended("failed", f"The job did not commit {one_line(listed(files))}")
        if not (commits := worktree.commits()):
            raise Ended("failed", f"The job made no commit on {self.name}")
        links = (commit_messages.kinds_by_key(it.message) for it in commits if len(it.parents) < 2)
        if not all(self._id.lower() in keys for keys in links):
            self._refuse_conflicts(worktree.add_trailer(f"Refs: {self._id}"))
        return str(worktree.tip())

    def merge(self, shell: Shell, check: Callable[[], None], *, has_gate: bool) -> None:
        """Rebase, check and push, again whenever someone else has pushed first."""
        lease, tracker = self._lease, self._lease.tracker
        tip, pushed, refusals = self.worktree.tip(), None, 0
        while not self._merge_turn.acquire(timeout=0.5):
            lease.check()
        try:
            self.fetch()
            while not self.merged:
                self._refuse_conflicts(self.worktree.rebase(self._base))
                checked, tip = tip, str(self.worktree.tip())
                if tip != checked:
                    check()
                if tip == pushed:  # nobody else has pushed, so the last push was refused
                    if (refusals := refusals + 1) == _MOST_REFUSALS:
                        raise Ended("failed", f"The push to {self.upstream} was refused")
                else:
                    tracker.checkpoint(self._id, commit=tip, note=MERGING)
                if has_gate:
                    tracker.land(self._id, commit=tip, allow_empty=True, dry_run=True)
                self._patiently(lease.renew)
                lease.check()
                pushed = tip
                if refusal := self.worktree.push(tip, lease.seconds_left / 2):
                    shell.say(refusal)
                    self.fetch()
                else:
                    self.merged = tip
        finally:
            self._merge_turn.release()

    def tidy(self) -> None:
        with suppress(BdError):  # what cannot be removed stays
            is_closed = self._lease.issue["status"] == "closed"
            self.worktree.remove(merged=self.merged, keep_unmerged=not is_closed)

    def _refuse_conflicts(self, files: list[str]) -> None:
        if files:
            names = one_line(listed(files))
            raise Ended("failed", f"{self.name} conflicts with {self.upstream} in {names}")

    def _patiently(self, step: Callable[[], T]) -> T:
        """Retry a step for as long as the lease lasts, so that an outage fails no issue."""
        pause = 0.0
        while True:
            try:
                return step()
            except RemoteError as error:
                if not error.may_pass:
                    raise
                if pause:  # the first failure may only be a lock that another git held
                    self._warn(f"{error.message}\nbd goes on trying.")
            pause = Backoff(0.2, self._lease.grace).after(pause)
            self._lease.sleep(pause)
