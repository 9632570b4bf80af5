"""A job without an agent: it takes a change that a person has accepted to the merge queue."""

from __future__ import annotations

from bd.errors import Refused
from bd.git import changes as git_changes
from bd.git.changes import Change
from bd.git.offered import Offered
from bd.git.worktrees import BRANCH
from bd.model import changes, reviews
from bd.model.issue import Event
from bd.tracker.gates.pools import Pools
from bd.work.deliveries import ToMergeQueue
from bd.work.delivery import Finished, refuse_faults
from bd.work.job import Job, Shared
from bd.work.lease import Lease
from bd.work.options import NO_AGENT
from bd.work.outcomes import Ended, Outcome
from bd.work.workspace import Worker


class JobToMerge(Job):
    def __init__(self, shared: Shared, worker: Worker, lease: Lease, queue: ToMergeQueue) -> None:
        super().__init__(shared, worker, lease, NO_AGENT)
        self._target = shared.workspace.target
        self._queue = queue

    def _attempt(self) -> Outcome:
        issue, target = self._tracker.get(self.id), self._target
        if not (verdict := reviews.acceptance(issue)):
            raise Ended("released", "It is no longer accepted")
        self._tell("started", "to merge it")
        offered = Offered(target, issue)
        self._fetch_target()
        self.lease.patiently(offered.fetch)
        if arrived := next(filter(target.holds, changes.pushes_begun(issue)), None):
            return self._close_as(arrived)
        change = self._accepted_change(offered, verdict)
        if not change.paths or target.holds(change.tip):
            return self._close_as(change.tip if target.holds(change.tip) else target.tip())
        refuse_faults(target, change, [target.tip(), *target.removed_tips(changes.bases(issue))])
        if issue["landing"].get("checked") and not self._options.check:
            self._shared.reports.warn(
                "No check runs before these merges.\nGive --check, or set git's bd.work.check."
            )
        whole = git_changes.linked(target, change, self.id, None)
        work = Finished(whole, str(offered.branch), self.lease, self._errand, self.progress)
        outcome = self._queue.merge(work, on_latest=True)
        branch, pushed = BRANCH.format(id=self.id), offered.pushed_tip
        # A person's own branch is theirs to delete.
        if offered.branch == branch and pushed and target.code.is_ancestor(pushed, change.tip):
            target.withdraw(branch, pushed)
        return outcome

    def _accepted_change(self, offered: Offered, verdict: Event) -> Change:
        try:
            tip = offered.tip()
        except Refused as error:
            raise self._void(error.message) from None
        change = offered.change(tip) if tip else None
        if change and git_changes.hash_of_edits(self._target, change) == verdict.get("edits"):
            return change
        is_here = self._target.code.existing(changes.commits_in([verdict]))
        if change is None or (tip == offered.landed and not is_here):
            raise self._for_another_pool(
                "The accepted commit is not in this clone. Push its branch, or merge it from there"
            )
        raise self._void("It has changed since it was accepted")

    def _void(self, why: str) -> Ended:
        Pools.of(self._tracker).void(self.id, why)
        return Ended("landed", f"{why}, so it must be accepted again")

    def _has_changed_files(self) -> bool:
        return False
