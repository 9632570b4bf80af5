"""What a pool could take, as this clone sees it, and keeping that view current."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import BdError
from bd.git.worktrees import BRANCH, Worktree
from bd.model import attempts, claims
from bd.model.filters import Filter
from bd.work import processes
from bd.work.lease import NOT_HELD
from bd.work.orders import Orders
from bd.work.outcomes import Tally, merged_landing
from bd.work.site import Site, Worker

if TYPE_CHECKING:
    from bd import Row, Tracker


class Leftover(NamedTuple):
    """A claim of this site's that no job looks after. Its worker is locked."""

    worker: Worker
    issue: Row


class Backlog:
    def __init__(self, tracker: Tracker, orders: Orders, site: Site, tally: Tally) -> None:
        self._tracker = tracker
        self._orders = orders
        self._site = site
        self._tally = tally

    def offers(self, count: int, only: list[str] | None = None) -> tuple[list[Row], Filter]:
        """Up to `count` issues that `next` would take, and the filter to ask it with."""
        tracker, where, shunned = self._tracker, self._orders.where, self._shunned()
        if only is not None:
            if not only:
                return [], where
            where = where._replace(ids=only)
        ready = tracker.ready(where, claimable=True, limit=count and count + len(shunned))
        found = [row for row in (*ready, *self._expired(where)) if row["id"] not in shunned]
        found = found[: count or None]
        return found, where._replace(ids=[row["id"] for row in found]) if shunned else where

    def awaits_retry(self) -> bool:
        failed = self._tally.ids("failed")
        rows = self._tracker.ready(self._orders.where._replace(ids=failed)) if failed else ()
        return any("passed_over" in it and it["passed_over"]["reason"] == "retry" for it in rows)

    def leftovers(self) -> list[Leftover]:
        mine = self._orders.where._replace(claimed=True)
        return [
            Leftover(worker, issue)
            for issue in self._tracker.list(mine)
            if issue["claim"]["actor"] == self._tracker.identity.actor
            and (worker := self._site.worker(issue["claim"]["worker"]))
        ]

    def claim(self, tracker: Tracker, where: Filter) -> Row:
        """Raises NothingReady."""
        branch = BRANCH if self._orders.worktrees else None
        return tracker.next(where, lease=self._orders.lease, include_expired=True, branch=branch)[0]

    def take_up(self, tracker: Tracker, left: Leftover) -> Row | None:
        """None if the claim has ended since."""
        if mark := left.worker.path.read_text():
            processes.stop([], mark)  # the guard may be slow, or may have been killed too
        with suppress(*NOT_HELD):
            [issue] = tracker.renew(left.issue["id"], lease=self._orders.lease)
            return issue if claims.claim_id(issue) == left.issue["claim"]["id"] else None
        return None

    def catch_up(self) -> None:
        """Hear the remote, close what has been merged, and remove its worktrees."""
        tracker, worktrees = self._tracker, self._site.worktrees
        if worktrees:
            worktrees.fetch()
        state = tracker.sync_state()
        tracker.sync(push=state["shared"] or not state["remote"])  # a person shares a ledger
        for name in worktrees.issue_ids() if worktrees else ():
            lock = self._site.issue_lock(name)
            with suppress(BdError):  # what cannot be removed stays
                if worktrees and lock.take() and (issue := tracker.get(name))["status"] == "closed":
                    Worktree(worktrees, name).remove(
                        merged=merged_landing(issue), keep_unmerged=False
                    )
            lock.free()

    def _expired(self, where: Filter) -> list[Row]:
        return [
            row
            for row in self._tracker.stale(where, expired_only=True)
            if claims.takeover_time(row["claim"]) <= self._tracker.now()
            and not (row["is_blocked"] or "questions" in row)
        ]

    def _shunned(self) -> set[str]:
        """What jobs keep giving back. `next` would hand it out for ever."""
        released = self._tally.ids("released")
        rows = self._tracker.list(Filter(ids=released)) if released else ()
        tried = (row for row in rows if "attempts" in row)
        return {row["id"] for row in tried if row["attempts"]["returns"] >= attempts.MOST_RETURNS}
