"""A job that changes no code. It runs in the user's own folder, and its issue is closed."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property

from bd.git.worktrees import FolderState, state_of
from bd.model import changes
from bd.model.text import listed, one_line, quoted
from bd.tracker.pools.pools import Pools, Shipment
from bd.work.agent_runs import Result
from bd.work.delivery import ended_by
from bd.work.job import Job
from bd.work.options import missing_program
from bd.work.outcomes import Ended, Fault, Outcome
from bd.work.progress import Phase
from bd.work.workspace import Memo, Traces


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
        for obstacle in pools.obstacles(
            [Shipment(self.id, lease.claim["id"], "", [])], None
        ).values():
            raise ended_by(obstacle)
        if self._has_gate():
            self._tracker.checkpoint(self.id)
            self._tracker.land(self.id, allow_empty=True)
        else:
            self._await_round()
        self.progress.enter(Phase.CLOSING)
        [lease.issue] = self._tracker.close(self.id, reason=self._options.close_reason)
        return Outcome("closed")

    def _run_once(self) -> Result:
        folder, repository = self._options.folder, self._shared.workspace.repository
        if self._memo.traces and (what := self._still_changed(state_of(repository))):
            # The agent would find its work done, and the issue would be closed over it.
            raise Ended(*self._ask_about(what))
        self._write_prompt([], None)
        self._set_up(folder, lambda: False)
        if self._options.setup and (name := missing_program(self._options.check or "")):
            raise Fault(
                f"There is no program {quoted(name)}, even after the setup",
                "Mend --check or --setup.",
                cause="The check's program is missing.",
                code="no_program",
            )
        before = state_of(repository)
        try:
            result = self._run_agent(folder)
        finally:  # an agent that is stopped may have changed the folder too
            after = state_of(repository)
            if (traces := _traces(repository.work_tree, before, after)) != self._memo.traces:
                self._memo.update(traces=traces)
        if what := self._still_changed(after):
            failure = f"The job changed {what}, but --in-place is for jobs that change no code"
            return Result(result.exit._replace(failure=failure, status=None))
        return result

    @cached_property
    def _memo(self) -> Memo:
        return self._shared.workspace.memo(self.id)

    def _still_changed(self, now: FolderState) -> str | None:
        """In words, what changed during the agent's last run and has not been undone."""
        traces = self._memo.traces
        files = [
            it for it, was in traces.get("files", {}).items() if was == (it in now.uncommitted)
        ]
        if files:
            return one_line(listed(files))
        return (
            "the commit that is checked out" if traces.get("head", now.head) != now.head else None
        )

    def _ask_about(self, what: str) -> Outcome:
        outcome = self._ask(
            f"While a job ran with --in-place on {os.uname().nodename}, something changed {what}. "
            "Keep or undo that. Then close the issue, or answer to run the job again."
        )
        self._memo.update(traces={})  # no job runs on the issue until a person has answered
        return outcome

    def _settle(self, outcome: Outcome) -> Outcome:
        is_closed_by_agent = outcome.kind == "closed" and self.progress.phase is Phase.RUNNING
        if is_closed_by_agent and self._memo.traces:
            what = self._still_changed(state_of(self._shared.workspace.repository))
            return self._ask_about(what) if what else outcome
        return outcome

    def _has_changed_files(self) -> bool:
        return False

    def _await_round(self) -> None:
        """Wait for the pool's next round. If that closes the issue, this raises Ended."""
        self.progress.enter(Phase.DONE)
        with suppress(Ended):  # the work is done, so it is closed even if the pool is stopping
            self.lease.wait(lambda: self._is_let_go)
        if self.lease.ending:
            raise Ended(*self.lease.ending)


def _traces(work_tree: str | None, before: FolderState, after: FolderState) -> Traces:
    old, new = before.uncommitted, after.uncommitted
    files = {
        path: path in new
        for path in old | new
        if old.get(path) != new.get(path) and not _is_pools_output(f"{work_tree}/{path}")
    }
    traces: Traces = {"files": files} if files else {}
    if before.head != after.head:
        traces["head"] = before.head
    return traces


def _is_pools_output(path: str) -> bool:
    """Whether the pool's stdout or stderr goes to this file, as to nohup.out."""
    with suppress(OSError):
        return any(os.path.samestat(os.lstat(path), os.fstat(stream)) for stream in (1, 2))
    return False
