"""Syncing with the remote, and where this clone stands."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from bd.errors import RemoteError, StorageError, UsageError
from bd.formats import layout
from bd.model.filters import EVERYTHING
from bd.model.text import counted
from bd.model.values import Record
from bd.store.code.link_cache import code_of
from bd.store.code.merged_work import MergedWork
from bd.store.index.forge import unclosed_with_pull_requests
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.code.merged import close_all
from bd.tracker.graph.readiness import describe_cycles
from bd.tracker.sharing.conflicts import conflicts_of
from bd.tracker.sharing.needs import needs_you, snapshot

if TYPE_CHECKING:
    from bd.store.history.reconcile import Choice
    from bd.store.sync import Traffic


T = TypeVar("T")

_MOST_OF_A_NEED = 25


class Sync(TrackerBase):
    def sync(
        self,
        *,
        push: bool = True,
        from_bundle: str | None = None,
        rebuild: bool = False,
        restore_remote: bool = False,
        take_remote: bool = False,
        pull_requests: bool = True,
    ) -> Record:
        """Record hand edits, fetch, merge and push. Returns what came in and what went out.

        `closed` has the issues whose code has reached the default branch. `unblocked` has the
        issues that those closes, or changes in peers, made ready. `reopened` has the issues that an
        earlier sync closed for a commit that is now reverted. Raises RemoteError unless both sides
        then agree, and ClaimLost, after syncing, if an unpublished claim of this worker has lost.
        `needs_you` has the part of `needs_you()` that came with this sync.
        `from_bundle` merges that file on the way. `rebuild` makes the unpushed commits anew, with
        git's present identity and signing. `pull_requests` asks the forge which are merged.

        If the remote has dropped commits, it raises RemoteError until a person chooses:
        `restore_remote` pushes them again, and `take_remote` drops them from this clone too.
        """
        if rebuild and not push:
            raise UsageError("A rebuild is kept only if it is pushed", "Leave out --no-push.")
        if restore_remote and take_remote:
            raise UsageError("Use --restore-remote or --take-remote, not both", "Choose one.")
        choice: Choice | None = "restore" if restore_remote else "take" if take_remote else None
        with self._using_ledger() as ledger:
            start = ledger.branch.tip()
            self._prepare_for_remote()
        with ledger.checkout.trusted():
            return self._sync(
                start, from_bundle, choice, push=push, rebuild=rebuild, pull_requests=pull_requests
            )

    def _sync(
        self,
        start: str | None,
        from_bundle: str | None,
        choice: Choice | None,
        *,
        push: bool,
        rebuild: bool,
        pull_requests: bool,
    ) -> Record:
        from bd.store import sync  # imports the network

        traffic, ledger = sync.Traffic(), self._ledger
        known = self._read(snapshot) if start else set()
        try:
            published = self._pull(start, from_bundle, traffic, choice, may_push=push)
            if ledger.branch.remote_name and push:
                self._push(published, traffic, rebuild)
        except RemoteError as error:
            unpushed = counted(ledger.branch.unpushed_count(), "change")
            error.message += f"\n{unpushed} not pushed, and safe in this clone."
            raise
        if ledger.branch.remote_name:
            with self._using_ledger():
                ledger.branch.state.write("last-sync", str(self.now()).encode())
                ledger.branch.last_failure.clear("push" if push else "fetch")
        held_up_by_peers = self._read(_held_up_by_peers)
        self._fetch_peers()
        may_close = push or not ledger.branch.remote_name  # the remote must confirm such a close
        closed, held_up = self._close_by_pull_requests() if push and pull_requests else ([], [])
        by_commits, held_up_by_those = self._close_merged(traffic) if may_close else ([], [])
        closed, held_up = closed + by_commits, [*held_up, *held_up_by_those, *held_up_by_peers]
        reopened = self._reopen_reverted(traffic) if may_close else []

        def report(view: View) -> Record:
            freed = Selection(view, EVERYTHING).ready().among(held_up)
            unblocked = shapes.rows(ledger, view, freed.keys(ORDERS["ready"])) if held_up else []
            changed = {"closed": closed, "unblocked": unblocked, "reopened": reopened}
            arrived = needs_you(ledger, view, _MOST_OF_A_NEED, since=known)
            return {**self._sync_report(view, traffic), **changed, "needs_you": arrived}

        return self._read(report)

    def write_bundle(self, path: str) -> Record:
        """Put what is unpushed in a git bundle, for a clone that may push: `{path, changes}`."""
        from bd.store import sync

        with self._using_ledger() as ledger:
            ledger.refresh("everything")
            changes = sync.write_bundle(ledger, path)
        return {"path": os.path.abspath(path) if changes else None, "changes": changes}

    def _close_by_pull_requests(self) -> tuple[list[Record], list[str]]:
        """Like `_close_merged`. Only the forge knows of a squash that has altered the change."""
        if not (issues := self._read(unclosed_with_pull_requests)):
            return [], []
        from bd.tracker.forge.pull_requests import PullRequests

        held_up = self._read(
            lambda view: {it["id"]: view.held_up_by(it["id"].lower()) for it in issues}
        )
        merged = [it for it in self._part(PullRequests)._follow_ended() if it["event"] == "merged"]
        closed = self._read(lambda view: view.issues(it["id"] for it in merged))
        rows = [
            {"id": it["id"], "title": it["title"], "commit": it["commits"][-1]} for it in closed
        ]
        return rows, [key for it in merged for key in held_up.get(it["id"], ())]

    def _close_merged(self, traffic: Traffic) -> tuple[list[Record], list[str]]:
        """What it closed, and the keys of the issues that were waiting for those."""
        try:
            with self._using_ledger() as ledger:
                default = code_of(ledger).default_branch(ledger.branch.remote_name)
                merged = default and ledger.index.mending(
                    lambda: MergedWork(ledger, ledger.index.view(), default[1]).find()
                )
                shas = sorted({sha for work in merged or () for sha in work.commits})
                authors = {it.sha: it.author for it in code_of(ledger).read(shas)} if shas else {}
        except StorageError as error:
            self._warn(f"No issue is closed from commits, because {error.message}")
            return [], []
        if not (default and merged):
            return [], []

        def operation(tx: Transaction) -> tuple[list[Record], list[str]]:
            closed = close_all(tx, merged, default[0], authors)
            return closed, [key for it in closed for key in tx.view.held_up_by(it["id"].lower())]

        return self._write_in_sync(operation, traffic)

    def _write_in_sync(self, operation: Callable[[Transaction], T], traffic: Traffic) -> T:
        written = self._write(operation)
        if written.tx.edits and written.is_confirmed:
            traffic.pushed += 1
            traffic.outgoing.update(written.tx.edits)
        return written.value

    def _reopen_reverted(self, traffic: Traffic) -> list[Record]:
        from bd.tracker.code import reverts

        try:
            with self._using_ledger() as ledger:
                default = code_of(ledger).default_branch(ledger.branch.remote_name)
                due = default and ledger.index.mending(lambda: reverts.recording(ledger, *default))
        except StorageError as error:
            self._warn(f"Reverts are not looked for, because {error.message}")
            return []
        return self._write_in_sync(due, traffic) if due else []

    def _prepare_for_remote(self) -> None:
        branch = self._ledger.branch
        if branch.remote_name and self._session.offline:
            raise RemoteError(
                f"Cannot sync offline: {counted(branch.unpushed_count(), 'change')} unpushed",
                "Leave out --offline, and unset BD_OFFLINE.",
                code="offline",
            )
        self._ledger.refresh("everything")
        branch.check_writable()
        self._ledger.remove_old_history()
        if doubt := branch.sharing.doubt():
            raise doubt
        if fork := branch.sharing.fork():
            self._session.warn_once(f"{fork.message} {fork.hint}")

    def _pull(
        self,
        start: str | None,
        bundle: str | None,
        traffic: Traffic,
        choice: Choice | None,
        *,
        may_push: bool,
    ) -> str | None:
        from bd.store import sync  # imports the network

        with self._using_ledger() as ledger:
            start = start and ledger.branch.tip()  # hand edits are not incoming
            published = None
            if ledger.branch.remote_name:
                published = sync.pull(ledger, traffic, may_push=may_push, choice=choice)
            if bundle is not None:
                sync.merge_bundle(ledger, bundle, traffic)
            tip = ledger.branch.tip()
            if tip and tip != start and not traffic.is_new_history:
                sync.count_pulled(ledger, start, tip, traffic)
            return published

    def _push(self, published: str | None, traffic: Traffic, rebuild: bool) -> None:
        from bd.store import sync  # imports the network

        tip = self._ledger.branch.tip()
        if tip is None or tip == published:
            return
        if rebuild:
            from bd.store.rebuild import push_rebuilt

            with self._using_ledger() as ledger:
                tip = push_rebuilt(ledger.branch, published)
        else:
            self._write(lambda tx: tx.require(Need.PUBLISH))  # it changes nothing, and only pushes
        with self._using_ledger() as ledger:
            sync.count_pushed(ledger, published, tip, traffic)

    def _sync_report(self, view: View, traffic: Traffic) -> Record:

        def names(paths: set[str]) -> list[str]:
            keys = (layout.stem(path) for path in paths if path.startswith(layout.ISSUES))
            return sorted(map(view.id_of, keys))

        ledger = self._ledger
        cycles = view.all_cycles()
        for message in describe_cycles(cycles):
            self._warn(message)
        report = {
            "remote": ledger.branch.remote_name,
            "branch": ledger.branch.name,
            "pulled": traffic.pulled,
            "pushed": traffic.pushed,
            "unpushed": ledger.branch.unpushed_count() if ledger.branch.remote_name else 0,
            "incoming": names(traffic.incoming),
            "outgoing": names(traffic.outgoing),
            "renamed": traffic.renamed,
            "conflicts": conflicts_of(view),
            "cycles": cycles,
            "set_aside": view.problems(),
            **({"remote_was": traffic.remote_was} if traffic.remote_was else {}),
        }
        unpublished = view.issues(key for _, key in ledger.pending.unpublished())
        ledger.pending.tell_losses(unpublished, self.identity)
        return report


def _held_up_by_peers(view: View) -> list[str]:
    awaited = view.stand_ins() if view.peers.declared else ()
    return [key for it in awaited for key in view.held_up_by(it)]
