"""One attempt at one issue, from its claim to its outcome."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from bd.errors import BdError, Contention, RemoteError
from bd.model import credentials, plans, prompts, times
from bd.model.text import listed
from bd.work import processes
from bd.work.job_branch import Branch
from bd.work.lease import NOT_HELD, Lease
from bd.work.options import Orders
from bd.work.outcomes import Ended, Outcome, own_question
from bd.work.reports import EventName, Report, Reports, report
from bd.work.shell import CannotStart, Shell
from bd.work.workspace import Site, Worker


class Shared(NamedTuple):
    """What the jobs of a pool have in common."""

    orders: Orders
    site: Site
    guard: processes.Guard
    reports: Reports
    wake: Callable[[], None]  # tells the pool that a slot is free


class Job:
    def __init__(self, shared: Shared, worker: Worker, lease: Lease) -> None:
        self.worker = worker
        self.lease = lease
        self.id = lease.issue["id"]
        self.attempt = (
            len(lease.issue["attempts"]["failures"]) + 1 if "attempts" in lease.issue else 1
        )
        self.stage = "starting"
        self.has_slot = True
        self.began = time.monotonic()
        self.error: BdError | None = None  # a fault that would meet every other job too
        self._orders, site, guard, self._reports, self._wake_pool = shared
        self._tracker = lease.tracker
        self._lock, trees = site.issue_lock(self.id), site.worktrees
        self._branch = Branch(site, trees, lease, self._reports.warn) if trees else None
        folder = self._branch.worktree.path if self._branch else self._orders.folder
        self._last_output = site.end_of_last_log(self.id) if self.attempt > 1 else ""
        self._shell = Shell(lease, guard, site.new_log(self.id), folder, self._orders.timeout)

    def run(self) -> Outcome:
        self.worker.path.write_text(self._shell.mark)
        try:
            outcome = self._settled()
            self._tell(outcome.kind, outcome.message)
            if self._branch and self._lock.take():
                self._branch.tidy()
            return outcome
        finally:
            self._lock.free()

    def _settled(self) -> Outcome:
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
            if self.stage == "running":
                self._release_extras()
            return self._explained(self.lease.ending)
        return outcome if outcome.kind == "lost" else self._give_back(outcome)

    def _attempt(self) -> Outcome:
        lease, branch = self.lease, self._branch
        lease.poll(self._lock.take)  # a job that gave this issue back may still be running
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
            self.stage, self.has_slot = "waiting", False
            self._wake_pool()
            self.lease.wait(lambda: self.has_slot)
            self.stage = "starting"

    def _has_only_planned(self, *, is_new: bool) -> bool:
        """The verdict may have come before the job ended, and it may or may not have waited."""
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
        prompt, output = (
            self._tracker.prompt(self.id, steps=[*first_steps, *steps]),
            self._last_output,
        )
        self._shell.prompt = prompts.with_log(prompt, output) if output else prompt
        self._tell("started", f"attempt {self.attempt}" if self.attempt > 1 else "")
        self._run_line("setup", self._orders.setup)
        self.stage = "running"
        return self._shell.run(self._orders.program, self._orders.command, gets_prompt=True)

    def _run_line(self, stage: str, line: str | None) -> None:
        if line:
            outer, self.stage = self.stage, stage
            if failure := self._shell.run(f"The {stage}", ["sh", "-c", line]):
                raise Ended("failed", failure)
            self.stage = outer

    def _check(self) -> None:
        self._run_line("check", self._orders.check)

    def _deliver(self) -> Outcome:
        issue, branch = self.lease.issue, self._branch
        if issue.get("is_blocked"):
            raise Ended("released", f"It now waits for {listed(issue['blocked_by'])}")
        if self._has_gate() and (fault := plans.approval_fault(issue)):
            raise Ended("failed", fault["message"])
        tip = branch.finish() if branch else None
        self._check()
        self.lease.check()
        if branch and not self._orders.merge:
            self._land(tip)
            return Outcome("landed", f"on the branch {branch.name}")
        if branch:
            self.stage = "merging"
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
        """The pool's next round closes the issue, which raises Ended here."""
        self.stage, self.has_slot = "done", False
        self._wake_pool()
        with suppress(Ended):  # the work is done, so it is closed even if the pool is stopping
            self.lease.wait(lambda: self.stage != "done")
        if self.lease.ending:
            raise Ended(*self.lease.ending)

    def _close(self) -> Outcome:
        self.stage, branch = "closing", self._branch
        commit = branch.merged if branch else None
        if self._has_gate():
            self._land(commit)
        outcome, reason = Outcome("closed"), self._orders.close_reason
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
        """An agent that ends its claim may take more work, as `close --claim-next` does."""
        for issue in self._tracker.held():
            with suppress(*NOT_HELD):
                self._tracker.release(issue["id"], neutral=True)

    def _explained(self, outcome: Outcome) -> Outcome:
        """With what follows from it, where that is not plain."""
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
