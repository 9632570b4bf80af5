"""Deciding when to ask for which claims: leftovers first, then new work, in rounds.

A round closes the jobs that are done and claims for all idle slots, in one push. A rest follows,
because a clone that has just pushed is the quickest to push again, and would starve the others.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bd.work.backlog import Backlog, Leftover
from bd.work.job import Job
from bd.work.outcomes import Tally
from bd.work.workspace import Site, Worker

if TYPE_CHECKING:
    from bd import Row

_LONGEST_PAUSE = 30.0
_REST_A_CLAIM = 0.04
_LONGEST_REST = 40.0
_SLOW_ROUND_SECONDS = 20.0
_JOIN_SECONDS = 8.0


def rest_in(crowd: int, round_seconds: float = 0) -> float:
    """For how many seconds to leave the remote to others, who hold this many claims.

    A slow round shows that the remote is overloaded, and at most doubles the rest.
    """
    strain = min(round_seconds / _SLOW_ROUND_SECONDS, 1)
    return min(max(crowd, 0) * _REST_A_CLAIM, _LONGEST_REST) * (1 + strain)


class Request(NamedTuple):
    workers: list[Worker]
    send: Callable[[], list[Row]]  # gives an issue for each of the first workers
    tip: str = ""  # of the ledger, if this is a round
    done: Sequence[Job] = ()
    sent_at: float = 0


class Intake:
    def __init__(self, backlog: Backlog, site: Site, tally: Tally, max_issues: int | None) -> None:
        self.under_way: list[Request] = []
        self.claiming = 0  # the slots that those are for
        self.has_work = False
        self.may_have_leftovers = True
        self._sent_at = 0.0
        self._backlog = backlog
        self._site = site
        self._tally = tally
        self._max_issues = max_issues
        self._taken: set[str] = set()
        self._leftovers: list[Leftover] = []
        self._dry = "", 0.0  # the tip at which nothing could be claimed, and until when that holds
        self._pause = self._paused_until = 0.0

    @property
    def allowance(self) -> int | None:
        """How many more issues it may take. Retries are free."""
        if self._max_issues is None:
            return None
        return max(self._max_issues - len(self._taken) - self.claiming, 0)

    def requests(self, slots: int, done: list[Job], tip: str) -> list[Request]:
        """What to send now. Afterwards `has_work` says whether any is waiting."""
        now, sent = time.monotonic(), {job for it in self.under_way for job in it.done}
        done = [job for job in done if job not in sent]
        # While a round is losing races, a second one shares its push.
        may_join = done and now > self._sent_at + _JOIN_SECONDS
        if now < self._paused_until or (self.under_way and not may_join):
            self.has_work = True
            return []
        requests = [] if self.under_way else list(self._taking_up(slots))
        is_dry = tip == self._dry[0] and now < self._dry[1]
        if not requests and (done or (slots and not is_dry)):
            requests += self._round(slots - self.claiming, done, tip)
        self.under_way += requests
        self.has_work, self._sent_at = bool(requests), now
        return requests

    def _taking_up(self, slots: int) -> Iterator[Request]:
        if self.may_have_leftovers:
            self.may_have_leftovers = False
            self._leftovers += self._backlog.leftovers()
        for left in self._leftovers.copy():
            if self.claiming < slots and (self.allowance != 0 or left.issue["id"] in self._taken):
                self._leftovers.remove(left)
                self.claiming += 1
                yield Request([left.worker], partial(self._backlog.take_up, left))

    def _round(self, slots: int, done: list[Job], tip: str) -> Iterator[Request]:
        count = min(slots, self.allowance or slots)
        only = self._tally.unfinished() if self.allowance == 0 else None
        offer = self._backlog.offer(count, only if count else [])
        if not (done and offer.where):  # a close may free more than is on offer
            count = len(offer.issues)
        if count or done:
            workers = [self._site.free_worker() for _ in range(count)]
            self.claiming += count
            finished = {job.id: job.worker.name for job in done}
            send = partial(self._backlog.claim, workers, offer, finished)
            yield Request(workers, send, tip, done, time.monotonic())

    def answered(self, request: Request, issues: list[Row], jobs: int) -> None:
        """`jobs` counts the pool's jobs when the request was answered."""
        now = time.monotonic()
        self._settle(request, len(issues))
        self._taken.update(issue["id"] for issue in issues)
        self._pause = 0
        if request.done:
            longest = now - min(job.began for job in request.done)
            crowd = self._backlog.crowd() - (jobs - len(request.done) + len(issues))
            self._paused_until = now + min(rest_in(crowd, now - request.sent_at), longest)
        elif not issues:
            self._dry = request.tip, now + _LONGEST_PAUSE

    def failed(self, request: Request) -> None:
        self._settle(request, 0)
        self.may_have_leftovers = True  # the claims may have landed all the same
        if self._paused_until < time.monotonic():
            self._pause = min(2 * self._pause or 1, _LONGEST_PAUSE)
            self._paused_until = time.monotonic() + self._pause

    def close(self) -> None:
        for left in self._leftovers:
            left.worker.free()

    def _settle(self, request: Request, won: int) -> None:
        self.under_way.remove(request)
        self.claiming -= len(request.workers)
        for worker in request.workers[won:]:
            worker.free()
