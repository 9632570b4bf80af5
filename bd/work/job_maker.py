"""Making the kind of job that a pool's options call for, with its checks and its delivery."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress

from bd.work.checks import Checks
from bd.work.deliveries import ToMergeQueue, ToReview
from bd.work.job import Job, Shared
from bd.work.job_in_place import JobInPlace
from bd.work.job_in_worktree import JobInWorktree
from bd.work.job_to_merge import JobToMerge
from bd.work.lease import Lease
from bd.work.merge_queue import MergeQueue
from bd.work.options import NO_AGENT, Agent, Mode
from bd.work.outcomes import Ended
from bd.work.presence import Presence
from bd.work.processes import GRACE_SECONDS
from bd.work.runner import Errand
from bd.work.slots import Slots
from bd.work.workspace import Worker


class JobMaker:
    def __init__(
        self, shared: Shared, presence: Presence, slots: Slots, cleanup: ExitStack
    ) -> None:
        self._shared = shared
        self._presence = presence
        self._checks: Checks | None = None  # jobs that run in place have no change to check
        self._queue: MergeQueue | None = None
        options, workspace, runner = shared.options, shared.workspace, shared.runner
        if options.mode is Mode.IN_PLACE:
            return
        self._checks = checks = Checks(options, workspace, workspace.target, runner, shared.clock)
        cleanup.callback(checks.close)
        if options.merges:
            mark = runner.guard.new_mark
            self._queue = MergeQueue(checks, presence, workspace, mark, lambda: slots.idle)

    @property
    def flakes(self) -> int:
        """How often the merge queue's check has failed, and then passed on the same files."""
        return self._queue.flakes if self._queue else 0

    def new_job(self, worker: Worker, lease: Lease, agent: Agent) -> Job:
        shared, options, checks = self._shared, self._shared.options, self._checks
        if checks is None:
            return JobInPlace(shared, worker, lease, agent)
        to_queue = self._queue and ToMergeQueue(options, checks, self._presence, self._queue)
        if to_queue and agent is NO_AGENT:
            return JobToMerge(shared, worker, lease, to_queue)
        if to_queue and options.mode is Mode.MERGE:
            return JobInWorktree(shared, worker, lease, agent, to_queue)
        to_review = ToReview(options, checks, self._presence)
        return JobInWorktree(shared, worker, lease, agent, to_review)

    def greet_agents(self, actor: str, is_stopped: Callable[[], bool]) -> None:
        """Try each known agent once, in a folder that has the project's settings for it."""

        def check_stop() -> None:
            if is_stopped():
                raise Ended("stopped", "bd work was stopped")

        shared, options = self._shared, self._shared.options
        log, mark = shared.workspace.greeting_log(), shared.runner.guard.new_mark()
        errand = Errand("", {"BD_ACTOR": actor}, mark, log, check_stop, GRACE_SECONDS)
        checks = self._checks
        with (
            suppress(Ended),
            checks.folder_of_target() if checks else nullcontext(options.folder) as folder,
        ):
            for agent in options.known_agents:
                shared.agent_runs.greet(agent, folder, errand, shared.keep_run)
