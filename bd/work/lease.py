"""A job's claim on its issue: renewing it, and noticing when it is over."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from bd import Row, Tracker
from bd.errors import AmbiguousId, BdError, Contention, NotFound, Refused, RemoteError
from bd.model import claims, times
from bd.model.backoff import Backoff
from bd.model.filters import Filter
from bd.work.outcomes import Ended, Outcome, ending
from bd.work.processes import GRACE_SECONDS

T = TypeVar("T")

# What a renewal raises when the claim is no longer this worker's.
NOT_HELD = (Contention, Refused, NotFound)
_LONGEST_NAP = 5.0  # wake this often, because a lease runs on while the machine is suspended
_AFTER_OUTAGE = Backoff(1, 30)


class Lease:
    """A job's claim. Other threads renew and update it, so a slow remote cannot delay a stop."""

    def __init__(self, tracker: Tracker, issue: Row, warn: Callable[[str], None]) -> None:
        self.tracker = tracker
        self._warn = warn
        self.issue = issue
        self.claim = issue["claim"]
        self.ending: Outcome | None = None  # how the claim ended, once it has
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
        """Seconds from SIGTERM to SIGKILL. A job is stopped this long before its lease ends."""
        return min(GRACE_SECONDS, self.claim["lease_seconds"] / 10)

    def see(self, issue: Row) -> None:
        """Keep this version of the issue, unless a later one is known, and wake the job."""
        is_held = claims.claim_id(issue) == self.claim["id"]
        over = None if is_held or self.ending else ending(self.tracker.get(issue["id"]), self.claim)
        with self._news:
            if times.to_instant(issue["updated_at"]) >= times.to_instant(self.issue["updated_at"]):
                self.issue, self.claim = issue, issue["claim"] if is_held else self.claim
            self.ending = self.ending or over
            self._news.notify_all()

    def look(self) -> None:
        """Read the issue from this clone."""
        refresh_issues(self.tracker, [self])

    def renew(self) -> None:
        """Renew the lease. Only this proves that the claim still stands. Raises RemoteError."""
        try:
            self.tracker.renew(self.issue["id"])
        except NOT_HELD:
            self.look()
            if self.ending is None:
                raise
        else:
            self.look()

    def renew_in_background(self) -> None:
        def renew() -> None:
            try:
                self.renew()
            except BdError as error:
                self._warn(f"Leases are not being renewed. {error.message}")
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
        """Raise Ended if the job must stop.

        With `may_be_over`, a command that has itself closed or released its issue may run on.
        """
        is_due = self.is_stopped or self.seconds_left <= self.grace
        if self.ending and (is_due or self.ending.kind == "lost" or not may_be_over):
            raise Ended(*self.ending)
        if self.seconds_left <= self.grace:
            raise Ended("lost", "its lease could not be renewed")
        if self.is_stopped:
            raise Ended("stopped", "bd work was stopped")

    def wait(self, is_done: Callable[[], bool], seconds: float = math.inf) -> None:
        """Wait until `is_done`, or for `seconds`. Raises Ended as soon as `check` does."""
        deadline = time.monotonic() + seconds
        with self._news:
            while not is_done():
                self.check()
                if (left := deadline - time.monotonic()) <= 0:
                    return
                self._news.wait(min(left, self.seconds_left - self.grace, _LONGEST_NAP))

    def sleep(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    def patiently(self, step: Callable[[], T]) -> T:
        return patiently(step, self.sleep, self._warn)


def patiently(
    step: Callable[[], T], pause: Callable[[float], None], warn: Callable[[str], None]
) -> T:
    """Repeat a step for as long as the remote is out of reach. `pause` raises to give up."""
    seconds = 0.0
    while True:
        try:
            return step()
        except RemoteError as error:
            if not error.may_pass:
                raise
            warn(f"{error.message}\nbd goes on trying.")
        pause(seconds := _AFTER_OUTAGE.after(seconds))


def refresh_issues(tracker: Tracker, leases: list[Lease]) -> None:
    rows = rows_by_id(tracker, [lease.issue["id"] for lease in leases])
    for lease in leases:
        if row := rows.get(lease.issue["id"]):
            lease.see(row)
        elif not lease.ending:
            lease.ending = Outcome("lost", "it is deleted, or its file cannot be read")
            lease.wake()


def rows_by_id(tracker: Tracker, ids: list[str]) -> dict[str, Row]:
    """The issues with these ids, leaving out any that is deleted or whose file is unreadable."""
    try:
        rows = tracker.list(Filter(ids=ids)) if ids else []
    except (NotFound, AmbiguousId):
        rows = [it for name in ids if len(ids) > 1 for it in rows_by_id(tracker, [name]).values()]
    wanted = set(ids)  # a missing id may be taken for the start of another
    return {row["id"]: row for row in rows if row["id"] in wanted}


def keep_alive(leases: list[Lease]) -> None:
    """Once any lease is half gone, renew all that are a quarter gone, so that they share a push."""
    leases = [it for it in leases if not it.ending and it.renew_after <= time.monotonic()]
    if any(lease.share_left < 0.5 for lease in leases):
        for lease in leases:
            if lease.share_left < 0.75:
                lease.renew_in_background()
