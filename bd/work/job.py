"""One attempt at one issue, from its claim to its outcome."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from bd.errors import BdError, Contention, RemoteError
from bd.model import credentials, plans, prompts, times
from bd.model.text import listed
from bd.work import processes
from bd.work.job_branch import JobBranch
from bd.work.lease import NOT_HELD, Lease
from bd.work.options import Options
from bd.work.outcomes import Ended, Outcome, own_question
from bd.work.programs import CannotStart
from bd.work.reports import EventName, Report, Reports, report
from bd.work.shell import Shell
from bd.work.workspace import Worker, Workspace

# What a job is doing. It is `waiting` for a verdict on its plan, and `done` until the pool's next
# round closes its issue. In those two phases it gives up its slot.
Phase = Literal["starting", "waiting", "setup", "running", "check", "merging", "done", "closing"]


class Shared(NamedTuple):
    """What the jobs of a pool have in common."""

    options: Options
    workspace: Workspace
    guard: processes.ProcessGuard
    reports: Reports
    wake: Callable[[], None]  # tells the pool that a slot is free


class Job:
    def __init__(self, shared: Shared, worker: Worker, lease: Lease) -> None:
        self.worker = worker
        self.lease = lease
        self.id = lease.issue["id"]
        failures = lease.issue["attempts"]["failures"] if "attempts" in lease.issue else ()
        self.attempt = len(failures) + 1
        self.phase: Phase = "starting"
        self.has_slot = True
        self.began = time.monotonic()
        self.error: BdError | None = None  # one that every job would meet, so it ends the run
        self._options, workspace, guard, self._reports, self._wake_pool = shared
        self._tracker = lease.tracker
        self._lock, trees = workspace.issue_lock(self.id), workspace.worktrees
        self._branch = JobBranch(workspace, trees, lease, self._reports.warn) if trees else None
        folder = self._branch.worktree.path if self._branch else self._options.folder
        self._last_output = workspace.end_of_last_log(self.id) if self.attempt > 1 else ""
        self._shell = Shell(lease, guard, workspace.new_log(self.id), folder, self._options.timeout)

    def run(self) -> Outcome:
        self.worker.path.write_text(self._shell.mark)
        try:
            outcome = self._attempt_and_release()
            self._tell(outcome.kind, outcome.message)
            if self._branch and self._lock.take():
                self._branch.tidy()
            return outcome
        finally:
            self._lock.free()

    def _attempt_and_release(self) -> Outcome:
        try:
            return self._attempt()
        except Ended as ended:
            outcome = ended.outcome
        except Contention as error:
            outcome = Outcome("lost", error.message)
        except (CannotStart, RemoteError) as error:
            self.error, outcome = error, Outcome("stopped", error.message)
        except BdError as error:
            outcome = Outcome("failed", error.message)
        self.lease.look()
        if self.lease.ending:
            if self.phase == "running":
                self._release_extras()
            return self._explained(self.lease.ending)
        return outcome if outcome.kind == "lost" else self._give_back(outcome)

    def _attempt(self) -> Outcome:
        lease, branch = self.lease, self._branch
        while not self._lock.take():  # a job that gave this issue back may still be running
            lease.sleep(0.05)
        while True:
            self._await_verdict()
            if branch:
                branch.fetch()
                if branch.merged:
                    return self._close()
            plan = lease.issue.get("plan")
            failure = self._run_agent(branch.open() if branch else [])
            lease.look()
            lease.check()
            if question := own_question(lease.issue, lease.claim):
                raise Ended("escalated", question)
            if not self._has_only_planned(is_new=lease.issue.get("plan") != plan):
                break
        if failure:
            raise Ended("failed", failure)
        return self._deliver()

    def _await_verdict(self) -> None:
        if plans.awaits_approval(self.lease.issue):
            self._tell("waiting", f"for a verdict on its plan: see `bd plan {self.id}`")
            self.phase, self.has_slot = "waiting", False
            self._wake_pool()
            self.lease.wait(lambda: self.has_slot)
            self.phase = "starting"

    def _has_only_planned(self, *, is_new: bool) -> bool:
        """Whether the command stopped at a plan, and so must run again after the verdict.

        A new plan may be approved already. Then only commits show that the work was done too.
        """
        issue, branch = self.lease.issue, self._branch
        if is_new and plans.plan_verdict(issue) == "approved":
            return not (branch and branch.worktree.commits())
        return is_new or plans.awaits_approval(issue)

    def _run_agent(self, first_steps: list[str]) -> str | None:
        steps = prompts.pool_steps(
            self.lease.issue,
            is_gated=self._has_gate(),
            branch=self._branch.name if self._branch else None,
        )
        prompt = self._tracker.prompt(self.id, steps=[*first_steps, *steps])
        output = self._last_output
        self._shell.prompt = prompts.with_log(prompt, output) if output else prompt
        self._tell("started", f"attempt {self.attempt}" if self.attempt > 1 else "")
        self._run_line("setup", self._options.setup)
        self.phase = "running"
        return self._shell.run(self._options.program, self._options.command, gets_prompt=True)

    def _run_line(self, phase: Phase, line: str | None) -> None:
        if line:
            outer, self.phase = self.phase, phase
            if failure := self._shell.run(f"The {phase}", ["sh", "-c", line]):
                raise Ended("failed", failure)
            self.phase = outer

    def _check(self) -> None:
        self._run_line("check", self._options.check)

    def _deliver(self) -> Outcome:
        issue, branch = self.lease.issue, self._branch
        if issue.get("is_blocked"):
            raise Ended("released", f"It now waits for {listed(issue['blocked_by'])}")
        if self._has_gate() and (fault := plans.approval_fault(issue)):
            raise Ended("failed", fault["message"])
        tip = branch.finish() if branch else None
        self._check()
        self.lease.check()
        if branch and not self._options.merge:
            self._land(tip)
            return Outcome("landed", f"on the branch {branch.name}")
        if branch:
            self.phase = "merging"
            branch.merge(self._shell, self._check, has_gate=self._has_gate())
        elif not self._has_gate():
            self._await_round()
        return self._close()

    def _has_gate(self) -> bool:
        issue = self.lease.issue
        return "plan" in issue or plans.is_gated(issue, self._tracker.settings())

    def _land(self, commit: str | None) -> None:
        self._tracker.checkpoint(self.id, commit=commit)
        self._tracker.land(self.id, commit=commit, allow_empty=True)

    def _await_round(self) -> None:
        """Wait for the pool's next round. Raises Ended if that closed the issue, as it should."""
        self.phase, self.has_slot = "done", False
        self._wake_pool()
        with suppress(Ended):  # the work is done, so it is closed even if the pool is stopping
            self.lease.wait(lambda: self.phase != "done")
        if self.lease.ending:
            raise Ended(*self.lease.ending)

    def _close(self) -> Outcome:
        self.phase, branch = "closing", self._branch
        commit = branch.merged if branch else None
        if self._has_gate():
            self._land(commit)
        outcome, reason = Outcome("closed"), self._options.close_reason
        if branch and commit:
            outcome = Outcome("merged", f"into {branch.upstream} as {commit[:10]}")
            reason = f"Merged {outcome.message}"
        [self.lease.issue] = self._tracker.close(self.id, reason=reason, commit=commit)
        return outcome

    def _give_back(self, outcome: Outcome) -> Outcome:
        is_failure = outcome.kind == "failed"
        self._shell.say(outcome.message)
        cause = credentials.masked(outcome.message).rstrip(".")
        note = f"{cause}. Log: {self._shell.log}" if is_failure else None
        release = partial(self._tracker.release, self.id, failed=is_failure, neutral=not is_failure)
        with suppress(*NOT_HELD):
            try:
                [self.lease.issue] = release(note=note)
            except RemoteError:  # the remote may refuse only the note, which the log has too
                [self.lease.issue] = release()
            return self._explained(outcome)
        return Outcome("lost", "its claim had ended")

    def _release_extras(self) -> None:
        """Release other issues that the command claimed, as with `bd close --claim-next`."""
        for issue in self._tracker.held():
            with suppress(*NOT_HELD):
                self._tracker.release(issue["id"], neutral=True)

    def _explained(self, outcome: Outcome) -> Outcome:
        """The outcome, with its consequence added: an unmerged branch, or the next attempt."""
        kind, message = outcome
        tried, branch = self.lease.issue.get("attempts"), self._branch
        if kind == "closed" and branch and branch.worktree.tip() and branch.worktree.commits():
            message = f"by the job itself, so {branch.name} is not merged"
        elif kind == "failed" and tried and tried["is_exhausted"]:
            message = f"{message} (out of attempts, so it waits for a person)"
        elif kind == "failed" and tried and "retry_at" in tried:
            pause = max(times.to_instant(tried["retry_at"]) - self._tracker.now(), times.SECOND)
            message = f"{message} (next attempt in {times.spoken(pause)})"
        return Outcome(kind, message)

    def _tell(self, event: EventName, message: str) -> None:
        about: Report = {
            **report(event, message),
            "id": self.id,
            "title": self.lease.issue["title"],
            "worker": self.worker.name,
            "attempt": self.attempt,
            "log": str(self._shell.log),
        }
        self._reports.queue.put(about)
