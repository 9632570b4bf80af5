"""A job that changes code: run the agent in a worktree, take its change, and deliver that."""

from __future__ import annotations

from bd import Detail
from bd.git.changes import Change
from bd.git.worktrees import COMMIT, FolderState
from bd.model import changes, commit_messages, edges, times
from bd.model.events import time_in
from bd.model.issue import OwnFields, as_issue, targets
from bd.model.text import one_line
from bd.tracker.pools.pools import Pools
from bd.work.agent_runs import Result
from bd.work.delivery import Delivery, Finished
from bd.work.job import Job, Shared
from bd.work.job_branch import JobBranch
from bd.work.lease import Lease
from bd.work.options import Agent
from bd.work.outcomes import NO_CHANGE, Ended, Fault, Outcome
from bd.work.progress import Phase
from bd.work.runner import Exit
from bd.work.workspace import Worker

_KEPT_ELSEWHERE = 24 * times.HOUR
_GIT_CANNOT = 128  # a hook's refusal makes git exit 1


class JobInWorktree(Job):
    def __init__(
        self, shared: Shared, worker: Worker, lease: Lease, agent: Agent, delivery: Delivery
    ) -> None:
        super().__init__(shared, worker, lease, agent)
        self._target = target = shared.workspace.target
        self._delivery = delivery
        self._branch = JobBranch(
            shared.workspace, target, self.id, has_pull_request=shared.options.pr
        )
        self._change: Change | None = None
        self._before_run: FolderState | None = None
        self._first_steps: list[str] = []

    def _attempt(self) -> Outcome:
        branch, side = self._branch, self._shared.workspace.side_branch
        self._await_decision()
        self._fetch_target()
        issue = self._issue()
        if side and side.lacks_blockers_of(issue):
            raise self._for_another_pool(f"{self._target.name} lacks the code that it waited for")
        if arrived := branch.arrived(issue):
            return self._close_as(arrived)
        self._leave_if_finished_elsewhere(issue)
        if folder := branch.worktree.used_by_person():
            raise self._for_another_pool(
                f"{branch.name} is checked out in {folder}. Switch to another branch there"
            )
        with self._shared.workspace.making_worktrees:
            self.lease.check()
            warn, can_merge = self._shared.reports.warn, not self.agent.is_sandboxed
            self._first_steps = self.lease.patiently(
                lambda: branch.open(issue, warn, can_merge=can_merge)
            )
        self._change = branch.kept(issue)
        if self._change:
            self._tell("started", "to deliver the change that an earlier job finished")
        else:
            ended = self._run_until_done(self._run_once)
            if self.agent.program:
                is_idle = not self._has_changed_files()
                self._commit_what_is_left(ended.last_words)
                if is_idle:
                    branch.count_as_earlier_work()
            self._change = branch.take(self._issue())
            if self._change is None:
                pushed = branch.pushed_by_agent()
                return self._close_as(pushed) if pushed else self._ask_why_unchanged(ended)
        work = Finished(
            self._change,
            branch.name,
            self.lease,
            self._errand,
            self.progress,
            self.runs,
            self._publish,
        )
        outcome = self._delivery.deliver(work)
        self.is_delivered = True
        return outcome

    def _publish(self) -> bool:
        """Push the branch for its reviewer. If the remote refuses it, the change stays here."""
        branch = self._branch
        if not self._target.remote:
            return False
        if self.lease.patiently(branch.lacks_pushed_commits):
            raise Ended("released", f"Someone has pushed to {branch.name}, so the agent runs again")
        if (refusal := branch.publish()) and self._options.pr:
            hint = "The finished change is kept. Mend that, and run `bd work` again."
            cause = "A job's branch could not be pushed for its pull request."
            raise Fault(f"{branch.name} cannot be pushed: {refusal}", hint, cause=cause)
        if refusal:
            self._shared.reports.warn(f"{branch.name} is not pushed: {refusal}")
        return not refusal

    def _offer_own_landing(self) -> None:
        """A job that gives a verdict puts its change in review itself, but pushes nothing."""
        branch, issue = self._branch, self._issue()
        landing = issue.get("landing", {})
        if not landing.get("commits") or landing.get("commit") != branch.worktree.tip():
            return
        if why := branch.publish_landed(issue, landing["commit"], self._shared.reports.warn):
            self._tracker.escalate(self.id, f"{branch.name} is not pushed for review. {why}.")
        else:
            pools = Pools.of(self._tracker)
            pools.note_pushed(self.id, landing["commit"], branch.name, wants_pr=self._options.pr)

    def _leave_if_finished_elsewhere(self, issue: OwnFields) -> None:
        """Give another clone a day to deliver a change that only it has."""
        event, code = changes.finished(issue), self._target.code
        if not event or time_in(event, "at") + _KEPT_ELSEWHERE < self._tracker.now():
            return
        self.lease.patiently(lambda: self._target.fetch_branch(self._branch.name))
        if not code.existing(changes.commits_in([event])):
            raise self._for_another_pool(
                f"Its finished change is only on {one_line(str(event.get('machine')))}. Run "
                "`bd work` there. After a day, any pool does the work again"
            )

    def _issue(self) -> Detail:
        return self._tracker.get(self.id)

    def _commit_what_is_left(self, summary: str) -> None:
        title = one_line(self.lease.issue["title"])
        message = commit_messages.for_job(title, self._masked(summary), self.id)
        errand, failure = self._errand._replace(prompt=message), None
        for _ in range(2):  # a hook that reformats files fails the first time
            if not self._branch.files.stage_what_is_left():
                return
            errand.log.say("Committing what the agent has left")
            ended = self._shared.runner.run(
                "The commit", COMMIT, self._branch.worktree.path, errand, gets_prompt=True
            )
            if not (failure := ended.failure):
                return
        if ended.status == _GIT_CANNOT:
            cause = "Git cannot commit, as without a user's name or a key to sign with."
            raise Fault(cause, f"Read {errand.log.path}, and run `bd work` again.", cause=cause)
        raise Ended("failed", f"{failure}, so a hook has refused what the agent left")

    def _run_once(self) -> Result:
        branch = self._branch
        branch.begin_run()
        merging = branch.merge_for_agent() if self.agent.is_sandboxed else []
        self._write_prompt([*self._first_steps, *merging], branch.name)
        if self._options.setup:
            before = branch.files.uncommitted()
            is_untouched = branch.is_untouched()
            try:
                self._set_up(branch.worktree.path, lambda: not is_untouched)
            finally:
                branch.files.excuse_setup(before)
        self._before_run = branch.worktree.state()
        return self._run_agent(branch.worktree.path)

    def _has_changed_files(self) -> bool:
        return self._branch.worktree.state() != self._before_run

    def _bases(self) -> list[str]:
        return self._branch.bases()

    def _ask_why_unchanged(self, ended: Exit) -> Outcome:
        question = f"{NO_CHANGE} Close the issue if nothing needs changing, or say what to do."
        if self._branch.has_unfinished_work:
            question = (
                f"{NO_CHANGE} An earlier run left work on {self._branch.name}, which may be "
                "unfinished. Say what is missing, or close the issue. After an answer, the next "
                "job delivers that work with whatever it adds."
            )
        if words := self._masked(ended.last_words):
            question += f" Its last message was:\n\n{words}"
        return self._ask(question)

    def _release(self, ended: Ended) -> None:
        if self._change is None:
            return super()._release(ended)
        if ended.outcome.kind != "stopped":
            # A new blocker or question may change the task, so the agent must run again.
            self._branch.forget_finished()
            return super()._release(ended)
        if self._target.remote and self._options.may_push_code:
            self._branch.publish()  # so that other clones can deliver the change
        self.lease.issue = Pools.of(self._tracker).keep(
            self.id, self._change.tip, self._change.base
        )
        return None

    def _settle(self, outcome: Outcome) -> Outcome:
        branch = self._branch
        if outcome.kind == "closed" and self.progress.phase is Phase.RUNNING:
            is_duplicate = targets(as_issue(self.lease.issue), *edges.SUCCESSOR_EDGES)
            if not is_duplicate and branch.has_change():
                return self._ask(
                    f"The job closed this issue, but its change on {branch.name} is not merged."
                )
        if outcome.kind == "stopped" and self._change:
            hold = self.progress.hold
            why = f"{self._target.name} fails the check by itself" if hold else outcome.message
            return Outcome("stopped", f"Its finished change is kept: {why}")
        if outcome.kind == "merged":
            branch.tidy(self._issue(), keep_unmerged=True, merged=self._change and self._change.tip)
        elif outcome.kind == "landed":
            if self._target.remote and self._options.may_push_code and not self.is_delivered:
                self._offer_own_landing()
            branch.files.vacate()
        else:
            branch.tidy(self.lease.issue, keep_unmerged=self.lease.issue["status"] != "closed")
        return outcome
