"""The ways in which a finished change is delivered: to review, or through the merge queue."""

from __future__ import annotations

from bd.tracker.gates.pools import Pools
from bd.work.checks import Checks
from bd.work.delivery import Finished, ended_by, pass_alone
from bd.work.merge_queue import MergeQueue
from bd.work.outcomes import Outcome, merged
from bd.work.presence import Presence
from bd.work.progress import Phase


class ToReview:
    def __init__(self, checks: Checks, presence: Presence) -> None:
        self._checks = checks
        self._presence = presence

    def deliver(self, work: Finished) -> Outcome:
        _check_wanted(work)
        pass_alone(work, self._checks, self._presence, on_latest=False)
        _check_wanted(work)
        work.progress.enter(Phase.CLOSING)
        pools = Pools.of(work.lease.tracker)
        work.lease.issue = pools.hand_in(work.issue_id, work.change.tip, work.change.base)
        return Outcome("landed", f"on the branch {work.branch}")


class ToMergeQueue:
    def __init__(self, checks: Checks, presence: Presence, queue: MergeQueue) -> None:
        self._checks = checks
        self._presence = presence
        self._queue = queue

    def deliver(self, work: Finished) -> Outcome:
        _check_wanted(work)
        commit, has_queued = None, False
        while commit is None:
            pass_alone(work, self._checks, self._presence, on_latest=has_queued)
            work.progress.enter(Phase.QUEUED)
            commit, has_queued = self._queue.merge(work), True
        return merged(self._checks.target.name, commit)


def _check_wanted(work: Finished) -> None:
    work.lease.check()
    for obstacle in Pools.of(work.lease.tracker).obstacles([work.shipment()]).values():
        raise ended_by(obstacle)
