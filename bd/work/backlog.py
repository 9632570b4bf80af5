"""What a pool could take, as this clone sees it, and keeping that view current."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import BdError
from bd.git.worktrees import BRANCH, Worktree
from bd.model import attempts, claims
from bd.model.filters import EVERYTHING, Filter
from bd.work import processes
from bd.work.lease import NOT_HELD, rows_by_id
from bd.work.options import Orders
from bd.work.outcomes import Tally, merged_landing
from bd.work.workspace import Site, Worker

if TYPE_CHECKING:
    from bd import Row, Tracker


class Leftover(NamedTuple):
    """A claim of this site's that no job looks after. Its worker is locked."""

    worker: Worker
    issue: Row


class Offer(NamedTuple):
    issues: list[Row]  # ready, or with a lease that has run out
    where: Filter | None  # for claiming them, or what is best by then; None allows nothing


class Backlog:
    def __init__(self, tracker: Tracker, orders: Orders, site: Site, tally: Tally) -> None:
        self._tracker = tracker.as_worker(site.name)
        self._orders = orders
        self._site = site
        self._tally = tally

    def offer(self, count: int, only: list[str] | None = None) -> Offer:
        """Up to `count` issues, or all with 0."""
        where, shunned = self._orders.where, self._shunned()
        if only is not None:
            if not (only := list(rows_by_id(self._tracker, only))):
                return Offer([], None)
            where = where._replace(ids=only)
        ready = self._tracker.ready(where, claimable=True, limit=count and count + len(shunned))
        found = [row for row in (*self._expired(where), *ready) if row["id"] not in shunned]
        found = found[: count or None]
        if shunned:  # a Filter cannot leave ids out
            return Offer(found, where._replace(ids=[it["id"] for it in found]) if found else None)
        return Offer(found, where)

    def awaits_retry(self) -> bool:
        failed = list(rows_by_id(self._tracker, self._tally.ids("failed")))
        rows = self._tracker.ready(self._orders.where._replace(ids=failed)) if failed else ()
        return any("passed_over" in it and it["passed_over"]["reason"] == "retry" for it in rows)

    def leftovers(self) -> list[Leftover]:
        where = self._orders.where
        held = self._held(where)
        if where.view:
            in_view = {row["id"] for row in self._held(self._tracker.view_filter(where.view))}
            held = [row for row in held if row["id"] in in_view]
        return [
            Leftover(worker, issue)
            for issue in held
            if issue["claim"]["actor"] == self._tracker.identity.actor
            and (worker := self._site.worker(issue["claim"]["worker"]))
        ]

    def crowd(self) -> int:
        """How many issues are claimed, by anyone."""
        return int(self._tracker.count(Filter(claimed=True))["count"])

    def claim(self, workers: list[Worker], offer: Offer, finished: dict[str, str]) -> list[Row]:
        """Close what is finished, and return an issue for each of the first workers."""
        if expired := [row["id"] for row in offer.issues if "claim" in row]:
            with suppress(*NOT_HELD):  # another pool may be quicker
                self._tracker.reclaim(*expired, release=True)
        return self._tracker.hand_out(
            [worker.name for worker in workers],
            offer.where or EVERYTHING,
            lease=self._orders.lease,
            branch=BRANCH if self._orders.worktrees else None,
            finished=finished,
            reason=self._orders.close_reason,
        )

    def take_up(self, left: Leftover) -> list[Row]:
        """The issue, unless the claim has ended since."""
        tracker = self._tracker.as_worker(left.worker.name)
        if mark := left.worker.path.read_text():
            processes.stop([], mark)  # the guard may be slow, or may have been killed too
        with suppress(*NOT_HELD):
            [issue] = tracker.renew(left.issue["id"], lease=self._orders.lease)
            return [issue] if claims.claim_id(issue) == left.issue["claim"]["id"] else []
        return []

    def catch_up(self) -> None:
        """Hear the remote, close what has been merged, and remove its worktrees."""
        tracker, worktrees = self._tracker, self._site.worktrees
        state = tracker.sync_state()
        may_push = state["shared"] or not state["remote"]  # sharing a ledger is for a person
        tracker.sync(push=may_push)
        if worktrees is None:
            return
        if worktrees.tip() != worktrees.fetch():
            tracker.sync(push=may_push)
        for name in worktrees.issue_ids():
            lock = self._site.issue_lock(name)
            with suppress(BdError):  # what cannot be removed stays
                if lock.take() and (issue := tracker.get(name))["status"] == "closed":
                    Worktree(worktrees, name).remove(
                        merged=merged_landing(issue), keep_unmerged=False
                    )
            lock.free()

    def _held(self, where: Filter) -> list[Row]:
        """A claim changes the status and the assignee, so those filters must not hide it."""
        mine = where._replace(claimed=True, statuses=(), unassigned=False, view=None)
        return self._tracker.list(mine)

    def _expired(self, where: Filter) -> list[Row]:
        return [
            row
            for row in self._tracker.stale(where, expired_only=True)
            if claims.takeover_time(row["claim"]) <= self._tracker.now()
            and not (row["is_blocked"] or "questions" in row or row["issue_type"] == "epic")
        ]

    def _shunned(self) -> set[str]:
        """What jobs keep giving back. `next` would hand it out for ever."""
        released = self._tally.ids("released", "lost")  # a release under another name is a loss
        tried = (row for row in rows_by_id(self._tracker, released).values() if "attempts" in row)
        return {row["id"] for row in tried if row["attempts"]["returns"] >= attempts.MOST_RETURNS}
