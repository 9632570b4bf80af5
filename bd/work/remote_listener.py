"""Bringing the remote's news into a pool's clone, between the pool's own pushes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from bd import Tracker
from bd.errors import RemoteError
from bd.work.backlog import Backlog
from bd.work.outcomes import Fault
from bd.work.scheduler import Scheduler, rest_seconds
from bd.work.slots import Slots

_TICK_SECONDS = 0.5
_BUSY_POLL_SECONDS = 30.0
_SYNC_SECONDS = 60.0


class RemoteListener:
    def __init__(
        self,
        tracker: Tracker,
        backlog: Backlog,
        scheduler: Scheduler,
        slots: Slots,
        warn: Callable[[str], None],
    ) -> None:
        self._tracker = tracker
        self._backlog = backlog
        self._scheduler = scheduler
        self._slots = slots
        self._warn = warn

    def listen(self, is_over: threading.Event, wake: Callable[[], None]) -> None:
        """Poll the remote for changes: often while a slot waits for work, and otherwise seldom."""
        polled, synced, rest = time.monotonic(), time.monotonic(), 0.0
        while not is_over.wait(_TICK_SECONDS):
            is_waiting = self._slots.idle > 0 and not self._scheduler.has_work
            if self._scheduler.under_way:  # a push counts as a poll
                polled = time.monotonic()
            elif time.monotonic() - polled > (rest if is_waiting else _BUSY_POLL_SECONDS):
                if self._tracker.wait_for_change(_TICK_SECONDS):
                    wake()
                    rest = rest_seconds(self._backlog.count_claims() - len(self._slots.jobs))
                polled = time.monotonic()
            if is_waiting and time.monotonic() - synced > _SYNC_SECONDS:
                self.catch_up()
                synced = time.monotonic()

    def catch_up(self) -> None:
        """Sync the ledger and fetch the code. A failure is only a warning."""
        try:
            self._backlog.catch_up(self._warn)
        except (RemoteError, Fault) as error:
            self._warn(error.message)
