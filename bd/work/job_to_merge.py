"""A job without an agent: it takes a change that a person has accepted to the merge queue."""

from __future__ import annotations

from contextlib import suppress

from bd.errors import BdError, Refused
from bd.git import changes as git_changes
from bd.git.changes import Change
from bd.git.offered import Offered
from bd.git.worktrees import BRANCH
from bd.model import changes, commit_messages, reviews
from bd.model.issue import Event
from bd.tracker.pools.pools import Pools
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
        if self._lacks_earlier_part(change):
            raise self._for_another_pool(
                f"An earlier part of it is on a side branch, and not on {target.name}. Merge that "
                "branch first, or run `bd work --merge-accepted --into BRANCH`"
            )
        if not change.paths or target.holds(change.tip):
            return self._close_as(change.tip if target.holds(change.tip) else target.tip())
        refuse_faults(target, change, [target.tip(), *target.removed_tips(changes.bases(issue))])
        if issue["landing"].get("checked") and not self._options.check:
            self._shared.reports.warn(
                "No check runs before these merges.\nGive --check, or set git's bd.work.check."
            )
        whole = git_changes.linked(target, change, self.id, None)
        work = Finished(whole, str(offered.branch), self.lease, self._errand, self.progress)

        def confirm() -> None:
            """Someone may have pushed to the branch while the check ran."""
            offered.fetch()
            self._accepted_change(offered, verdict)

        outcome = self._queue.merge(work._replace(confirm=confirm), on_latest=True)
        with suppress(BdError):  # it is merged, whatever happens to its branch
            self._settle_branch(offered, change)
        return outcome

    def _settle_branch(self, offered: Offered, merged: Change) -> None:
        """Delete the merged branch from the remote, or tell of commits that came too late."""
        target, branch = self._target, offered.branch
        if not (branch and (pushed := target.fetch_branch(branch))):
            return
        if target.code.is_ancestor(pushed, merged.tip):
            if branch == BRANCH.format(id=self.id):  # a person's own branch is theirs to delete
                target.withdraw(branch, pushed)
        elif pushed != offered.pushed_tip:
            late = f"{pushed[:10]} was pushed to {branch} during the merge, and is not merged."
            self._shared.reports.warn(f"{late}\nIt stays on that branch.")
            self._tracker.comment(self.id, late)

    def _lacks_earlier_part(self, change: Change) -> bool:
        """Whether the change adds to work of this issue that only a side branch has.

        A squash leaves no commit to look for, so this looks for a file that lacks that work.
        """
        target, latest = self._target, self._target.tip()
        for commit in target.code.commits([change.base, f"^{latest}"], merges=False):
            if commit.parents and self.id.lower() in commit_messages.kinds_by_key(commit.message):
                since, lacking = (
                    set(git_changes.paths_between(target, it, latest))
                    for it in (commit.parents[0], change.base)
                )
                if lacking.intersection(target.code.paths(commit.sha)) - since:
                    return True
        return False

    def _accepted_change(self, offered: Offered, verdict: Event) -> Change:
        try:
            tip = offered.tip()
        except Refused as error:
            raise self._void(error.message) from None
        change = offered.change(tip) if tip else None
        if change and offered.is_accepted(change, verdict):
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
