"""Where this clone stands, and what needs a person."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import NEEDS_HUMAN
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.claims import held_by
from bd.tracker.conflicts import conflicts_of
from bd.tracker.stats import stats_of

if TYPE_CHECKING:
    from bd.tracker.rows import NeedsYou, Row, SyncState


class Status(TrackerBase):
    def status(self) -> Record:
        """`stats`, and what is unpushed, `needs_you` or is held by you. It uses no network."""

        def answer(view: View) -> Record:
            waiting = _needs_you(self._ledger, view, 1)["totals"]
            return {
                **stats_of(view),
                "sync": self._sync_state(view),
                "conflicts": waiting["conflicts"],
                "needs_you": waiting,
                "held": held_by(self._ledger, view, self.identity),
            }

        return self._read(answer)

    def needs_you(self, *, limit: int = 25) -> NeedsYou:
        """What waits for a person: the first `limit` of each kind, or all with 0, and `totals`."""
        return self._read(lambda view: _needs_you(self._ledger, view, limit))

    def sync_state(self) -> SyncState:
        """`{remote, branch, tip, shared, unpushed, last_sync}`. `tip` moves with every change."""
        return self._read(self._sync_state)

    def _sync_state(self, view: View) -> SyncState:
        ledger = self._ledger
        last_sync = None
        with suppress(OSError, ValueError), open(ledger.branch.last_sync_path) as file:
            last_sync = times.to_stamp(int(file.read()))
        return {
            "remote": ledger.branch.remote_name,
            "branch": ledger.branch.name,
            "tip": view.commit,
            "shared": ledger.branch.seen() is not None,
            "unpushed": ledger.branch.unpushed_count() if ledger.branch.remote_name else 0,
            "last_sync": last_sync,
        }


def _needs_you(ledger: Ledger, view: View, limit: int) -> NeedsYou:
    def unclosed(where: Filter) -> Selection:
        return Selection(view, where).listed(include_closed=False)

    def first(kind: str) -> list[Row]:
        return shapes.rows(ledger, view, selections[kind].keys(ORDERS["priority"], limit))

    selections = {
        "escalations": unclosed(Filter(labels=[NEEDS_HUMAN])),
        "plans": unclosed(Filter(awaiting_approval=True)),
        "expired": unclosed(EVERYTHING).expired(),
    }
    conflicts, cycles = conflicts_of(view), view.cycles()
    totals = {kind: selection.count() for kind, selection in selections.items()}
    return {
        "escalations": first("escalations"),
        "plans": first("plans"),
        "expired": first("expired"),
        "conflicts": conflicts[: limit or None],
        "cycles": [shapes.rows(ledger, view, cycle) for cycle in cycles[: limit or None]],
        "totals": {**totals, "conflicts": len(conflicts), "cycles": len(cycles)},
    }
