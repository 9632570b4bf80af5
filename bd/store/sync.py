"""Making the local ledger and the remote's agree, or carrying changes in a bundle."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from bd.errors import InvalidInput, RemoteError
from bd.formats import layout
from bd.git.network import Declined, Unconfirmed
from bd.git.process import words_of
from bd.model.text import counted
from bd.store import opening, upkeep
from bd.store.exchange import Exchange
from bd.store.integrator import Integrator
from bd.store.ledger import Ledger
from bd.store.retry import Retry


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
    exchange = Exchange(ledger)
    retry = Retry(ledger, exchange)
    try:
        published = _fetch(ledger, exchange, traffic)
        while push and (tip := ledger.tip()) and tip != published:
            try:
                exchange.push(published, tip)
            except (Declined, Unconfirmed) as fault:
                retry.pause()
                base, published = published, _fetch(ledger, exchange, traffic)
                if not (published and ledger.git.commits.is_ancestor(tip, published)):
                    retry.judge(fault, has_moved=published != base)
                    continue
            else:
                base, published = published, tip
                exchange.record(tip, even_backwards=base is None)
            traffic.pushed += ledger.repository.count_changes(base, tip)
            traffic.outgoing.update(_paths(ledger, base, tip))
            # What a sibling has written since is its own to publish.
            break
    except RemoteError as fault:
        unpushed = ledger.unpushed_count()
        fault.message += f"\n{counted(unpushed, 'change')} not pushed, and safe in this clone."
        raise
    finally:
        retry.end_turn()
        _note_arrivals(ledger, exchange.integrator, traffic)
    with open(ledger.last_sync_path, "w") as file:
        file.write(str(ledger.session.now()))


def write_bundle(ledger: Ledger, path: str) -> int:
    """Write the unpushed changes to a git bundle. Returns how many; with none, no file."""
    count, seen = ledger.unpushed_count(), ledger.seen()
    if count:
        span = f"{seen}..{ledger.ref}" if seen else ledger.ref
        ledger.repository.output("bundle", "create", "-q", os.path.abspath(path), span)
    return count


def merge_bundle(ledger: Ledger, path: str, traffic: Traffic) -> None:
    """Merge a bundle's ledger. It was never published, so in a clash the local side stands."""
    done = ledger.repository.run(
        "-c", "core.fsync=objects,pack-metadata", "bundle", "unbundle", os.path.abspath(path)
    )
    heads = done.stdout.decode("utf-8", "replace").splitlines()
    if done.returncode or len(heads) != 1:
        raise InvalidInput(
            f"Cannot use the bundle {path}: {words_of(done.stderr) or 'it holds several branches'}",
            "Use a file from `bd sync --to-bundle`, in a clone that has synced.",
        )
    tip = heads[0].split()[0]
    opening.check_is_ledger(ledger, tip, f"The bundle {path}")
    integrator = Integrator(ledger)
    integrator.integrate(tip, "a bundle", is_published=False)
    _note_arrivals(ledger, integrator, traffic)


def note_arrival(ledger: Ledger, old: str | None, new: str, traffic: Traffic) -> None:
    traffic.pulled += ledger.repository.count_changes(old, new)
    traffic.incoming.update(_paths(ledger, old, new))


def _fetch(ledger: Ledger, exchange: Exchange, traffic: Traffic) -> str | None:
    was_shared = ledger.seen() is not None
    published = exchange.fetch()
    if published is None and was_shared:
        traffic.remote_was = "deleted"
        ledger.session.warn_once(
            f"The branch {ledger.branch} was deleted from {exchange.name}. "
            "Nothing is lost here, and it is pushed again."
        )
    elif exchange.was_rewound:
        traffic.remote_was = "rewound"
    return published


def _note_arrivals(ledger: Ledger, integrator: Integrator, traffic: Traffic) -> None:
    for old, new in integrator.steps:
        note_arrival(ledger, old, new, traffic)
    traffic.renamed |= integrator.renamed
    if integrator.steps:
        upkeep.after_write(ledger)


def _paths(ledger: Ledger, old: str | None, new: str) -> Iterable[str]:
    return (change.path for change in ledger.git.changes(old, new) if layout.kind_of(change.path))
