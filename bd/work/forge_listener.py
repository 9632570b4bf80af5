"""The thread of a pool that follows the forge. Its outages stop no agent."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from bd.errors import BdError, RemoteError
from bd.model.backoff import Backoff
from bd.model.issue import OwnFields
from bd.model.text import one_line
from bd.tracker.forge.news import ForgeChange, withheld
from bd.tracker.forge.watching import ForgeWatch
from bd.work.outcomes import Fault
from bd.work.reports import EventName, Reports, report

_BETWEEN_PASSES = 10.0
_BETWEEN_ISSUE_PASSES = 30.0
_AFTER_FAILURE = Backoff(2, 900)
_FAILURES_AWAITED = 5


class ForgeListener:
    def __init__(
        self,
        watch: ForgeWatch,
        reports: Reports,
        clock: Callable[[], float],
        wake: Callable[[], None],
        *,
        has_pull_requests: bool,
        sync_issues: Callable[[], list[ForgeChange]] | None,
    ) -> None:
        self._has_pull_requests = has_pull_requests
        self._sync_issues = sync_issues
        self._issues_due_at = 0.0
        self.watch = watch
        self.fault: Fault | None = None  # why the forge cannot be followed
        self.merged: set[str] = set()  # the ids of the issues whose merge it has seen
        self._reports = reports
        self._clock = clock
        self._wake = wake
        self._due_at = self._paused_until = self._pause = 0.0
        self._failures = 0  # in a row
        self._turn = threading.Lock()

    def landed(self, issue_id: str) -> None:
        self.watch.own.add(issue_id)
        self._due_at = 0

    def is_worth_waiting_for(self) -> bool:
        """Whether one of the pool's changes lacks its pull request, and may soon have it."""
        return self._failures < _FAILURES_AWAITED and self.watch.owes_any()

    def ends_of_logs(self, issue: OwnFields) -> dict[str, str]:
        """Nothing, if the forge cannot be asked now: the agent still has the checks' names."""
        with self._turn, suppress(BdError):
            if self._clock() >= self._paused_until:
                return self.watch.ends_of_logs(issue)
        return {}

    def listen(self, is_over: threading.Event) -> None:
        while not is_over.wait(0.2):
            if self._clock() >= self._due_at:
                self.follow()

    def close(self, *, merges: bool) -> None:
        """Wait for a pass that is under way, make no more, and say what is left undone."""
        if self._sync_issues:  # so that people there hear how the last jobs ended
            self._issues_due_at = 0
            self.follow()
        with self._turn:
            self._paused_until = math.inf
        if self.watch.owes_any():
            self._reports.warn("Some changes have no pull request yet.\nRun `bd forge sync`.")
        elif merges and self.watch.own - self.merged:
            self._reports.warn(
                "The pool does not wait for checks and approvals.\n"
                "Give it --watch, or merge later with `bd forge sync --merge`."
            )

    def follow(self) -> None:
        """Make a pass now, unless the forge is paused."""
        with self._turn:
            if self.fault or self._clock() < self._paused_until:
                return
            self._due_at, began = self._clock() + _BETWEEN_PASSES, time.monotonic()
            try:
                # Issues come first, since a close there, or a removed label, must stop a merge.
                if self._sync_issues and self._clock() >= self._issues_due_at:
                    self._tell("forge", self._sync_issues())
                    self._issues_due_at = self._clock() + _BETWEEN_ISSUE_PASSES
                if self._has_pull_requests:
                    self._tell("pull_request", self.watch.follow())
                self._pause = self._failures = 0
                if self._due_at:  # rest for longer after a long pass
                    self._due_at += 2 * (time.monotonic() - began)
            except BdError as error:
                self._meet(error)
        self._wake()

    def _tell(self, event: EventName, changes: list[ForgeChange]) -> None:
        if refusal := withheld(changes):
            self._reports.warn(f"{refusal.message}.\n{refusal.hint}")
        for change in (it for it in changes if it["event"] != "withheld"):
            self.merged |= {change["id"]} if change["event"] == "merged" else set()
            told = report(event, f"{change['event']}: {one_line(change['message'], 300)}")
            self._reports.queue.put({**told, "id": change["id"], "title": change["title"]})

    def _meet(self, error: BdError) -> None:
        if not (isinstance(error, RemoteError) and error.may_pass):
            self.fault = Fault.of(error, "following the forge")
            return
        self._failures += 1
        self._pause = _AFTER_FAILURE.after(self._pause)
        seconds = max(self._pause, min(getattr(error, "seconds", 0), 3600))
        self._due_at = self._paused_until = self._clock() + seconds
        self._reports.warn(f"{error.message}.\nThe forge waits, and the agents go on.")
