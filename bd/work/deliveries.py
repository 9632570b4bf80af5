"""The ways in which a finished change is delivered: to review, or through the merge queue."""

from __future__ import annotations

from functools import partial

from bd.model.issue import Landing
from bd.tracker.pools.pools import Pools
from bd.work.checks import Checks
from bd.work.delivery import Finished, ended_by, pass_alone
from bd.work.merge_queue import MergeQueue
from bd.work.options import Options
from bd.work.outcomes import Ended, Outcome, merged
from bd.work.presence import Presence
from bd.work.progress import Phase


class ToReview:
    def __init__(self, options: Options, checks: Checks, presence: Presence) -> None:
        self._options = options
        self._checks = checks
        self._presence = presence

    def deliver(self, work: Finished) -> Outcome:
        options = self._options
        _check_wanted(work, options.into)
        pass_alone(work, self._checks, self._presence, on_latest=False)
        _check_wanted(work, options.into)
        work.progress.enter(Phase.CLOSING)
        is_pushed = options.may_push_code and work.publish()
        facts: Landing = {
            "branch": work.branch,
            "pushed": is_pushed,
            "checked": bool(options.check),
            "pull_request": options.pr,
        }
        pools = Pools.of(work.lease.tracker)
        work.lease.issue = pools.hand_in(work.shipment(), work.change.base, facts)
        return Outcome("landed", f"on the branch {work.branch}")


class ToMergeQueue:
    def __init__(
        self, options: Options, checks: Checks, presence: Presence, queue: MergeQueue
    ) -> None:
        self._into = options.into
        self._checks = checks
        self._presence = presence
        self._queue = queue
        self._to_review = ToReview(options, checks, presence)

    def deliver(self, work: Finished) -> Outcome:
        """Merge the change, unless a person must accept it first."""
        wants_review = partial(Pools.of(work.lease.tracker).wants_review, work.issue_id)
        try:
            if not wants_review():
                return self.merge(work, on_latest=False)
        except Ended as ended:  # the issue may have asked for review while it was in the queue
            if ended.outcome.kind != "released" or not wants_review():
                raise
        return self._to_review.deliver(work)

    def merge(self, work: Finished, *, on_latest: bool) -> Outcome:
        _check_wanted(work, self._into)
        commit = None
        while commit is None:
            pass_alone(work, self._checks, self._presence, on_latest=on_latest)
            work.progress.enter(Phase.QUEUED)
            commit, on_latest = self._queue.merge(work), True
        return merged(self._checks.target.name, commit)


def _check_wanted(work: Finished, into: str | None) -> None:
    work.lease.check()
    for obstacle in Pools.of(work.lease.tracker).obstacles([work.shipment()], into).values():
        raise ended_by(obstacle)
