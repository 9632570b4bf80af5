"""Making the local ledger and the remote's agree, or carrying changes in a bundle."""

from __future__ import annotations

from collections.abc import Iterable

from bd.formats import layout
from bd.git import bundles, log
from bd.store.history.past import check_is_ledger
from bd.store.history.reconcile import Choice, Merger
from bd.store.ledger import Ledger
from bd.store.remote.exchange import Loss


class Traffic:
    """What went each way: how many commits, and the paths that they changed."""

    def __init__(self) -> None:
        self.pulled = self.pushed = 0
        self.incoming: set[str] = set()
        self.outgoing: set[str] = set()
        self.renamed: dict[str, str] = {}
        self.remote_was: Loss | None = None
        self.is_new_history = False


def pull(
    ledger: Ledger, traffic: Traffic, *, may_push: bool, choice: Choice | None = None
) -> str | None:
    """Fetch and merge. Returns the remote's tip, or None if it has no ledger."""
    exchange, warn = ledger.exchange(), ledger.session.warn_once
    try:
        published = exchange.fetch(may_push=may_push, choice=choice)
    finally:
        ledger.follow_branch()
    traffic.renamed |= exchange.merger.renamed
    traffic.remote_was = exchange.loss or ("rewritten" if exchange.merger.was_rewritten else None)
    traffic.is_new_history = exchange.merger.was_rewritten
    if exchange.loss and choice == "restore":
        warn(f"The ledger on {exchange.name} was {exchange.loss}. What it dropped is pushed again.")
    elif exchange.loss and published and may_push:
        for cause in exchange.replace_on_mirrors(published):
            warn(f"Another push URL still has the old history: {cause}")
    elif exchange.is_behind and not may_push:
        warn(
            f"{exchange.name} serves an older ledger than it had. "
            "`bd sync` finds out whether a replica lags, or the ledger was rewound."
        )
    return published


def count_pushed(ledger: Ledger, base: str | None, tip: str, traffic: Traffic) -> None:
    traffic.pushed += log.count_changes(ledger.repository, base, tip)
    traffic.outgoing.update(_paths(ledger, base, tip))


def write_bundle(ledger: Ledger, path: str) -> int:
    """Write the unpushed changes to a git bundle. Returns how many; with none, no file."""
    count, seen = ledger.branch.unpushed_count(), ledger.branch.seen()
    if count:
        bundles.write(ledger.repository, path, ledger.branch.ref, seen)
    return count


def merge_bundle(ledger: Ledger, path: str, traffic: Traffic) -> None:
    """Merge a bundle's ledger. It was never published, so in a clash the local side stands."""
    tip = bundles.read(ledger.repository, path, ledger.branch.tip() or "")
    check_is_ledger(ledger.git, tip, f"The bundle {path}")
    merger = Merger(ledger.branch)
    merger.take_unpublished(tip, "a bundle")
    traffic.renamed |= merger.renamed
    ledger.follow_branch()


def count_pulled(ledger: Ledger, old: str | None, new: str, traffic: Traffic) -> None:
    traffic.pulled += log.count_changes(ledger.repository, old, new)
    traffic.incoming.update(_paths(ledger, old, new))


def _paths(ledger: Ledger, old: str | None, new: str) -> Iterable[str]:
    return (change.path for change in ledger.git.changes(old, new) if layout.kind_of(change.path))
