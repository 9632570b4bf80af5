"""Updating the pool's record in the ledger, which shows other clones its state and its turn."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from bd import Tracker
from bd.errors import BdError
from bd.model import credentials, ids, pools, times
from bd.model.pools import PoolRecord
from bd.tracker.pools import local_pools
from bd.tracker.pools.pools import Destination, Pools, Shipment
from bd.work.options import Options
from bd.work.outcomes import Fault
from bd.work.progress import Phase

# An idle pool renews its record seldom, since each renewal is a commit.
_IDLE_LIFE = times.HOUR
# For the same reason other clones hear only of the steps that take a while.
_LONG_STEPS = (Phase.SETUP, Phase.CHECK, Phase.QUEUED, Phase.HELD)
_SECONDS_OUT_OF_DATE = 5.0
_SECONDS_BETWEEN_STEPS = 20.0


class Presence:
    def __init__(
        self, tracker: Tracker, options: Options, folder: Path, warn: Callable[[str], None]
    ) -> None:
        """`tracker` acts as the pool's own worker."""
        self.pools = Pools.of(tracker)
        self.warn = warn
        self.has_delivered = False
        self.fault: Fault | None = None  # why changes wait, while the pool goes on
        now = times.to_stamp(tracker.now())
        self.record: PoolRecord = {
            "name": tracker.identity.worker,
            "run": ids.random_token(),
            "actor": tracker.identity.actor,
            "machine": os.uname().nodename,
            "started_at": now,
            "updated_at": now,
            "expires_at": now,
            "agents": list(dict.fromkeys(agent.name for agent in options.all_agents)),
            "slots": options.jobs,
        }
        self._folder = folder
        self._steps: dict[str, Phase] | None = None
        self._saved_doings: object = {}, False
        self._doings_due_at = self._saved_at = -math.inf
        self._busy_life = self._life = times.parse_duration(options.lease)
        self._is_stored = self._is_over = False
        self._is_cleared = False  # whether a save since delivering has removed old troubles
        self._turn = threading.Lock()  # one write at a time, so that the last one stands

    def show(self, steps: dict[str, Phase], *, is_paused: bool) -> None:
        """Note each job's step, by its issue's key. Any write of the record takes that along."""
        if steps != self._steps:
            self._steps = steps
            local_pools.write(self._folder, self.record, steps)
        self.record["steps"] = {name: it.value for name, it in steps.items() if it in _LONG_STEPS}
        self.record["is_paused"] = is_paused
        if self._doings() == self._saved_doings:
            self._doings_due_at = time.monotonic() + _SECONDS_OUT_OF_DATE

    def _doings(self) -> object:
        return self.record.get("steps", {}), self.record.get("is_paused", False)

    def is_due(self, is_busy: bool, is_waiting: bool) -> bool:
        """Whether `renew` has anything to write. A pool with nothing to do needs no record."""
        if not (is_busy or is_waiting or self._is_stored):
            return False
        life = self._life_for(is_busy)
        left = times.to_instant(self.record["expires_at"]) - self.pools.now()
        is_news = self.has_delivered and not self._is_cleared
        is_news |= time.monotonic() > max(
            self._doings_due_at, self._saved_at + _SECONDS_BETWEEN_STEPS
        )
        is_due = left < self._life / 2 or life < self._life or is_news
        return is_due and not self._turn.locked()

    def renew(self, is_busy: bool) -> None:
        with self._turn:
            if not self._is_over:
                if self._is_stored and self._doings() != self._saved_doings:
                    self._saved_at = time.monotonic()
                self._life = self._life_for(is_busy)
                self._save()

    def report(self, fault: Fault) -> None:
        """Tell a person, once, why changes wait."""
        with self._turn:
            if self.fault is None or self.fault.cause != fault.cause:
                self.fault, self.record["cause"] = fault, fault.cause
                self.warn(f"{fault.message}\n{fault.hint}")
                self._save()

    def report_refusal(self, causes: str) -> None:
        """Tell a person that an agent has stopped, while the pool goes on with others."""
        with self._turn:
            if not self._is_over:
                self.record["refusal"] = causes
                self._save()

    def delivered(self) -> None:
        is_first, self.has_delivered = not self.has_delivered, True
        if self.record.pop("cause", None):
            self.fault, self._is_cleared = None, False
        elif is_first:
            self._is_cleared = not self._outdates_any()  # then it takes no push of its own

    def merge_into(self, target: str) -> None:
        self.record["target"] = target

    def line_up(self) -> None:
        """Join the line of pools that wait to merge, unless this pool is the only one."""
        with self._turn:
            if "place" not in self.record and self._rivals():
                self.record["place"] = self.pools.line_up(self._renewed())

    def has_turn(self) -> bool:
        return "place" not in self.record or pools.has_turn(self.record, self._rivals())

    def leave_line(self) -> None:
        with self._turn:
            if self.record.pop("place", None):
                self._save()

    def close_merged(self, shipments: Sequence[Shipment], destination: Destination) -> None:
        """Close the issues. The same push gives up the pool's turn."""
        with self._turn:
            self.delivered()
            self.record.pop("place", None)
            self.pools.close_merged(shipments, destination, self._renewed())
            self._is_cleared = True

    def end(self, cause: str | None, *, is_all_done: bool = False) -> None:
        """Leave the cause in the ledger or, if there is none, remove the record.

        Earlier pools' troubles are over too if this one has delivered, or if `is_all_done`.
        """
        with self._turn, suppress(BdError):
            self._is_over = True
            if cause:
                cause = credentials.masked(cause)
                self.pools.save(pools.stopped(self.record, cause, self.pools.now()))
            elif self._is_stored or (is_all_done and self._outdates_any()):
                self.pools.remove(self.record, runs_well=self.has_delivered or is_all_done)

    def _outdates_any(self) -> bool:
        now = self.pools.now()
        return any(pools.is_outdated_by(it, self.record, now) for it in self.pools.records())

    def _life_for(self, is_busy: bool) -> int:
        return self._busy_life if is_busy else max(self._busy_life, _IDLE_LIFE)

    def _rivals(self) -> list[PoolRecord]:
        return pools.rivals_of(self.record, self.pools.records(), self.pools.now())

    def _renewed(self) -> PoolRecord:
        self.record["expires_at"] = times.to_stamp(self.pools.now() + self._life)
        self._is_stored, self._saved_doings = True, self._doings()
        return self.record.copy()

    def _save(self) -> None:
        self._is_cleared = self.has_delivered
        try:
            self.pools.save(self._renewed(), runs_well=self.has_delivered)
        except BdError as error:  # the pool's other writes meet the same fault, and handle it
            self.warn(f"This pool's state could not be saved in the ledger. {error.message}")


def record_kill(folder: str, actor: str, name: str, run: str) -> None:
    """Record that the pool was killed. The guard process calls this, since it outlives the pool."""
    with Tracker(folder, actor=actor, worker=name) as tracker:
        Pools.of(tracker).record_kill(name, run)
