"""The pool: filling slots, keeping leases alive, and knowing when to end.

Each job has a thread, and a twin of one Tracker, so that they share pushes. Only the loop's thread
changes the pool: the others post what it should do.
"""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from bd.errors import BdError, RemoteError
from bd.model import plans
from bd.work.backlog import Backlog
from bd.work.job import Job, Shared
from bd.work.lease import Lease, keep_alive, show_news
from bd.work.options import Orders
from bd.work.outcomes import Outcome, Tally
from bd.work.processes import Guard
from bd.work.reports import Report, Reports, Summary, summary
from bd.work.scheduler import Intake, Request, rest_in
from bd.work.workspace import Site

if TYPE_CHECKING:
    from bd import Row, Tracker

_TICK_SECONDS = 0.5
_LOOK_SECONDS = 2.0  # pauses, leases and deferrals end without a change to the ledger
_BUSY_POLL_SECONDS = 30.0
_SYNC_SECONDS = 60.0
_LAST_POLL_SECONDS = 5.0  # a silent remote must not hold up the end for longer


class Pool:
    def __init__(self, tracker: Tracker, orders: Orders, reports: Reports) -> None:
        """`reports` is the tracker's observer."""
        self.orders = orders = orders.checked()
        self.site = Site(tracker, orders)
        self.tally = Tally(orders.jobs)
        self.jobs: list[Job] = []
        self.interrupts = 0
        self._tracker = tracker
        self._reports = reports
        self._backlog = Backlog(tracker, orders, self.site, self.tally)
        self._intake = Intake(self._backlog, self.site, self.tally, orders.max_issues)
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_over = threading.Event()
        self._has_caught_up = True  # since the last job ended
        self._error: BdError | None = None
        self._listener: threading.Thread | None = None
        self._tip = ""  # of the ledger, when the jobs were last shown their issues

    def preview(self) -> list[Row]:
        """What it would take first, as this clone last saw the ledger."""
        leftovers = self._backlog.leftovers()
        for left in leftovers:
            left.worker.free()
        offers = [*(left.issue for left in leftovers), *self._backlog.offer(0).issues]
        return list({row["id"]: row for row in offers}.values())[: self.orders.max_issues]

    def run(self) -> Generator[Report | Summary, None, None]:
        """Work to the end. The summary comes last. Closing the generator stops the jobs."""
        self._tracker.check_writable()
        guard = Guard()
        shared = Shared(self.orders, self.site, guard, self._reports, self._wake)
        loop = self._spawn(partial(self._loop, shared))
        try:
            yield from self._reports.until_summary()
        except GeneratorExit:
            self.interrupt(stop_jobs=True)
            loop.join()
        finally:
            self._is_over.set()
            for job in self.jobs.copy():  # their end is no failure of theirs
                job.lease.stop()
            self._intake.close()
            guard.close()
            if self._listener:  # or it would use the ledger after the run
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
        return self.orders.jobs - sum(job.has_slot for job in self.jobs)

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            # The terminal sends these to the git processes too, which inherit the mask.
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
            leases = [job.lease for job in self.jobs if job.stage != "closing"]
            if not self._tip or self._tracker.wait_for_change(0, since=self._tip):
                has_news, self._tip = True, self._tracker.sync_state()["tip"]
                show_news(self._tracker, leases)
            keep_alive(leases, self._reports.warn)
            if has_news or time.monotonic() - looked > _LOOK_SECONDS:
                looked = time.monotonic()
                if not self._advance(shared):
                    break
            has_news = self._read_inbox()
        self._reports.queue.put(
            summary(self._tracker, self.orders, self.tally, self._error, self.interrupts)
        )

    def _read_inbox(self) -> bool:
        with suppress(Empty):
            self._inbox.get(timeout=_TICK_SECONDS)()
            while not self._inbox.empty():
                self._inbox.get()()
            return True
        return False

    def _advance(self, shared: Shared) -> bool:
        """Do what is due. False when the run is over."""
        intake = self._intake
        for job in self.jobs:
            if self.interrupts > 1 or (self.is_ending and not (job.has_slot or intake.under_way)):
                job.lease.stop()
            elif job.stage == "waiting" and not plans.awaits_approval(job.lease.issue):
                job.has_slot = job.has_slot or self._idle_slots > intake.claiming
                job.lease.wake()
        if (not self.is_ending and self._fill(shared)) or self.jobs or intake.under_way:
            return True
        if self._has_caught_up or self.interrupts > 1:
            return False
        self._catch_up()  # the remote may have more
        self._has_caught_up = True
        self._wake()
        return True

    def _fill(self, shared: Shared) -> bool:
        """Start claims for the idle slots. Returns whether there is work to wait for."""
        intake = self._intake
        # Asked first, or a pause could end between the two questions.
        awaits_retry = not self.jobs and self._backlog.awaits_retry()
        done = [job for job in self.jobs if job.stage == "done"]
        for request in intake.requests(self._idle_slots, done, self._tip):
            self._spawn(partial(self._claim, shared, request))
        return intake.has_work or awaits_retry or (self.orders.watch and intake.allowance != 0)

    def _claimed(self, shared: Shared, request: Request, issues: list[Row]) -> None:
        self._intake.answered(request, issues, len(self.jobs))
        self._let_go(request)
        self._tip = ""  # the new jobs may have missed a change
        for worker, issue in zip(request.workers, issues, strict=False):
            job = Job(shared, worker, Lease(self._tracker.as_worker(worker.name), issue))
            self.jobs.append(job)
            self._spawn(partial(self._work, job))

    def _refused(self, request: Request, error: BdError) -> None:
        self._intake.failed(request)
        self._let_go(request)
        if isinstance(error, RemoteError) and error.may_pass:
            self._reports.warn(f"{error.message}\nbd goes on trying.")
        elif not request.done:  # else a close may be the cause, and its job will say so
            self._give_up(error)

    def _let_go(self, request: Request) -> None:
        """A job whose issue the round has not closed tries that alone."""
        show_news(self._tracker, [job.lease for job in request.done])
        for job in request.done:
            job.stage = "closing"
            job.lease.wake()

    def _ended(self, job: Job, outcome: Outcome) -> None:
        self.jobs.remove(job)
        job.worker.free()
        self.tally.add(job.id, outcome.kind)
        self._has_caught_up = False
        self._intake.may_have_leftovers |= outcome.kind == "lost"
        self._give_up(job.error or self.tally.alarm())

    def _give_up(self, error: BdError | None) -> None:
        if error and not self._error:
            self._error = error
            if self.jobs:
                self._reports.warn(f"{error.message}\nNo more work is taken.")

    # In other threads

    def _claim(self, shared: Shared, request: Request) -> None:
        try:
            self._inbox.put(partial(self._claimed, shared, request, request.send()))
        except BdError as error:
            self._inbox.put(partial(self._refused, request, error))

    def _work(self, job: Job) -> None:
        self._inbox.put(partial(self._ended, job, job.run()))

    def _listen(self) -> None:
        """Poll the remote: closely while a slot waits for work, and otherwise seldom."""
        polled, synced, rest = time.monotonic(), time.monotonic(), 0.0
        while not self._is_over.wait(_TICK_SECONDS):
            is_waiting = self._idle_slots > 0 and not self._intake.has_work
            if self._intake.under_way:  # a push hears the remote too
                polled = time.monotonic()
            elif time.monotonic() - polled > (rest if is_waiting else _BUSY_POLL_SECONDS):
                if self._tracker.wait_for_change(_TICK_SECONDS):
                    self._wake()
                    rest = rest_in(self._backlog.crowd() - len(self.jobs))
                polled = time.monotonic()
            if is_waiting and time.monotonic() - synced > _SYNC_SECONDS:
                self._catch_up()
                synced = time.monotonic()

    def _catch_up(self) -> None:
        try:
            self._backlog.catch_up()
        except RemoteError as error:
            self._reports.warn(error.message)
