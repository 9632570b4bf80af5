"""Making the local ledger and the remote's agree, or carrying changes in a bundle."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from bd.errors import RemoteError
from bd.formats import layout
from bd.git import bundles, log
from bd.git.network import Declined, Unconfirmed
from bd.model.text import counted
from bd.store.history import check_is_ledger
from bd.store.ledger import Ledger
from bd.store.merge import Merger
from bd.store.remote.exchange import Exchange
from bd.store.remote.retry import Retry


@dataclass
class Traffic:
    """What went each way: how many commits, and the paths that they changed."""

    pulled: int = 0
    pushed: int = 0
    incoming: set[str] = field(default_factory=set)
    outgoing: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)
    remote_was: str | None = None  # "rewound" or "deleted"


def synchronize(ledger: Ledger, traffic: Traffic, *, push: bool = True) -> None:
    """Fetch, merge and push until both sides agree."""
    exchange = ledger.exchange()
    retry = Retry(ledger.branch, exchange)
    try:
        published = _fetch(ledger, exchange, traffic)
        while push and (tip := ledger.branch.tip()) and tip != published:
            try:
                exchange.push(published, tip)
            except (Declined, Unconfirmed) as error:
                retry.pause()
                base, published = published, _fetch(ledger, exchange, traffic)
                if not (published and ledger.git.commits.is_ancestor(tip, published)):
                    retry.judge(error, has_moved=published != base)
                    continue
            else:
                base, published = published, tip
                exchange.record(tip, even_backwards=base is None)
            traffic.pushed += log.count_changes(ledger.repository, base, tip)
            traffic.outgoing.update(_paths(ledger, base, tip))
            # What a sibling has written since is its own to publish.
            break
    except RemoteError as error:
        unpushed = ledger.branch.unpushed_count()
        error.message += f"\n{counted(unpushed, 'change')} not pushed, and safe in this clone."
        raise
    finally:
        retry.end_turn()
        _count_merges(ledger, exchange.merger, traffic)
    with open(ledger.branch.last_sync_path, "w") as file:
        file.write(str(ledger.session.now()))


def write_bundle(ledger: Ledger, path: str) -> int:
    """Write the unpushed changes to a git bundle. Returns how many; with none, no file."""
    count, seen = ledger.branch.unpushed_count(), ledger.branch.seen()
    if count:
        bundles.write(ledger.repository, path, ledger.branch.ref, seen)
    return count


def merge_bundle(ledger: Ledger, path: str, traffic: Traffic) -> None:
    """Merge a bundle's ledger. It was never published, so in a clash the local side stands."""
    tip = bundles.read(ledger.repository, path)
    check_is_ledger(ledger.git, tip, f"The bundle {path}")
    merger = Merger(ledger.branch)
    merger.take_in(tip, "a bundle", is_published=False)
    _count_merges(ledger, merger, traffic)


def count_pulled(ledger: Ledger, old: str | None, new: str, traffic: Traffic) -> None:
    traffic.pulled += log.count_changes(ledger.repository, old, new)
    traffic.incoming.update(_paths(ledger, old, new))


def _fetch(ledger: Ledger, exchange: Exchange, traffic: Traffic) -> str | None:
    was_shared = ledger.branch.seen() is not None
    published = exchange.fetch()
    if published is None and was_shared:
        traffic.remote_was = "deleted"
        ledger.session.warn_once(
            f"The branch {ledger.branch.name} was deleted from {exchange.name}. "
            "Nothing is lost here, and it is pushed again."
        )
    elif exchange.was_rewound:
        traffic.remote_was = "rewound"
    return published


def _count_merges(ledger: Ledger, merger: Merger, traffic: Traffic) -> None:
    for old, new in merger.steps:
        count_pulled(ledger, old, new, traffic)
    traffic.renamed |= merger.renamed
    ledger.follow_branch()


def _paths(ledger: Ledger, old: str | None, new: str) -> Iterable[str]:
    return (change.path for change in ledger.git.changes(old, new) if layout.kind_of(change.path))
