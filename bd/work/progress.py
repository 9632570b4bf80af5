"""What a job is doing, and whether it has one of the pool's slots."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from bd.work.lease import Lease
from bd.work.outcomes import Fault


class Phase(StrEnum):
    STARTING = "starting"
    SETUP = "setup"
    RUNNING = "running"
    CHECK = "check"
    CLOSING = "closing"
    # In these a job runs nothing, so it gives up its slot.
    WAITING = "waiting"  # for a decision on its plan
    HELD = "held"  # until the target passes the check again
    QUEUED = "queued"  # in the merge queue
    DONE = "done"  # with --in-place, until the pool's next round closes its issue


_WITHOUT_SLOT = (Phase.WAITING, Phase.HELD, Phase.QUEUED, Phase.DONE)


class Hold(NamedTuple):
    """Why a job is HELD."""

    commit: str  # the target's commit that fails the check
    fault: Fault


class Progress:
    """Only the job's thread calls `enter`, and only the pool's thread calls `grant_slot`."""

    def __init__(self, lease: Lease, wake_pool: Callable[[], None]) -> None:
        self.phase = Phase.STARTING
        self.hold: Hold | None = None
        self.has_slot = True
        self.wants_slot = False
        self._lease = lease
        self._wake_pool = wake_pool

    def enter(self, phase: Phase, hold: Hold | None = None) -> None:
        """If the phase runs commands and the job has given up its slot, wait for one."""
        self.phase, self.hold = phase, hold
        if phase in _WITHOUT_SLOT:
            self.has_slot = False
            self._wake_pool()
        elif phase is not Phase.CLOSING and not self.has_slot:
            self.wants_slot = True
            self._wake_pool()
            self._lease.wait(lambda: self.has_slot)

    def grant_slot(self) -> None:
        self.wants_slot, self.has_slot = False, True
        self._lease.wake()
