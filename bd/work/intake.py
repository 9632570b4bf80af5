"""Deciding which claims to start: leftovers first, within --max-issues, and not in an outage."""

from __future__ import annotations

import time
from collections.abc import Iterator

from bd.errors import BdError, NothingReady, RemoteError
from bd.model.filters import Filter
from bd.work.backlog import Backlog, Leftover
from bd.work.outcomes import Tally
from bd.work.site import Site, Worker

_LONGEST_PAUSE = 30.0


class Intake:
    def __init__(self, backlog: Backlog, site: Site, tally: Tally, max_issues: int | None) -> None:
        self.claiming: dict[str, str] = {}  # by worker: the ledger's tip when its claim set out
        self.taken: set[str] = set()
        self.has_work = False
        self.may_have_leftovers = True
        self._backlog = backlog
        self._site = site
        self._tally = tally
        self._max_issues = max_issues
        self._leftovers: list[Leftover] = []
        self._dry = "", 0.0  # the tip at which `next` found nothing, and until when that holds
        self._pause = self._paused_until = 0.0

    @property
    def allowance(self) -> int | None:
        """How many more issues it may take. Retries are free."""
        if self._max_issues is None:
            return None
        return max(self._max_issues - len(self.taken) - len(self.claiming), 0)

    def claims(self, slots: int, tip: str) -> Iterator[tuple[Worker, Leftover | Filter]]:
        """The claims to start now. Afterwards `has_work` says whether any are wanted."""
        if self.may_have_leftovers:
            self.may_have_leftovers = False
            self._leftovers += self._backlog.leftovers()
        is_paused, self.has_work = time.monotonic() < self._paused_until, False
        for left in self._leftovers.copy():
            if self.allowance != 0 or left.issue["id"] in self.taken:
                self.has_work = True
                if len(self.claiming) < slots and not is_paused:
                    self._leftovers.remove(left)
                    self.claiming[left.worker.name] = tip
                    yield left.worker, left
        is_dry = tip == self._dry[0] and time.monotonic() < self._dry[1]
        if len(self.claiming) >= slots or is_dry:
            return
        allowance = self.allowance
        only = self._tally.unfinished() if allowance == 0 else None
        offers, where = self._backlog.offers(slots, only)
        self.has_work |= bool(offers)
        count = min(len(offers) - len(self.claiming), allowance or slots)
        for _ in range(0 if is_paused else count):
            worker = self._site.free_worker()
            self.claiming[worker.name] = tip
            yield worker, where

    def won(self, worker: Worker, issue_id: str) -> None:
        del self.claiming[worker.name]
        self.taken.add(issue_id)
        self._pause = 0

    def missed(self, worker: Worker, error: BdError | None) -> bool:
        """Returns whether the run can go on."""
        tip, now = self.claiming.pop(worker.name), time.monotonic()
        worker.free()
        if isinstance(error, NothingReady):
            self._dry = tip, now + _LONGEST_PAUSE
        elif isinstance(error, RemoteError) and error.may_pass:
            self.may_have_leftovers = True  # the claim may have landed all the same
            if self._paused_until < now:
                self._pause = min(2 * self._pause or 1, _LONGEST_PAUSE)
                self._paused_until = now + self._pause
        elif error:
            return False
        return True

    def close(self) -> None:
        for left in self._leftovers:
            left.worker.free()
