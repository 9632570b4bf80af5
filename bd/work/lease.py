"""A job's hold on its issue: renewing it, and noticing when it is over."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from bd.errors import AmbiguousId, BdError, Contention, NotFound, Refused
from bd.model import claims, times
from bd.model.filters import Filter
from bd.work.outcomes import Ended, Outcome, ending
from bd.work.processes import GRACE_SECONDS

if TYPE_CHECKING:
    from bd import Row, Tracker

# What a renewal raises when the claim is no longer this worker's.
NOT_HELD = (Contention, Refused, NotFound)
_LONGEST_NAP = 5.0  # a machine that sleeps stops the clock of timeouts, but not that of leases


class Lease:
    """Other threads bring the news, so that the job's own never waits for the network."""

    def __init__(self, tracker: Tracker, issue: Row) -> None:
        self.tracker = tracker
        self.issue = issue
        self.claim = issue["claim"]
        self.ending: Outcome | None = None
        self.is_stopped = False
        self.renew_after = 0.0
        self._news = threading.Condition()

    @property
    def seconds_left(self) -> float:
        return (claims.lease_end(self.claim) - self.tracker.now()) / times.SECOND

    @property
    def share_left(self) -> float:
        return self.seconds_left / self.claim["lease_seconds"]

    @property
    def grace(self) -> float:
        """How long a job gets to end. It is told to that long before the lease does."""
        return min(GRACE_SECONDS, self.claim["lease_seconds"] / 10)

    def see(self, issue: Row) -> None:
        """Take in the issue as some thread has read it, unless a later state is known."""
        is_held = claims.claim_id(issue) == self.claim["id"]
        over = None if is_held or self.ending else ending(self.tracker.get(issue["id"]), self.claim)
        with self._news:
            if times.to_instant(issue["updated_at"]) >= times.to_instant(self.issue["updated_at"]):
                self.issue, self.claim = issue, issue["claim"] if is_held else self.claim
            self.ending = self.ending or over
            self._news.notify_all()

    def look(self) -> None:
        """Read the issue from this clone."""
        show_news(self.tracker, [self])

    def lose(self, why: str) -> None:
        self.ending = self.ending or Outcome("lost", why)
        self.wake()

    def renew(self) -> None:
        """Also the one sure way to learn that the claim still stands. Raises RemoteError."""
        try:
            self.tracker.renew(self.issue["id"])
        except NOT_HELD:
            self.look()
            if self.ending is None:
                raise
        else:
            self.look()

    def renew_in_background(self, warn: Callable[[str], None]) -> None:
        def renew() -> None:
            try:
                self.renew()
            except BdError as error:
                warn(f"Leases are not being renewed. {error.message}")
            finally:
                self.renew_after = time.monotonic() + self.grace

        self.renew_after = math.inf
        threading.Thread(target=renew, daemon=True).start()

    def stop(self) -> None:
        self.is_stopped = True
        self.wake()

    def wake(self) -> None:
        with self._news:
            self._news.notify_all()

    def check(self, *, may_be_over: bool = False) -> None:
        """Raise Ended if the job must stop. `may_be_over` spares one that ended the claim."""
        is_due = self.is_stopped or self.seconds_left <= self.grace
        if self.ending and (is_due or self.ending.kind == "lost" or not may_be_over):
            raise Ended(*self.ending)
        if self.seconds_left <= self.grace:
            raise Ended("lost", "its lease could not be renewed")
        if self.is_stopped:
            raise Ended("stopped", "bd work was stopped")

    def wait(
        self, is_done: Callable[[], bool], seconds: float = math.inf, *, may_be_over: bool = False
    ) -> bool:
        """Wait, for as long as `check` allows. False on timeout."""
        deadline = time.monotonic() + seconds
        with self._news:
            while not is_done():
                self.check(may_be_over=may_be_over)
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                self._news.wait(min(left, self.seconds_left - self.grace, _LONGEST_NAP))
        return True

    def poll(self, is_done: Callable[[], bool], every: float = 0.05) -> None:
        """Like `wait`, for something that brings no news."""
        while not is_done():
            self.wait(lambda: False, every)


def show_news(tracker: Tracker, leases: list[Lease]) -> None:
    rows = rows_by_id(tracker, [lease.issue["id"] for lease in leases])
    for lease in leases:
        if row := rows.get(lease.issue["id"]):
            lease.see(row)
        else:
            lease.lose("it is deleted, or its file cannot be read")


def rows_by_id(tracker: Tracker, ids: list[str]) -> dict[str, Row]:
    """Without deleted issues, and those whose file someone has broken or removed."""
    try:
        rows = tracker.list(Filter(ids=ids)) if ids else []
    except (NotFound, AmbiguousId):
        rows = [it for name in ids if len(ids) > 1 for it in rows_by_id(tracker, [name]).values()]
    wanted = set(ids)  # a missing id may be taken for the start of another
    return {row["id"]: row for row in rows if row["id"] in wanted}


def keep_alive(leases: list[Lease], warn: Callable[[str], None]) -> None:
    """When one is half gone, all that are a quarter gone are renewed, so that they share a push."""
    leases = [it for it in leases if not it.ending and it.renew_after <= time.monotonic()]
    if any(lease.share_left < 0.5 for lease in leases):
        for lease in leases:
            if lease.share_left < 0.75:
                lease.renew_in_background(warn)
