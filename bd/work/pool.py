"""The pool: filling slots, keeping leases alive, and knowing when to end.

Each job has a thread, and a Tracker under its own worker name that shares its pushes with the
others. Only the thread of `_loop` changes the pool: other threads put functions in its inbox, and
the loop calls them.
"""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue

from bd import Row, Tracker
from bd.errors import BdError, InvalidInput, Refused, RemoteError
from bd.model import attempts, config, pools, times
from bd.model.text import listed
from bd.tracker.forge.watching import ForgeWatch
from bd.tracker.pools.pools import Pools
from bd.work.agent_runs import AgentRuns
from bd.work.backlog import Backlog
from bd.work.forge_listener import ForgeListener
from bd.work.job import Job, Shared
from bd.work.job_maker import JobMaker
from bd.work.lease import Lease, keep_alive, refresh_issues, rows_by_id
from bd.work.options import Mode, Options
from bd.work.outcomes import DONE, Fault, Outcome, Tally
from bd.work.presence import Presence
from bd.work.processes import ProcessGuard
from bd.work.progress import Phase
from bd.work.remote_listener import RemoteListener
from bd.work.reports import Ending, Report, Reports, Summary, summary
from bd.work.roster import Roster
from bd.work.runner import Clock, Runner
from bd.work.scheduler import Scheduler, SlotRequest, gathering_seconds
from bd.work.slots import Slots
from bd.work.workspace import Workspace

_TICK_SECONDS = 0.5
_LOOK_SECONDS = 2.0  # look for work this often, since time alone can make an issue ready
_LAST_POLL_SECONDS = 5.0  # a silent remote must not hold up the end for longer


