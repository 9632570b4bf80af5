"""Deciding which claims to ask for: leftovers first, within --max-issues, and not in an outage."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bd.work.backlog import Backlog, Leftover
from bd.work.outcomes import Tally
from bd.work.site import Site, Worker

if TYPE_CHECKING:
    from bd import Row

_LONGEST_PAUSE = 30.0


class Request(NamedTuple):
    workers: list[Worker]
    send: Callable[[], list[Row]]  # gives an issue for each of the first workers
    tip: str = ""  # of the ledger, if this asks for new work


class Intake:
    def __init__(self, backlog: Backlog, site: Site, tally: Tally, max_issues: int | None) -> None:
        self.claiming = 0  # slots whose requests are under way
        self.has_work = False
        self.may_have_leftovers = True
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

    def requests(self, slots: int, tip: str) -> Iterator[Request]:
        """What to send now. Afterwards `has_work` says whether any is waiting.

        Slots that fall idle while a request is under way share the next one.
        """
        if self.claiming or not slots:
            return
        if self.may_have_leftovers:
            self.may_have_leftovers = False
            self._leftovers += self._backlog.leftovers()
        is_paused, self.has_work = time.monotonic() < self._paused_until, False
        for left in self._leftovers.copy():
            if self.allowance != 0 or left.issue["id"] in self._taken:
                self.has_work = True
                if self.claiming < slots and not is_paused:
                    self._leftovers.remove(left)
                    self.claiming += 1
                    yield Request([left.worker], partial(self._backlog.take_up, left))
        if self.has_work or (tip == self._dry[0] and time.monotonic() < self._dry[1]):
            return
        only = self._tally.unfinished() if self.allowance == 0 else None
        offer = self._backlog.offer(min(slots, self.allowance or slots), only)
        self.has_work = bool(offer.issues)
        if offer.issues and not is_paused:
            workers = [self._site.free_worker() for _ in offer.issues]
            self.claiming += len(workers)
            yield Request(workers, partial(self._backlog.claim, workers, offer), tip)

    def answered(self, request: Request, issues: list[Row]) -> None:
        self._settle(request, len(issues))
        self._taken.update(issue["id"] for issue in issues)
        self._pause = 0
        if not issues:
            self._dry = request.tip, time.monotonic() + _LONGEST_PAUSE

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
        self.claiming -= len(request.workers)
        for worker in request.workers[won:]:
            worker.free()
