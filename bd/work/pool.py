"""The pool: filling slots, keeping leases alive, and knowing when to end.

A *slot* is the right to run one job; `--jobs` says how many there are. Each job has a thread, and
a Tracker under its own worker name that shares its pushes with the others. Only the thread of
`_loop` changes the pool: other threads put functions in its inbox, and the loop calls them.
"""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from bd import Row, Tracker
from bd.errors import BdError, RemoteError
from bd.model import plans
from bd.work.backlog import Backlog
from bd.work.job import Job, Shared
from bd.work.lease import Lease, keep_alive, refresh_issues
from bd.work.options import Options
from bd.work.outcomes import Outcome, Tally
from bd.work.processes import ProcessGuard
from bd.work.reports import Report, Reports, Summary, summary
from bd.work.scheduler import Scheduler, SlotRequest, rest_seconds
from bd.work.workspace import Workspace

_TICK_SECONDS = 0.5
_LOOK_SECONDS = 2.0  # look for work this often, since time alone can make an issue ready
_BUSY_POLL_SECONDS = 30.0
_SYNC_SECONDS = 60.0
_LAST_POLL_SECONDS = 5.0  # a silent remote must not hold up the end for longer


class Pool:
    def __init__(self, tracker: Tracker, options: Options, reports: Reports) -> None:
        """`reports` must be the tracker's observer, so that the tracker's warnings are printed."""
        self.options = options = options.checked()
        self.workspace = Workspace(tracker, options)
        self.tally = Tally(options.jobs)
        self.jobs: list[Job] = []
        self.interrupts = 0
        self._tracker = tracker
        self._reports = reports
        self._backlog = Backlog(tracker, options, self.workspace, self.tally)
        self._scheduler = Scheduler(self._backlog, self.workspace, options.max_issues)
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_over = threading.Event()
        self._has_caught_up = True  # whether the pool has synced since the last job ended
        self._error: BdError | None = None
        self._listener: threading.Thread | None = None
        self._tip = ""  # the ledger's tip when the jobs' issues were last read

    def preview(self) -> list[Row]:
        """The issues that the pool would take first, as this clone last saw the ledger."""
        leftovers = self._backlog.leftovers()
        for left in leftovers:
            left.worker.free()
        offers = [*(left.issue for left in leftovers), *self._backlog.offer(limit=None).issues]
        return list({row["id"]: row for row in offers}.values())[: self.options.max_issues]

    def run(self) -> Generator[Report | Summary, None, None]:
        """Run the pool, and yield its reports and then the summary. Closing this stops the jobs."""
        self._tracker.check_writable()
        guard = ProcessGuard()
        shared = Shared(self.options, self.workspace, guard, self._reports, self._wake)
        loop = self._spawn(partial(self._loop, shared))
        try:
            yield from self._reports.until_summary()
        except GeneratorExit:
            self.interrupt(stop_jobs=True)
            loop.join()
        finally:
            self._is_over.set()
            for job in self.jobs.copy():  # so that being killed below counts as no failed attempt
                job.lease.stop()
            self._scheduler.close()
            guard.close()
            if self._listener:  # the listener must not use the ledger after the run
                self._listener.join(_LAST_POLL_SECONDS)

    def interrupt(self, *, stop_jobs: bool = False) -> None:
        """Take no more work; the second time, stop the jobs too. A signal handler may call it."""
        self.interrupts = max(self.interrupts + 1, 2 * stop_jobs)
        if self.interrupts == 1 and self.jobs:
            self._reports.warn("No more work is taken. A second Ctrl-C stops the jobs.")
        self._wake()

    @property
    def is_ending(self) -> bool:
        return bool(self.interrupts or self._error)

    @property
    def _idle_slots(self) -> int:
        return self.options.jobs - sum(job.has_slot for job in self.jobs)

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            # Git processes inherit this mask, so Ctrl-C and Ctrl-Z do not break off a push.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTSTP])
            try:
                work()
            except Exception as fault:
                self._reports.queue.put(fault)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _wake(self) -> None:
        self._inbox.put(lambda: None)

    # In the loop's thread

    def _loop(self, shared: Shared) -> None:
        self._backlog.catch_up()
        self._listener = self._spawn(self._listen)
        has_news, looked = True, 0.0
        while not self._is_over.is_set():
            leases = [job.lease for job in self.jobs if job.phase != "closing"]
            if not self._tip or self._tracker.wait_for_change(0, since=self._tip):
                has_news, self._tip = True, self._tracker.sync_state()["tip"]
                refresh_issues(self._tracker, leases)
            keep_alive(leases, self._reports.warn)
            if has_news or time.monotonic() - looked > _LOOK_SECONDS:
                looked = time.monotonic()
                if not self._advance(shared):
                    break
            has_news = self._read_inbox()
        self._reports.queue.put(
            summary(self._tracker, self.options, self.tally, self._error, self.interrupts)
        )

    def _read_inbox(self) -> bool:
        with suppress(Empty):
            self._inbox.get(timeout=_TICK_SECONDS)()
            while not self._inbox.empty():
                self._inbox.get()()
            return True
        return False

    def _advance(self, shared: Shared) -> bool:
        """Stop, resume and start jobs as needed. Returns False when the run is over."""
        scheduler = self._scheduler
        for job in self.jobs:
            may_finish = job.has_slot or scheduler.under_way  # a round may yet close its issue
            if self.interrupts > 1 or (self.is_ending and not may_finish):
                job.lease.stop()
            elif job.phase == "waiting" and not plans.awaits_approval(job.lease.issue):
                job.has_slot = job.has_slot or self._idle_slots > scheduler.claiming
                job.lease.wake()
        if (not self.is_ending and self._fill(shared)) or self.jobs or scheduler.under_way:
            return True
        if self._has_caught_up or self.interrupts > 1:
            return False
        self._catch_up()  # before ending, ask whether the remote has more work
        self._has_caught_up = True
        self._wake()
        return True

    def _fill(self, shared: Shared) -> bool:
        """Start claims for the idle slots. Returns whether there is work to wait for."""
        scheduler = self._scheduler
        # Ask this first. A retry that became due after `requests` would be missed by both.
        awaits_retry = not self.jobs and self._backlog.awaits_retry()
        done = [job for job in self.jobs if job.phase == "done"]
        for request in scheduler.requests(self._idle_slots, done, self._tip):
            self._spawn(partial(self._claim, shared, request))
        is_watching = self.options.watch and scheduler.allowance > 0
        return scheduler.has_work or awaits_retry or is_watching

    def _claimed(self, shared: Shared, request: SlotRequest, issues: list[Row]) -> None:
        self._scheduler.answered(request, issues, len(self.jobs))
        self._let_go(request)
        self._tip = ""  # read the issues again: they may have changed since the claim
        for worker, issue in zip(request.workers, issues, strict=False):
            job = Job(shared, worker, Lease(self._tracker.as_worker(worker.name), issue))
            self.jobs.append(job)
            self._spawn(partial(self._work, job))

    def _refused(self, request: SlotRequest, error: BdError) -> None:
        self._scheduler.failed(request)
        self._let_go(request)
        if isinstance(error, RemoteError) and error.may_pass:
            self._reports.warn(f"{error.message}\nbd goes on trying.")
        elif not request.done:  # otherwise each finished job retries its close, and reports errors
            self._give_up(error)

    def _let_go(self, request: SlotRequest) -> None:
        """Wake the finished jobs of a round. If it did not close a job's issue, the job does."""
        refresh_issues(self._tracker, [job.lease for job in request.done])
        for job in request.done:
            job.phase = "closing"
            job.lease.wake()

    def _ended(self, job: Job, outcome: Outcome) -> None:
        self.jobs.remove(job)
        job.worker.free()
        self.tally.add(job.id, outcome.kind)
        self._has_caught_up = False
        self._scheduler.may_have_leftovers |= outcome.kind == "lost"
        self._give_up(job.error or self.tally.alarm())

    def _give_up(self, error: BdError | None) -> None:
        if error and not self._error:
            self._error = error
            if self.jobs:
                self._reports.warn(f"{error.message}\nNo more work is taken.")

    # In other threads

    def _claim(self, shared: Shared, request: SlotRequest) -> None:
        try:
            self._inbox.put(partial(self._claimed, shared, request, request.send()))
        except BdError as error:
            self._inbox.put(partial(self._refused, request, error))

    def _work(self, job: Job) -> None:
        self._inbox.put(partial(self._ended, job, job.run()))

    def _listen(self) -> None:
        """Poll the remote for changes: often while a slot waits for work, and otherwise seldom."""
        polled, synced, rest = time.monotonic(), time.monotonic(), 0.0
        while not self._is_over.wait(_TICK_SECONDS):
            is_waiting = self._idle_slots > 0 and not self._scheduler.has_work
            if self._scheduler.under_way:  # a push counts as a poll
                polled = time.monotonic()
            elif time.monotonic() - polled > (rest if is_waiting else _BUSY_POLL_SECONDS):
                if self._tracker.wait_for_change(_TICK_SECONDS):
                    self._wake()
                    rest = rest_seconds(self._backlog.count_claims() - len(self.jobs))
                polled = time.monotonic()
            if is_waiting and time.monotonic() - synced > _SYNC_SECONDS:
                self._catch_up()
                synced = time.monotonic()

    def _catch_up(self) -> None:
        try:
            self._backlog.catch_up()
        except RemoteError as error:
            self._reports.warn(error.message)
