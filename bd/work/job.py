"""One attempt at one issue, from its claim to its outcome: what every kind of job shares."""

from __future__ import annotations

import errno
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from bd.errors import BdError, Contention, NoLedger, NotFound, RemoteError, StorageError
from bd.model import credentials, plans, prompts, questions, times
from bd.model.issue import EventDetails
from bd.model.runs import Run, spent_on
from bd.tracker.pools.pools import Destination, Pools, Shipment
from bd.work.agent_runs import AgentRuns, Result
from bd.work.checks import CHECK
from bd.work.forge_listener import ForgeListener
from bd.work.lease import NOT_HELD, Lease
from bd.work.masking import masked
from bd.work.options import Agent, Options
from bd.work.outcomes import MOST_UNCOUNTED_RUNS, Ended, Fault, Outcome, merged, own_question
from bd.work.programs import CannotStart
from bd.work.progress import Phase, Progress
from bd.work.reports import EventName, Report, Reports, report
from bd.work.runner import Clock, Errand, Exit, Runner
from bd.work.workspace import Worker, Workspace

_MOST_OWN_APPROVALS = 3  # runs that end with a new plan, already decided, and no work


class Shared(NamedTuple):
    """What the jobs of a pool have in common."""

    options: Options
    workspace: Workspace
    runner: Runner
    agent_runs: AgentRuns
    keep_run: Callable[[Run], None]  # tells the pool what a run has cost
    reports: Reports
    clock: Clock
    wake: Callable[[], None]  # tells the pool that a job's phase has changed
    forge: ForgeListener | None = None


