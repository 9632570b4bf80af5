"""What every delivery shares: the finished change, and checking that change alone.

A job has three steps. A `Runner` runs the agent, a `JobBranch` takes the change, and a `Delivery`
puts the change in review or merges it. The module `deliveries` has both kinds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from bd.git.changes import Change, removed_commit_in, with_conflict_markers
from bd.git.checkouts import Layer
from bd.git.target import Target
from bd.model.changes import Obstacle
from bd.model.runs import Run
from bd.model.text import listed, one_line
from bd.tracker.pools.pools import Shipment
from bd.work.checks import FAILURE_KEPT_SECONDS, Checks
from bd.work.lease import Lease
from bd.work.outcomes import Ended, Outcome
from bd.work.presence import Presence
from bd.work.progress import Hold, Phase, Progress
from bd.work.runner import Errand


class Finished(NamedTuple):
    """A change whose agent is done, with what a delivery needs of its job."""

    change: Change
    branch: str
    lease: Lease
    errand: Errand
    progress: Progress
    runs: Sequence[Run] = ()
    publish: Callable[[], bool] = lambda: False  # pushes the branch, and says whether that worked
    confirm: Callable[[], object] = lambda: None  # just before a push; it may raise Ended

    @property
    def issue_id(self) -> str:
        return self.errand.issue_id

    def shipment(self, commit: str = "") -> Shipment:
        claim_id, change = self.lease.claim["id"], self.change
        return Shipment(self.issue_id, claim_id, change.tip, change.paths, commit, self.runs)


class Delivery(Protocol):
    def deliver(self, work: Finished) -> Outcome:
        """Runs in the job's thread. Raises Ended to end this job, or Fault to end the pool."""


def pass_alone(work: Finished, checks: Checks, presence: Presence, *, on_latest: bool) -> None:
    """Return once the change has passed the check. While the target fails by itself, wait.

    The change is checked as its agent left it, or with `on_latest` on top of the target's tip.
    """
    change, target = work.change, checks.target
    base = target.tip() if on_latest else change.base
    while True:
        work.progress.enter(Phase.CHECK)
        is_as_left = base == change.base
        stacked = (
            Layer(change.tip, change.tree)
            if is_as_left
            else checks.stack(change, work.issue_id, base)
        )
        if isinstance(stacked, list):
            work.progress.enter(Phase.QUEUED if on_latest else Phase.CLOSING)  # no check has run
            raise conflict(target, stacked)
        failure = stacked and checks.run(
            stacked, work.errand, moves_submodule=change.moves_submodule
        )
        if not failure:
            return
        if not (broken := checks.of_target(base, work.errand)):
            raise Ended("failed", failure, checked=change.tip)
        if work.lease.patiently(target.fetch) == base:
            presence.report(fault := checks.broken_target(broken))
            work.progress.enter(Phase.HELD, Hold(base, fault))
            _await_mending(work, checks, base)
        base = target.tip()


def _await_mending(work: Finished, checks: Checks, base: str) -> None:
    while checks.target.tip() == base and checks.of_target(base, work.errand):
        work.lease.wait(lambda: checks.target.tip() != base, FAILURE_KEPT_SECONDS)


def refuse_faults(target: Target, change: Change, known: list[str]) -> None:
    """`known` are the target's tip, and then its former tips that a force-push has removed."""
    if len(known) > 1 and (removed := removed_commit_in(target, change, known)):
        raise Ended(
            "failed",
            f"The change brings back commit {removed[:10]}, which was removed from "
            f"{target.name}. Take it out of the branch",
        )
    if files := with_conflict_markers(target, change):
        raise Ended("failed", f"The change has conflict markers in {one_line(listed(files))}")


def conflict(target: Target, files: list[str]) -> Ended:
    return Ended("failed", f"The change conflicts with {target.name} in {one_line(listed(files))}")


def ended_by(obstacle: Obstacle) -> Ended:
    return Ended("failed" if obstacle.is_fault else "released", obstacle.message)
