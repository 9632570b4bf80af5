"""Where this clone stands, and what needs a person."""

from __future__ import annotations

from contextlib import suppress

from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import NEEDS_HUMAN
from bd.model.values import Record
from bd.store.index.selection import Selection
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.claims import held_by
from bd.tracker.conflicts import conflicts_of
from bd.tracker.stats import stats_of


class Status(TrackerBase):
    def status(self) -> Record:
        """`stats`, and what is unpushed, `needs_you` or is held by you. It uses no network."""

        def answer(view: View) -> Record:
            def unclosed(where: Filter) -> Selection:
                return Selection(view, where).listed(include_closed=False)

            conflicts = len(conflicts_of(view))
            return {
                **stats_of(view),
                "sync": self._sync_state(),
                "conflicts": conflicts,
                "needs_you": {
                    "escalations": unclosed(Filter(labels=[NEEDS_HUMAN])).count(),
                    "plans": unclosed(Filter(awaiting_approval=True)).count(),
                    "expired": unclosed(EVERYTHING).expired().count(),
                    "conflicts": conflicts,
                },
                "held": held_by(self._ledger, view, self.identity),
            }

        return self._read(answer)

    def sync_state(self) -> Record:
        """`{remote, branch, tip, shared, unpushed, last_sync}`. `tip` moves with every change."""
        return self._read(lambda view: self._sync_state())

    def _sync_state(self) -> Record:
        ledger = self._ledger
        last_sync = None
        with suppress(OSError, ValueError), open(ledger.branch.last_sync_path) as file:
            last_sync = times.to_stamp(int(file.read()))
        return {
            "remote": ledger.branch.remote_name,
            "branch": ledger.branch.name,
            "tip": ledger.index.commit,
            "shared": ledger.branch.seen() is not None,
            "unpushed": ledger.branch.unpushed_count() if ledger.branch.remote_name else 0,
            "last_sync": last_sync,
        }
