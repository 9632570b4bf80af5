"""Where this clone stands, and what needs a person."""

from __future__ import annotations

from contextlib import suppress
from typing import get_args

from bd.model import attempts, claims, plans, pools, questions, times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue
from bd.model.needs import Need
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.spending import spending_since
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.claims.claims import held_by
from bd.tracker.reports.stats import stats_of
from bd.tracker.rows import NeedsYou, Row, SyncState, WorkerRow
from bd.tracker.sharing.conflicts import conflicts_of


class Status(TrackerBase):
    def status(self) -> Record:
        """`stats`, `workers`, and what is unpushed, `needs_you` or `held`. It uses no network."""

        def answer(view: View) -> Record:
            waiting = _needs_you(self._ledger, view, 1)["totals"]
            return {
                **stats_of(view),
                "sync": self._sync_state(view),
                "conflicts": waiting["conflicts"],
                "needs_you": waiting,
                "held": held_by(self._ledger, view, self.identity),
                "workers": _workers(view),
                "pools": pools.in_trouble(view.documents("pool"), view.now),
                "spent_last_24_hours": spending_since(view, view.now - times.DAY),
            }

        return self._read(answer)

    def needs_you(self, *, limit: int = 25) -> NeedsYou:
        """What waits for a person: the first `limit` of each kind, or all with 0, and `totals`."""
        return self._read(lambda view: _needs_you(self._ledger, view, limit))

    def workers(self) -> list[WorkerRow]:
        """Each claim, by worker: the issue, lease, stage, branch and number of attempts."""
        return self._read(_workers)

    def sync_state(self) -> SyncState:
        """`{remote, branch, tip, shared, unpushed, last_sync, fault}`. Each change moves `tip`."""
        return self._read(self._sync_state)

    def _sync_state(self, view: View) -> SyncState:
        ledger = self._ledger
        last_sync, doubt = None, ledger.branch.sharing.doubt()
        with suppress(OSError, ValueError), open(ledger.branch.last_sync_path) as file:
            last_sync = times.to_stamp(int(file.read()))
        return {
            "remote": ledger.branch.remote_name,
            "branch": ledger.branch.name,
            "tip": view.commit,
            "shared": ledger.branch.seen() is not None,
            "unpushed": ledger.branch.unpushed_count() if ledger.branch.remote_name else 0,
            "last_sync": last_sync,
            "fault": doubt.message if doubt else None,
        }


def _needs_you(ledger: Ledger, view: View, limit: int) -> NeedsYou:
    def first(kind: Need) -> list[Row]:
        return shapes.rows(ledger, view, selections[kind].keys(ORDERS["priority"], limit))

    # Conflicts and cycles are listed as such, and not as the issues that have them.
    kinds = [kind for kind in get_args(Need) if kind not in ("conflicts", "cycles")]
    selections = {kind: Selection(view, EVERYTHING).needing(kind) for kind in kinds}
    conflicts, cycles = conflicts_of(view), view.all_cycles()
    troubled = pools.in_trouble(view.documents("pool"), view.now)
    totals = {kind: selection.count() for kind, selection in selections.items()}
    return {
        "exhausted": first("exhausted"),
        "escalations": first("escalations"),
        "plans": first("plans"),
        "proposals": first("proposals"),
        "expired": first("expired"),
        "returning": first("returning"),
        "reverted": first("reverted"),
        "conflicts": conflicts[: limit or None],
        "cycles": [shapes.rows(ledger, view, cycle) for cycle in cycles[: limit or None]],
        "pools": troubled[: limit or None],
        "totals": {
            **totals,
            "conflicts": len(conflicts),
            "cycles": len(cycles),
            "pools": len(troubled),
        },
    }


def _workers(view: View) -> list[WorkerRow]:
    held = view.issues(Selection(view, Filter(claimed=True)).keys(ORDERS["oldest"]))
    rows = (_worker(issue, view.now) for issue in held)
    return sorted(rows, key=lambda row: (row["actor"], row["worker"]))


def _worker(issue: Issue, now: int) -> WorkerRow:
    claim = issue["claim"]
    row: WorkerRow = {
        "worker": claim["worker"],
        "actor": claim["actor"],
        "issue": issue["id"],
        "title": issue["title"],
        "claimed_at": claim["claimed_at"],
        "expires_at": claim["expires_at"],
        "lease_seconds": claim["lease_seconds"],
        "is_expired": claims.lease_end(claim) <= now,
        "stage": claims.stage_of(issue),
        "branch": str(claim["branch"]) if "branch" in claim else None,
        "attempts": attempts.number_of(issue),
        "waits_for": "verdict" if plans.awaits_approval(issue) else None,
    }
    if questions.is_escalated(issue):
        row["waits_for"] = "answer"
    return row
