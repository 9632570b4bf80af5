"""Where this clone stands, and what needs a person."""

from __future__ import annotations

from contextlib import suppress

from bd.model import attempts, claims, plans, pools, questions, times
from bd.model.filters import Filter
from bd.model.issue import Issue, key_of
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.spending import spending_since
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.claims.claims import held_by
from bd.tracker.pools.merging import left_unmerged
from bd.tracker.reports.stats import stats_of
from bd.tracker.rows import NeedsYou, SyncState, WorkerRow
from bd.tracker.sharing.needs import needs_you


class Status(TrackerBase):
    def status(self) -> Record:
        """`stats`, `workers`, and what is unpushed, `needs_you` or `held`. It uses no network.

        `to_merge` counts the accepted `changes` that no pool runs to merge, and `pull_requests`.
        """

        def answer(view: View) -> Record:
            waiting = needs_you(self._ledger, view, 1)["totals"]
            return {
                **stats_of(view),
                "sync": self._sync_state(view),
                "conflicts": waiting["conflicts"],
                "needs_you": waiting,
                "to_merge": left_unmerged(view),
                "held": held_by(self._ledger, view, self.identity),
                "workers": _workers(view),
                "pools": pools.in_trouble(view.documents("pool"), view.now),
                "spent_last_24_hours": spending_since(view, view.now - times.DAY),
            }

        return self._read(answer)

    def needs_you(self, *, limit: int = 25) -> NeedsYou:
        """What waits for a person: the first `limit` of each kind, or all with 0, and `totals`."""
        return self._read(lambda view: needs_you(self._ledger, view, limit))

    def mark_seen(self, *references: str) -> None:
        """Record in this clone that you have looked at the issues, which ends their `notices`.

        `show` and `get` do that only for the tracker that they are called on.
        """
        from bd.model.notices import notices_of

        issues = self._read(lambda view: list(map(view.issue, references)), references)
        for issue in issues:
            if told := notices_of(issue):
                who, keep = self.identity, not self._session.readonly
                own = [it.id for it in told if it.is_for(who.actor)]
                self._shown.add_notices(who, key_of(issue), own, keep=keep)

    def workers(self) -> list[WorkerRow]:
        """Each claim, by worker: the issue, lease, stage, branch, attempts and its job's `step`."""
        return self._read(_workers)

    def sync_state(self) -> SyncState:
        """`{remote, branch, tip, shared, unpushed, last_sync, fault, failure}`.

        Each change moves `tip`. `failure` is why a fetch or push has failed, until one works.
        """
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
            "failure": ledger.branch.last_failure.read(),
        }


def _workers(view: View) -> list[WorkerRow]:
    records = {it["name"]: it for it in map(pools.as_pool, view.documents("pool"))}

    def step(issue: Issue) -> str | None:
        record = records.get(claims.pool_of(issue) or "")
        return record and pools.step_of(record, key_of(issue), view.now)

    held = view.issues(Selection(view, Filter(claimed=True)).keys(ORDERS["oldest"]))
    rows = (worker_row(issue, view.now, step(issue)) for issue in held)
    return sorted(rows, key=lambda row: (row["actor"], row["worker"]))


def worker_row(issue: Issue, now: int, step: str | None) -> WorkerRow:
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
        "step": step,
        "branch": str(claim["branch"]) if "branch" in claim else None,
        "attempts": attempts.number_of(issue),
        "waits_for": "verdict" if plans.awaits_approval(issue) else None,
    }
    if questions.is_escalated(issue):
        row["waits_for"] = "answer"
    return row
