"""A job that changes no code. It runs in the user's own folder, and its issue is closed."""

from __future__ import annotations

from contextlib import suppress

from bd.git.worktrees import state_of
from bd.model import changes
from bd.model.text import listed, one_line
from bd.tracker.gates.pools import Pools, Shipment
from bd.work.delivery import ended_by
from bd.work.job import Job
from bd.work.outcomes import Ended, Outcome
from bd.work.progress import Phase
from bd.work.runner import Exit


class JobInPlace(Job):
    _is_let_go = False

    def let_go(self) -> None:
        """End the wait for a round. The pool calls this once one has tried to close the issue."""
        self._is_let_go = True
        self.lease.wake()

    @property
    def awaits_round(self) -> bool:
        return self.progress.phase is Phase.DONE and not self._is_let_go

    def _attempt(self) -> Outcome:
        lease = self.lease
        if changes.finished(self._tracker.get(self.id)):
            raise self._for_another_pool(
                "It has a finished change. Deliver that with `bd work`, without --in-place"
            )
        self._run_until_done(self._run_once)
        if failure := self._run_line(Phase.CHECK, self._options.check, self._options.folder):
            raise Ended("failed", failure)
        lease.check()
        pools = Pools.of(self._tracker)
        for obstacle in pools.obstacles([Shipment(self.id, lease.claim["id"], "", [])]).values():
            raise ended_by(obstacle)
        if self._has_gate():
            self._tracker.checkpoint(self.id)
            self._tracker.land(self.id, allow_empty=True)
        else:
            self._await_round()
        self.progress.enter(Phase.CLOSING)
        [lease.issue] = self._tracker.close(self.id, reason=self._options.close_reason)
        return Outcome("closed")

    def _run_once(self) -> Exit:
        folder, workspace = self._options.folder, self._shared.workspace
        self._write_prompt([], None)
        self._set_up(folder, lambda: False)
        before = state_of(workspace.repository)
        ended = self._run_agent(folder)
        after, memo = state_of(workspace.repository), workspace.memo(self.id)
        # A file that an earlier attempt changed fails this one too, while it is uncommitted.
        old, new = before.uncommitted, after.uncommitted
        changed = (it for it in old | new if old.get(it) != new.get(it) or it in memo.litter)
        files = [it for it in changed if it in new or it not in memo.litter]
        if files or memo.litter:
            memo.update(litter=dict.fromkeys(files, 0))
        if files or before.head != after.head:
            what = one_line(listed(files)) if files else "the commit that is checked out"
            failure = f"The job changed {what}, but --in-place is for jobs that change no code"
            return ended._replace(failure=failure, status=None)
        return ended

    def _has_changed_files(self) -> bool:
        return False

    def _await_round(self) -> None:
        """Wait for the pool's next round. If that closes the issue, this raises Ended."""
        self.progress.enter(Phase.DONE)
        with suppress(Ended):  # the work is done, so it is closed even if the pool is stopping
            self.lease.wait(lambda: self._is_let_go)
        if self.lease.ending:
            raise Ended(*self.lease.ending)
