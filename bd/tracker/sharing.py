"""Syncing with the remote, and where this clone stands."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from bd.errors import RemoteError, StorageError
from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import NEEDS_HUMAN
from bd.model.text import counted
from bd.model.values import Record
from bd.store.selection import ORDERS, Selection
from bd.store.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.conflicts import conflicts_of
from bd.tracker.finding import describe_cycles
from bd.tracker.owning import held_by
from bd.tracker.statistics import stats_of

if TYPE_CHECKING:
    from bd.store.sync import Traffic
    from bd.store.transaction import Transaction


class Sharing(TrackerBase):
    def sync(self, *, push: bool = True, from_bundle: str | None = None) -> Record:
        """Record hand edits, fetch, merge and push. Returns what came in and what went out.

        Issues whose work has reached the default branch are `closed`, and free the `unblocked`.
        Raises RemoteError unless both sides then agree, and ClaimLost, after syncing, if an
        unpublished claim of this worker has lost. `from_bundle` merges that file on the way.
        """
        from bd.store import sync

        traffic = sync.Traffic()
        with self._using_ledger() as ledger:
            if ledger.remote_name and self._session.offline:
                raise RemoteError(
                    f"Cannot sync offline: {counted(ledger.unpushed_count(), 'change')} unpushed",
                    "Leave out --offline, and unset BD_OFFLINE.",
                    code="offline",
                )
            is_new = ledger.tip() is None
            ledger.mending_index(lambda: ledger.refresh(everything=True))
            ledger.check_writable()
            if is_new:
                sync.note_arrival(ledger, None, ledger.index.meta("commit"), traffic)
            if from_bundle is not None:
                if ledger.remote_name:
                    sync.synchronize(ledger, traffic, push=False)
                sync.merge_bundle(ledger, from_bundle, traffic)
            if ledger.remote_name:
                sync.synchronize(ledger, traffic, push=push)
        may_close = push or not ledger.remote_name  # the remote must confirm such a close
        closed, held_up = self._close_merged(traffic) if may_close else ([], [])

        def report(view: View) -> Record:
            freed = Selection(view, EVERYTHING).ready().among(held_up)
            unblocked = shapes.rows(ledger, view, freed.keys(ORDERS["ready"])) if held_up else []
            return {**self._sync_report(view, traffic), "closed": closed, "unblocked": unblocked}

        with self._using_ledger(), ledger.trusting_checkout():
            return self._read(report)

    def write_bundle(self, path: str) -> Record:
        """Put what is unpushed in a git bundle, for a clone that may push: `{path, changes}`."""
        from bd.store import sync

        with self._using_ledger() as ledger:
            ledger.mending_index(lambda: ledger.refresh(everything=True))
            changes = sync.write_bundle(ledger, path)
        return {"path": os.path.abspath(path) if changes else None, "changes": changes}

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
                    "expired": unclosed(EVERYTHING).where("lease_end <= ?", view.now).count(),
                    "conflicts": conflicts,
                },
                "held": held_by(self._ledger, view, self.identity),
            }

        return self._read(answer)

    def sync_state(self) -> Record:
        """`{remote, branch, tip, shared, unpushed, last_sync}`. `tip` moves with every change."""
        return self._read(lambda view: self._sync_state())

    def _close_merged(self, traffic: Traffic) -> tuple[list[Record], list[str]]:
        """What it closed, and the keys of the issues that were waiting for those."""
        from bd.store.arrivals import Arrivals
        from bd.store.link_cache import code_of

        try:
            with self._using_ledger() as ledger:
                default = code_of(ledger).default_branch(ledger.remote_name)
                arrivals = default and ledger.mending_index(
                    lambda: Arrivals(ledger, ledger.view(), default[1]).find()
                )
        except StorageError as fault:
            self._warn(f"No issue is closed from commits, because {fault.message}")
            return [], []
        if not (default and arrivals):
            return [], []
        from bd.tracker.closing import close_arrived

        def operation(tx: Transaction) -> tuple[list[Record], list[str]]:
            closed = close_arrived(tx, arrivals, default[0])
            return closed, [key for it in closed for key in tx.view.held_up_by(it["id"].lower())]

        written = self._write(operation)
        if written.tx.edits and written.is_confirmed:
            traffic.pushed += 1
            traffic.outgoing.update(written.tx.edits)
        return written.value

    def _sync_state(self) -> Record:
        ledger = self._ledger
        last_sync = None
        with suppress(OSError, ValueError), open(ledger.last_sync_path) as file:
            last_sync = times.to_stamp(int(file.read()))
        return {
            "remote": ledger.remote_name,
            "branch": ledger.branch,
            "tip": ledger.index.meta("commit"),
            "shared": ledger.seen() is not None,
            "unpushed": ledger.unpushed_count() if ledger.remote_name else 0,
            "last_sync": last_sync,
        }

    def _sync_report(self, view: View, traffic: Traffic) -> Record:
        from bd.formats import layout

        def names(paths: set[str]) -> list[str]:
            keys = (layout.stem(path) for path in paths if path.startswith(layout.ISSUES))
            return sorted(map(view.id_of, keys))

        ledger = self._ledger
        cycles = view.cycles()
        for message in describe_cycles(cycles):
            self._warn(message)
        report = {
            "remote": ledger.remote_name,
            "branch": ledger.branch,
            "pulled": traffic.pulled,
            "pushed": traffic.pushed,
            "unpushed": ledger.unpushed_count() if ledger.remote_name else 0,
            "incoming": names(traffic.incoming),
            "outgoing": names(traffic.outgoing),
            "renamed": traffic.renamed,
            "conflicts": conflicts_of(view),
            "cycles": cycles,
            "set_aside": view.problems(),
            **({"remote_was": traffic.remote_was} if traffic.remote_was else {}),
        }
        unpublished = view.issues(key for _, key in ledger.notes.unpublished())
        ledger.notes.tell_losses(unpublished, self.identity)
        return report