class Pool:
    def __init__(
        self, tracker: Tracker, options: Options, reports: Reports, clock: Clock = time.monotonic
    ) -> None:
        """`reports` must be the tracker's observer, so that the tracker's warnings are printed."""
        self.options = options
        self.workspace = Workspace(tracker, options.into)
        self.slots = Slots(options.jobs)
        self.tally = Tally(options.jobs)
        self.clock = clock
        self.interrupts = 0
        self._reports = reports
        name = pools.name_of_pool(tracker.identity.actor)
        self._tracker = own = tracker.as_worker(self.workspace.pool.name, actor=name)
        settings = tracker.settings()
        first_pause = attempts.pause_after(1, settings) / times.SECOND
        self.roster = Roster(options, first_pause, config.setting(settings, "claims.max_attempts"))
        self._presence = Presence(own, options, self.workspace.folder, reports.warn)
        self._backlog = Backlog(own, options, self.workspace, self.tally, self.roster)
        self._scheduler = Scheduler(self._backlog, self.workspace, options)
        self._remote = RemoteListener(own, self._backlog, self._scheduler, self.slots, reports.warn)
        self._forge: ForgeListener | None = None
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_over = threading.Event()
        self._has_caught_up = True  # whether the pool has synced since the last job ended
        self._was_cut_short = False  # whether a signal other than Ctrl-C has stopped any job
        self._fault: Fault | None = None
        self._refusals = 0  # how many agents a person has been told about
        self._limit: str | None = None  # in words, once --until or --max-cost is reached
        self._listener: threading.Thread | None = None
        self._tip = ""  # the ledger's tip when the jobs' issues were last read

    def preview(self) -> list[Row]:
        """The issues that the pool would take first, as this clone last saw the ledger."""
        self.options.refuse_faults()
        leftovers = self._backlog.leftovers()
        for left in leftovers:
            left.worker.free()
        accepted = rows_by_id(self._tracker, self._backlog.accepted()).values()
        offers = [*(left.issue for left in leftovers), *accepted, *self._backlog.waiting(None)]
        return list({row["id"]: row for row in offers}.values())[: self.options.max_issues]

    def run(self) -> Generator[Report | Summary, None, None]:
        """Run the pool, and yield its reports and then the summary. Closing this stops the jobs."""
        self._tracker.check_writable()
        record = self._presence.record
        guard = ProcessGuard(self.options.folder, record["actor"], record["name"], record["run"])
        loop = self._spawn(partial(self._run, Runner(guard, self.options.timeout, self.clock)))
        try:
            yield from self._reports.until_summary()
        except GeneratorExit:
            self.interrupt(stop_jobs=True)
            loop.join()
        finally:
            self._is_over.set()
            for job in self.slots.jobs.copy():  # so that the kill below counts as no failed attempt
                job.lease.stop()
            self._scheduler.close()
            guard.close()
            if self._listener:  # the listener must not use the ledger after the run
                self._listener.join(_LAST_POLL_SECONDS)
            self.workspace.pool.free()

    def interrupt(self, *, stop_jobs: bool = False) -> None:
        """Take no more work; the second time, stop the jobs too. A signal handler may call it."""
        self._was_cut_short |= stop_jobs and bool(self.slots.jobs)
        self.interrupts = max(self.interrupts + 1, 2 * stop_jobs)
        if self.interrupts == 1 and self.slots.jobs:
            self._reports.warn("No more work is taken. A second Ctrl-C stops the jobs.")
        self._wake()

    @property
    def is_ending(self) -> bool:
        return bool(self.interrupts or self._fault or self._limit)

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

    def _run(self, runner: Runner) -> None:
        try:
            self.options.refuse_faults()
            self._backlog.catch_up(self._reports.warn)
            has_issues = self.options.watch and bool(self._tracker.forge_label())
            if self.options.pr or has_issues:
                self._sign_in(runner, has_issues)
            with Pools.of(self._tracker).lagging_checkout(), ExitStack() as cleanup:
                maker = JobMaker(self._shared(runner), self._presence, self.slots, cleanup)
                if self.options.known_agents and (self.options.watch or self._backlog.has_any()):
                    maker.greet_agents(self._tracker.identity.actor, lambda: self.interrupts > 0)
                self._loop(maker)
        except (BdError, OSError) as error:
            # A mistyped option is not recorded in the ledger: the user is there to see the error.
            is_slip = isinstance(error, InvalidInput | Refused) and not self.options.is_stored
            if not is_slip and (self.slots.jobs or self._backlog.has_any()):
                self._presence.end(Fault.of(error, "its own steps").cause)
            raise
        cut_short = "It was told to end while jobs ran." if self._was_cut_short else None
        if self._forge:
            self._forge.close(merges=self.options.merge_pull_requests and not self.options.watch)
            for name in self._forge.merged.intersection(self.tally.ids("landed")):
                self.tally.add(name, Outcome("merged"))
        fault = self._fault or next(iter(self.roster.refusals()), None)
        cause = fault.cause if fault else cut_short
        self._presence.end(cause, is_all_done=self._backlog.is_all_done())
        ending = Ending(fault, self.interrupts, self._limit, maker.flakes)
        self._reports.queue.put(summary(self._tracker, self.options, self.tally, ending))

    def _sign_in(self, runner: Runner, has_issues: bool) -> None:
        """Start following the forge. Its first pass comes before any claim, so that a wrong token
        stops the pool at once, and work that a reviewer has sent back is ready to be claimed.
        """
        watch = ForgeWatch(self._tracker, merge=self.options.merge_pull_requests, clock=self.clock)
        runner.is_secret = watch.is_secret
        watch.check_rights()
        self._forge = forge = ForgeListener(
            watch,
            self._reports,
            self.clock,
            self._wake,
            has_pull_requests=self.options.pr,
            sync_issues=self._tracker.sync_forge_issues if has_issues else None,
        )
        forge.follow()
        self._spawn(partial(forge.listen, self._is_over))

    def _shared(self, runner: Runner) -> Shared:
        options, workspace, reports, clock = self.options, self.workspace, self._reports, self.clock
        runs = AgentRuns(
            options, workspace, runner, self.roster, clock, self._tracker.now, reports.warn
        )
        keep_run = self.tally.runs.append
        return Shared(
            options, workspace, runner, runs, keep_run, reports, clock, self._wake, self._forge
        )

    def _loop(self, maker: JobMaker) -> None:
        if self.slots.count < self.options.jobs:
            self._reports.warn(
                f"The limit on open files allows only {self.slots.count} jobs at once.\n"
                "Raise it with `ulimit -n`."
            )
        if self.options.max_cost and (unpriced := self.options.unpriced):
            self._reports.warn(f"--max-cost leaves out {listed(unpriced)}, which reports no cost.")
        self._listener = self._spawn(partial(self._remote.listen, self._is_over, self._wake))
        has_news, looked = True, 0.0
        while not self._is_over.is_set():
            leases = [it.lease for it in self.slots.jobs if it.progress.phase is not Phase.CLOSING]
            if not self._tip or self._tracker.wait_for_change(0, since=self._tip):
                has_news, self._tip = True, self._tracker.sync_state()["tip"]
                refresh_issues(self._tracker, leases)
            keep_alive(leases)
            if has_news or time.monotonic() - looked > _LOOK_SECONDS:
                looked = time.monotonic()
                if not self._advance(maker):
                    break
            self._keep_present()
            has_news = self._read_inbox()

    def _keep_present(self) -> None:
        jobs, is_paused = self.slots.jobs, self.roster.is_any_paused(self._tracker.now())
        steps = {job.id.lower(): job.progress.phase for job in jobs}
        self._presence.show(steps, is_paused=is_paused)
        # A round counts as work, so that the first record shares the push of the first claims.
        is_busy = bool(jobs or self._scheduler.claiming)
        if self._presence.is_due(is_busy, self.options.watch or is_paused):
            self._spawn(partial(self._presence.renew, is_busy))

    def _read_inbox(self) -> bool:
        with suppress(Empty):
            self._inbox.get(timeout=_TICK_SECONDS)()
            while not self._inbox.empty():
                self._inbox.get()()
            return True
        return False

    def _advance(self, maker: JobMaker) -> bool:
        """Stop, resume and start jobs as needed. Returns False when the run is over."""
        scheduler, jobs, done = self._scheduler, self.slots.jobs, self.slots.done()
        self._heed_refusals()
        self._heed_limits()
        self._give_up(self._forge.fault if self._forge else None)
        self._stop_jobs(done)
        self.slots.grant(reserved=scheduler.claiming)
        if (not self.is_ending and self._fill(maker)) or scheduler.under_way:
            return True
        if not all(map(self._awaits_target, jobs)) or (jobs and self.is_ending):
            return True
        if not (self._has_caught_up or self.interrupts > 1):
            self._remote.catch_up()  # before ending, ask whether the remote has more work
            if self._forge:
                self._forge.follow()
            self._has_caught_up = True
        elif jobs:  # each waits for a failing target, and no work is left that could mend it
            hold = jobs[0].progress.hold
            self._give_up(hold.fault if hold else None)
        else:
            return False
        self._wake()
        return True

    def _stop_jobs(self, done: Sequence[Job]) -> None:
        """Stop those that a pool which is ending does not wait for. `done` jobs await a round."""
        for job in self.slots.jobs:
            if self.interrupts > 1 or (self.is_ending and self._awaits_person(job)):
                job.lease.stop()
            elif self.is_ending and not self._scheduler.under_way and job in done:
                job.lease.stop()  # no round will come, so the job closes its issue itself

    def _heed_refusals(self) -> None:
        refusals = self.roster.refusals()
        if refusals and not self.roster.still_served():
            self._give_up(refusals[0])
        elif len(refusals) > self._refusals:
            self._refusals = len(refusals)
            for refusal in refusals:
                self._reports.warn(f"{refusal.message}\n{refusal.hint}")
            self._spawn(
                partial(self._presence.report_refusal, " ".join(it.cause for it in refusals))
            )

    def _heed_limits(self) -> None:
        if not self._limit:
            self._limit = self.options.limit_reached(self.tally.runs, self._tracker.now())
            if self._limit and not all(map(self._awaits_person, self.slots.jobs)):
                self._reports.warn(f"{self._limit} The jobs under way may finish.")

    def _awaits_person(self, job: Job) -> bool:
        return job.progress.phase is Phase.WAITING or self._awaits_target(job)

    def _awaits_target(self, job: Job) -> bool:
        hold = job.progress.hold
        return hold is not None and hold.commit == self.workspace.target.tip()

    def _fill(self, maker: JobMaker) -> bool:
        """Start claims for the idle slots. Returns whether there is work to wait for."""
        scheduler, slots = self._scheduler, self.slots
        # Ask these first. A pause that ended after `requests` would be missed by both.
        awaits_retry = slots.idle == slots.count and self._backlog.awaits_retry()
        only_retries = scheduler.allowance <= 0
        awaits_agent = self.roster.is_any_paused(self._tracker.now()) and bool(
            self._backlog.waiting(1, only_retries=only_retries)
        )
        ages = [self.clock() - job.began for job in slots.jobs if job.progress.has_slot]
        gathering = 0 if self.options.mode is Mode.IN_PLACE else gathering_seconds(ages)
        for request in scheduler.requests(slots, self._tip, gathering):
            self._spawn(partial(self._claim, maker, request))
        is_watching = self.options.watch and not only_retries
        awaits_forge = bool(self._forge and not slots.jobs and self._forge.is_worth_waiting_for())
        return scheduler.has_work or awaits_forge or awaits_retry or awaits_agent or is_watching

    def _claimed(self, maker: JobMaker, request: SlotRequest, issues: list[Row]) -> None:
        self._scheduler.answered(request, issues, len(self.slots.jobs))
        self._let_go(request)
        self._tip = ""  # read the issues again: they may have changed since the claim
        workers = {worker.name: worker for worker in request.workers}
        for issue in issues:
            worker = workers[issue["claim"]["worker"]]
            lease = Lease(self._tracker.as_worker(worker.name), issue, self._reports.warn)
            job = maker.new_job(worker, lease, self._scheduler.agent_for(request, issue))
            self.slots.jobs.append(job)
            self._spawn(partial(self._work, job, self.tally.has_looped(job.id)))

    def _refused(self, request: SlotRequest, error: BdError) -> None:
        self._scheduler.failed(request)
        self._let_go(request)
        if isinstance(error, RemoteError) and error.may_pass:
            self._reports.warn(f"{error.message}\nbd goes on trying.")
        elif not request.done:  # otherwise each finished job retries its close, and reports errors
            self._give_up(Fault.of(error, "claiming work"))

    def _let_go(self, request: SlotRequest) -> None:
        """Wake the finished jobs of a round. If it did not close a job's issue, the job does."""
        refresh_issues(self._tracker, [job.lease for job in request.done])
        for job in request.done:
            job.let_go()

    def _ended(self, job: Job, outcome: Outcome) -> None:
        self.slots.jobs.remove(job)
        job.worker.free()
        self.tally.add(job.id, outcome, is_uncounted=job.is_uncounted)
        if job.has_begun_outage:
            self._backlog.blame_for_outage(job.id)
        if job.is_for_another_pool:
            self._backlog.put_off(job.id)
        if self._forge and outcome.kind == "landed":
            self._forge.landed(job.id)
        if outcome.kind in DONE:
            self._presence.delivered()
        self._has_caught_up = False
        self._scheduler.may_have_leftovers |= outcome.kind == "lost"
        self._give_up(job.fault or self.tally.alarm())

    def _give_up(self, fault: Fault | None) -> None:
        if fault and not self._fault:
            self._fault = fault
            if not all(map(self._awaits_person, self.slots.jobs)):
                self._reports.warn(f"{fault.message}\nNo more work is taken.")

    # In other threads

    def _claim(self, maker: JobMaker, request: SlotRequest) -> None:
        try:
            self._inbox.put(partial(self._claimed, maker, request, request.send()))
        except BdError as error:
            self._inbox.put(partial(self._refused, request, error))

    def _work(self, job: Job, has_looped: bool) -> None:
        self._inbox.put(partial(self._ended, job, job.run(has_looped=has_looped)))
