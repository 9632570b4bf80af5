"""The files in a job's worktree: which are the agent's work, and whether all of it is committed.

*Litter* is what a checkout or the setup leaves uncommitted. It is not the agent's work unless it
changes again, so the memo has the time at which each such file was last changed.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from bd.errors import BdError
from bd.git.worktrees import Worktree
from bd.model import credentials
from bd.model.text import listed, one_line
from bd.work.outcomes import Ended
from bd.work.workspace import Memo

_MOST_SEARCHED = 1 << 20


class JobFiles:
    def __init__(self, worktree: Worktree, memo: Memo) -> None:
        self._worktree = worktree
        self._memo = memo

    def open(self, start: str) -> None:
        """Make the worktree, or go back to the branch in one that `vacate` has left."""
        was_there = self._worktree.find()
        self._worktree.open(start)
        if was_there and self._memo.parked and self.is_clean():
            self._worktree.switch(to_branch=True)
        self._memo.update(parked="")
        if not was_there:  # a hook or a rule for line ends may make a fresh checkout dirty
            self._memo.update(litter=self.uncommitted())

    def begin_merge(self, commit: str) -> None:
        """Note when each conflict was written, to tell later whether the agent has edited it."""
        if self.is_clean() and self._worktree.begin_merge(commit):
            times = self.uncommitted()
            self._memo.update(conflicts={it: times.get(it, 0) for it in self._worktree.conflicts()})

    def uncommitted(self) -> dict[str, int]:
        """When each uncommitted file was last changed, by its path."""
        state = self._worktree.state()
        return state.uncommitted if state else {}

    def excuse_setup(self, before: dict[str, int]) -> None:
        """Note the files that the setup has changed. They are not the agent's to commit."""
        agents = {path for path, at in before.items() if self._memo.litter.get(path) != at}
        self._memo.update(litter={p: at for p, at in self.uncommitted().items() if p not in agents})

    def stage_what_is_left(self) -> bool:
        """Stage the agent's uncommitted work. False if there is none, or it is unfit to commit."""
        worktree, state = self._worktree, self._worktree.state()
        under_way = worktree.under_way()
        if (
            state is None
            or state.branch != self._worktree.branch
            or under_way not in ([], ["MERGE_HEAD"])
        ):
            return False
        own = self._beyond_litter(state.uncommitted)
        if not (own or under_way):
            return False
        # Only a merge that bd began can be resolved by editing alone.
        begun, now = self._memo.conflicts if under_way else {}, state.uncommitted
        if left := [it for it in worktree.conflicts() if begun.get(it, now[it]) == now[it]]:
            raise Ended("failed", f"The job left conflicts in {one_line(listed(left))}")
        new = worktree.new_files().intersection(own)
        if secret := sorted(it for it in new if _has_credential(Path(worktree.path, it))):
            raise Ended(
                "failed",
                f"The job left a credential in {one_line(listed(secret))}, so bd did not commit "
                f"for it. Remove it or, if it is only an example, {credentials.MARK_THE_LINE}",
            )
        return worktree.stage_all(but=now.keys() - own)

    def committed_head(self) -> str:
        """The branch's tip. Raises Ended unless it holds all of the agent's work."""
        state = self._worktree.state()
        if state is None:
            raise Ended("failed", "The job left its worktree so that git cannot read it")
        if state.branch != self._worktree.branch:
            raise Ended(
                "failed", f"The job left its worktree off the branch {self._worktree.branch}"
            )
        if self._worktree.under_way():
            raise Ended("failed", "The job left a merge, a rebase or `git am` half done")
        if files := self._beyond_litter(state.uncommitted):
            raise Ended("failed", f"The job did not commit {one_line(listed(files))}")
        return state.head

    def vacate(self) -> None:
        """Let a reviewer check the branch out. Files that git ignores stay, as they may be work."""
        worktree = self._worktree
        with suppress(BdError, OSError):
            if worktree.find() and self.is_clean():
                if worktree.has_ignored_files() or worktree.has_submodule_clones():
                    self._memo.update(parked=str(worktree.tip()))
                    worktree.switch(to_branch=False)
                else:
                    worktree.remove(None)

    def is_clean(self) -> bool:
        """Whether the worktree is where bd left it, with nothing uncommitted but litter."""
        state = self._worktree.state()
        if state is None or self._worktree.under_way():
            return False
        is_in_place = state.branch == self._worktree.branch or state.head == self._memo.parked
        return is_in_place and not self._beyond_litter(state.uncommitted)

    def _beyond_litter(self, uncommitted: dict[str, int]) -> list[str]:
        """The uncommitted files, except those that are still as the setup left them."""
        return [path for path, at in uncommitted.items() if self._memo.litter.get(path) != at]


def _has_credential(path: Path) -> bool:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return credentials.holds_any(file.read(_MOST_SEARCHED))
    return False