class Job(ABC):
    def __init__(self, shared: Shared, worker: Worker, lease: Lease, agent: Agent) -> None:
        self.agent = agent
        self.worker = worker
        self.lease = lease
        self.id = lease.issue["id"]
        self.attempt = failures_of(lease) + 1
        self.progress = Progress(lease, shared.wake)
        self.began = shared.clock()
        self.runs: list[Run] = []  # of its agent
        self.has_begun_outage = False
        self.is_delivered = False
        self.is_for_another_pool = False  # whether it has a change that this pool cannot deliver
        self.fault: Fault | None = None  # a fault outside the work, which ends the pool
        self._recorded = 0  # how many of `runs` are in the ledger
        self._claimed_at = time.monotonic()
        self._shared = shared
        self._options = shared.options
        self._tracker = lease.tracker
        who = lease.tracker.identity
        self._errand = Errand(
            self.id,
            {"BD_ACTOR": who.actor, "BD_WORKER": who.worker},
            shared.runner.guard.new_mark(),
            shared.workspace.new_log(self.id),
            lease.check,
            lease.grace,
        )

    @abstractmethod
    def _attempt(self) -> Outcome:
        """Do the work. Raises Ended for any outcome but success."""

    @abstractmethod
    def _has_changed_files(self) -> bool:
        """Whether the agent's last run has changed anything."""

    def _bases(self) -> list[str]:
        """The commits of the target on which the job's branch stands, if it has a branch."""
        return []

    def _release(self, ended: Ended) -> None:
        """Give the claim back, with no attempt counted."""
        [self.lease.issue] = self._tracker.release(self.id, neutral=True)

    def _settle(self, outcome: Outcome) -> Outcome:
        """Clean up after the claim has ended. Returns the final outcome, which may differ."""
        return outcome

    @property
    def is_uncounted(self) -> bool:
        """Whether the agent has run, with no attempt counted, no question and no delivery."""
        is_counted = failures_of(self.lease) >= self.attempt or questions.is_escalated(
            self.lease.issue
        )
        return bool(self.runs) and not (is_counted or self.is_delivered)

    def run(self, *, has_looped: bool) -> Outcome:
        lock = self._shared.workspace.issue_lock(self.id)
        try:
            try:
                self.worker.path.write_text(self._errand.mark)
                while not lock.take():  # a job that gave this issue back may still be running
                    self.lease.sleep(0.05)
                self._leave_if_on_forge()
                outcome = self._ask_about_loop() if has_looped else self._attempt()
            except (Ended, BdError, OSError) as error:
                outcome = self._end_early(self._as_ended(error))
            if lock.is_taken:
                outcome = self._settle(outcome)
            self._record_runs()
        except (BdError, OSError) as error:  # the claim stays, until it expires or is taken up
            outcome = self._as_ended(error).outcome
        finally:
            lock.free()
        self._tell(outcome.kind, self._explained(outcome))
        return outcome

    def _leave_if_on_forge(self) -> None:
        """Any other delivery would go past the pull request's reviewers, or never reach them."""
        pull = self.lease.issue.get("pull_request")
        if pull and pull["state"] == "open" and not self._options.pr:
            raise self._for_another_pool("It has an open pull request. Run `bd work --pr`")

    def _for_another_pool(self, why: str) -> Ended:
        self.is_for_another_pool = True
        return Ended("released", why)

    def _fetch_target(self) -> None:
        workspace, warn = self._shared.workspace, self._shared.reports.warn
        if side := workspace.side_branch:
            self.lease.patiently(lambda: side.keep_up(warn, since=self._claimed_at))
        else:
            self.lease.patiently(lambda: workspace.target.fetch(since=self._claimed_at))

    def _close_as(self, commit: str) -> Outcome:
        """Close the issue, whose work is on the target already."""
        self.progress.enter(Phase.CLOSING)
        target = self._shared.workspace.target
        shipment = Shipment(self.id, self.lease.claim["id"], "", [], commit)
        where = Destination(target.name, self._options.into)
        Pools.of(self._tracker).close_merged([shipment], where)
        return merged(target.name, commit)

    def _ask_about_loop(self) -> Outcome:
        return self._ask(
            f"The agent has run {MOST_UNCOUNTED_RUNS} times on this issue, and has neither "
            "finished it nor failed. Say how to go on."
        )

    def _ask(self, question: str) -> Outcome:
        lease = self.lease
        self._record_runs()
        has_closed = lease.ending is not None and lease.ending.kind == "closed"
        claim_id = None if has_closed else lease.claim["id"]
        lease.issue = Pools.of(self._tracker).ask(self.id, question, claim_id)
        return Outcome("escalated", question)

    def _as_ended(self, error: Ended | BdError | OSError) -> Ended:
        """Decide whose fault an error is. Only those of the work count as an attempt."""
        if isinstance(error, Ended):
            if error.outcome.kind != "failed" or not self._shared.workspace.is_disk_full():
                return error
            error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if isinstance(error, Contention | NotFound):
            return Ended("lost", error.message)
        if isinstance(error, Fault | CannotStart | RemoteError | StorageError | NoLedger | OSError):
            self.fault = self.fault or Fault.of(error, f"a job's {self.progress.phase} phase")
            return Ended("stopped", self.fault.message)
        return Ended("failed", error.message)

    def _end_early(self, ended: Ended) -> Outcome:
        lease, outcome = self.lease, ended.outcome
        is_shared = self._options.share_output and outcome.message.startswith(CHECK)
        output = self._errand.log.last_output() if is_shared else ""
        self._errand.log.say(outcome.message)
        if outcome.kind != "closed":  # a round that closes the issue records its runs too
            self._record_runs()
        lease.look()
        if lease.ending or outcome.kind == "lost":
            return outcome if outcome.kind == "landed" else lease.ending or outcome
        with suppress(*NOT_HELD):
            if outcome.kind != "failed":
                self._release(ended)
                return outcome
            work: EventDetails = {
                "commit": ended.checked,
                "bases": self._bases() or None,
                "step": self.progress.phase.value,
                "log": int(self._errand.log.path.stem),
            }
            fail = partial(Pools.of(self._tracker).fail, self.id, work=work)
            cause = credentials.masked(outcome.message).rstrip(".")
            note = f"{cause}. The log is on {os.uname().nodename}."
            if shared := masked(output, self._shared.workspace.folders(self.id), keep_end=True):
                note += f" The check's output ended:\n\n{shared}"
            try:
                lease.issue = fail(note)
            except RemoteError:  # the remote may have refused the note's text, so omit it
                lease.issue = fail(None)
            return outcome
        return Outcome("lost", "its claim had ended")

    def _await_decision(self) -> None:
        lease = self.lease
        if plans.awaits_approval(lease.issue):
            self._tell("waiting", f"for a decision on its plan: see `bd plan {self.id}`")
            self.progress.enter(Phase.WAITING)
            lease.wait(lambda: not plans.awaits_approval(lease.issue))
            self.progress.enter(Phase.STARTING)

    def _run_until_done(self, run_once: Callable[[], Result]) -> Exit:
        """Run the agent, and again after each decision on a plan that it has submitted."""
        lease, approved_at_once = self.lease, 0
        while approved_at_once < _MOST_OWN_APPROVALS:
            self._await_decision()
            plan = lease.issue.get("plan")
            result = run_once()
            lease.look()
            lease.check()
            if question := own_question(lease.issue, lease.claim):
                raise Ended("escalated", question)
            is_new = lease.issue.get("plan") != plan
            is_approved = plans.plan_verdict(lease.issue) == "approved"
            if plans.awaits_approval(lease.issue):
                continue
            if not is_new or (is_approved and self._has_changed_files()):
                return self._accepted(result)
            approved_at_once += 1
        raise Ended("failed", "The job kept making new plans, and did no work")

    def _accepted(self, result: Result) -> Exit:
        """Returns how the agent ended if it succeeded, and otherwise raises Fault or Ended."""
        ended = result.exit
        if result.is_outage:
            raise Ended("paused", f"until {self.agent.name} can go on")
        if result.refusal:
            raise Ended("stopped", result.refusal.message)
        if ended.status in (126, 127) and not self._has_changed_files():
            message = f"{ended.failure}, which means that a program is missing."
            raise Fault(
                message, f"Read {self._errand.log.path}, and run `bd work` again.", cause=message
            )
        if ended.failure:
            raise Ended("failed", ended.failure)
        if result.unheard:
            tried = "The agent tried to ask or give up, but this call failed"
            raise Ended(*self._ask(f"{tried}:\n\n{self._masked(result.unheard)}"))
        return ended

    def _masked(self, words: str) -> str:
        return masked(words, self._shared.workspace.folders(self.id))

    def _write_prompt(self, first_steps: list[str], branch: str | None) -> None:
        check = self._shared.agent_runs.check_for(self.agent)
        briefing = prompts.Briefing(branch, check, self.agent.is_sandboxed)
        steps = prompts.pool_steps(self.lease.issue, briefing, is_gated=self._has_gate())
        prompt = self._tracker.prompt(self.id, steps=[*first_steps, *steps])
        before = (
            self._shared.workspace.end_of_log_before(self._errand.log) if self.attempt > 1 else ""
        )
        logs = {"the last attempt": before, **self._logs_of_checks()}
        self._errand = self._errand._replace(prompt=prompts.with_logs(prompt, logs))
        remarks = [
            self.agent.name if self._options.all_agents[1:] else "",
            f"attempt {self.attempt}" if self.attempt > 1 else "",
        ]
        self._tell("started", ", ".join(filter(None, remarks)))

    def _logs_of_checks(self) -> dict[str, str]:
        """What the failing checks of the issue's pull request have printed."""
        if not (self._shared.forge and "pull_request" in self.lease.issue):
            return {}
        ends = self._shared.forge.ends_of_logs(self._tracker.get(self.id))
        return {f"the check {name}": masked(text, keep_end=True) for name, text in ends.items()}

    def _run_line(self, phase: Phase, line: str | None, folder: str) -> str | None:
        if not line:
            return None
        self.progress.enter(phase)
        return self._shared.runner.run(
            f"The {phase}", ["sh", "-c", line], folder, self._errand
        ).failure

    def _set_up(self, folder: str, is_agents_doing: Callable[[], bool]) -> None:
        """Run --setup, and raise Fault if it fails twice.

        If `is_agents_doing`, an earlier attempt may have broken it, so the agent runs anyway.
        """
        run = partial(self._run_line, Phase.SETUP, self._options.setup, folder)
        if run() and not is_agents_doing() and (failure := run()):
            message = f"{failure}, before any agent had run."
            raise Fault(message, f"Read {self._errand.log.path}, and mend --setup.", cause=message)

    def _run_agent(self, folder: str) -> Result:
        self.progress.enter(Phase.RUNNING)
        # A job that has ended its own claim may run on to its end.
        errand = self._errand._replace(check_stop=partial(self.lease.check, may_be_over=True))
        try:
            result = self._shared.agent_runs.run(self.agent, folder, errand, self._keep_run)
        finally:
            self._release_extras()
        self.has_begun_outage |= result.has_begun_outage
        # A run that has only its time to tell can wait for the write that delivers the work.
        if self.agent.program:
            self._record_runs()
        return result

    def _keep_run(self, run: Run) -> None:
        self.runs.append(run)
        self._shared.keep_run(run)

    def _record_runs(self) -> None:
        if new := self.runs[self._recorded :]:
            self._recorded = len(self.runs)
            with suppress(BdError):  # the job's next write meets the same fault, and handles it
                Pools.of(self._tracker).record_runs(self.id, new)

    def _release_extras(self) -> None:
        """Release other issues that the agent claimed, as with `bd next`."""
        for issue in self._tracker.held():
            if issue["claim"]["id"] != self.lease.claim["id"]:
                with suppress(*NOT_HELD):
                    self._tracker.release(issue["id"], neutral=True)

    def _has_gate(self) -> bool:
        issue = self.lease.issue
        return "plan" in issue or plans.is_gated(issue, self._tracker.settings())

    def _explained(self, outcome: Outcome) -> str:
        """The outcome's message, with what follows from a failure."""
        tried = self.lease.issue.get("attempts") if outcome.kind == "failed" else None
        if tried and tried["is_exhausted"]:
            return f"{outcome.message} (out of attempts, so it waits for a person)"
        if tried and "retry_at" in tried:
            pause = max(times.to_instant(tried["retry_at"]) - self._tracker.now(), times.SECOND)
            return f"{outcome.message} (next attempt in {times.spoken(pause)})"
        return outcome.message

    def _tell(self, event: EventName, message: str) -> None:
        about: Report = {
            **report(event, message),
            "id": self.id,
            "title": self.lease.issue["title"],
            "worker": self.worker.name,
            "agent": self.agent.name,
            "attempt": self.attempt,
            "log": str(self._errand.log.path),
        }
        if self.runs:
            about["spent"] = spent_on(self.runs)
        self._shared.reports.queue.put(about)


def failures_of(lease: Lease) -> int:
    return len(lease.issue["attempts"]["failures"]) if "attempts" in lease.issue else 0
