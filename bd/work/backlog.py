"""Finding the issues that the pool could take, and claiming them."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import BdError
from bd.git.worktrees import BRANCH
from bd.model import attempts, claims, times
from bd.model.filters import EVERYTHING, Filter
from bd.work import processes
from bd.work.job_branch import JobBranch
from bd.work.lease import NOT_HELD, rows_by_id
from bd.work.options import Mode, Options
from bd.work.outcomes import Tally, merged_landing
from bd.work.workspace import Worker, Workspace

if TYPE_CHECKING:
    from bd import Row, Tracker


class Leftover(NamedTuple):
    """A claim that was made from this workspace and has no job, as after a killed run."""

    worker: Worker  # already locked, so that no other run takes the claim up
    issue: Row


class Offer(NamedTuple):
    issues: list[Row]  # ready, or with a lease that has run out
    where: Filter | None  # the filter to claim with, or None if nothing may be claimed


NO_OFFER = Offer([], None)


class Backlog:
    def __init__(
        self, tracker: Tracker, options: Options, workspace: Workspace, tally: Tally
    ) -> None:
        self._tracker = tracker
        self._options = options
        self._workspace = workspace
        self._tally = tally
        self._put_off: dict[str, int] = {}  # by issue id, the time until which it is not claimed

    def put_off(self, issue_id: str) -> None:
        self._put_off[issue_id] = self._tracker.now() + times.HOUR

    def offer(self, limit: int | None) -> Offer:
        """The best issues that the pool could claim now."""
        return self._offer(self._options.where, limit)

    def has_any(self) -> bool:
        with suppress(BdError):  # as for a filter that names no issue
            return bool(self.offer(1).issues)
        return False

    def is_all_done(self) -> bool:
        """Whether the ledger has nothing ready, whatever the pool's filter."""
        return not self._tracker.ready(include_expired=True, limit=1)

    def offer_retries(self, limit: int) -> Offer:
        """Like `offer`, but only issues that this run has tried and not finished."""
        ids = list(rows_by_id(self._tracker, self._tally.unfinished()))
        return self._offer(self._options.where._replace(ids=ids), limit) if ids else NO_OFFER

    def _offer(self, where: Filter, limit: int | None) -> Offer:
        shunned = self._shunned()
        enough = 0 if limit is None else limit + len(shunned)  # to `ready`, 0 means no limit
        ready = self._tracker.ready(where, claimable=True, include_expired=True, limit=enough)
        found = [row for row in ready if row["id"] not in shunned][:limit]
        if shunned:  # a Filter cannot exclude ids, so name the ones that are wanted
            return Offer(found, where._replace(ids=[it["id"] for it in found]) if found else None)
        return Offer(found, where)

    def awaits_retry(self) -> bool:
        failed = list(rows_by_id(self._tracker, self._tally.ids("failed")))
        rows = self._tracker.ready(self._options.where._replace(ids=failed)) if failed else ()
        return any("passed_over" in it and it["passed_over"]["reason"] == "retry" for it in rows)

    def leftovers(self) -> list[Leftover]:
        where = self._options.where
        held = self._held(where)
        if where.view:
            in_view = {row["id"] for row in self._held(self._tracker.view_filter(where.view))}
            held = [row for row in held if row["id"] in in_view]
        return [
            Leftover(worker, issue)
            for issue in held
            if issue["claim"]["actor"] == self._tracker.identity.actor
            and (worker := self._workspace.worker(issue["claim"]["worker"]))
        ]

    def count_claims(self) -> int:
        """How many issues are claimed, by anyone."""
        return int(self._tracker.count(Filter(claimed=True))["count"])

    def claim(self, workers: list[Worker], offer: Offer, finished: dict[str, str]) -> list[Row]:
        """Close the `finished` issues and claim new ones, returned in the order of `workers`."""
        if expired := [row["id"] for row in offer.issues if "claim" in row]:
            with suppress(*NOT_HELD):  # another pool may be quicker
                self._tracker.reclaim(*expired, release=True)
        return self._tracker.hand_out(
            [worker.name for worker in workers],
            offer.where or EVERYTHING,
            lease=self._options.lease,
            branch=None if self._options.mode is Mode.IN_PLACE else BRANCH,
            finished=finished,
            reason=self._options.close_reason,
            pool=self._workspace.pool.name,
        )

    def take_up(self, left: Leftover) -> list[Row]:
        """Renew a leftover claim. Returns its issue, or nothing if the claim has ended since."""
        tracker = self._tracker.as_worker(left.worker.name)
        if mark := left.worker.path.read_text():
            processes.stop([], mark)  # the old job may still run, if its guard was killed too
        with suppress(*NOT_HELD):
            [issue] = tracker.renew(left.issue["id"], lease=self._options.lease)
            return [issue] if claims.claim_id(issue) == left.issue["claim"]["id"] else []
        return []

    def catch_up(self) -> None:
        """Sync, which closes issues whose work is merged, and remove closed issues' worktrees."""
        tracker, workspace = self._tracker, self._workspace
        state = tracker.sync_state()
        may_push = state["shared"] or not state["remote"]  # only a person first shares a ledger
        tracker.sync(push=may_push)
        if self._options.mode is Mode.IN_PLACE:
            return
        if workspace.target.tip() != workspace.target.fetch():
            tracker.sync(push=may_push)
        for name in workspace.issues_with_worktrees():
            lock = workspace.issue_lock(name)
            with suppress(BdError):  # what cannot be removed stays
                if lock.take() and (issue := tracker.get(name))["status"] == "closed":
                    branch = JobBranch(workspace, workspace.target, name)
                    branch.tidy(issue, keep_unmerged=False, merged=merged_landing(issue))
            lock.free()

    def _held(self, where: Filter) -> list[Row]:
        """Claimed issues that match, apart from status and assignee, which a claim changes."""
        mine = where._replace(claimed=True, statuses=(), unassigned=False, view=None)
        return self._tracker.list(mine)

    def _shunned(self) -> set[str]:
        """The ids not to claim: issues that jobs keep giving back, and those that are put off."""
        released = self._tally.ids("released", "lost")  # "lost" if another worker released it
        tried = (row for row in rows_by_id(self._tracker, released).values() if "attempts" in row)
        returning = {it["id"] for it in tried if it["attempts"]["returns"] >= attempts.MOST_RETURNS}
        return returning | {it for it, end in self._put_off.items() if end > self._tracker.now()}
