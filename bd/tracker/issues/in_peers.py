"""Reading the issues of peers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from bd.errors import InvalidInput, NotFound
from bd.model import peers
from bd.model.peers import Peer
from bd.store.index.selection import Selection, merged
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker import shapes
from bd.tracker.results import Page

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow, Detail


def detail_in_peer(ledger: Ledger, view: View, reference: str) -> Detail | None:
    """A peer's issue, named by its whole id or as an edge names it."""
    from bd.store.peers import opened  # imports dulwich

    target = peers.only_target(reference, view.in_peers(reference.strip()))
    name, issue_id = peers.split_external(target or "")
    if (peer := view.peers.declared.get(name)) is None:
        return None
    with opened(ledger, view.peers, peer) as there:
        if there is None:
            raise NotFound(f"This clone has not fetched the peer {name}", "Run `bd sync`.")
        found = there.read(lambda theirs: shapes.detail(there, theirs, theirs.issue(issue_id)))
    _mark(view, peer, found)
    return found


def page_with_peers(
    ledger: Ledger,
    view: View,
    select: Callable[[View], Selection],
    order: Sequence[str],
    limit: int,
    offset: int,
) -> Page:
    """One page of this ledger's issues and its peers', in one order."""
    from bd.store.peers import opened  # imports dulwich

    with ExitStack() as stack:
        sources = [(ledger, view)]
        for peer in view.peers.declared.values():
            if there := stack.enter_context(opened(ledger, view.peers, peer)):
                theirs = stack.enter_context(there.index.snapshot())
                theirs.config |= {k: v for k, v in view.config.items() if k.startswith("views.")}
                sources.append((there, theirs))
            elif not view.peers.fetched_at(peer):
                ledger.session.warn_once(f"{peer.name} is left out, until `bd sync` fetches it.")
        found, refusals = [], []
        for source, theirs in sources:
            try:
                found.append((source, theirs, select(theirs)))
            except (InvalidInput, NotFound) as refusal:  # a filter's id or word may be another's
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        rankings = [it.ranked(order, limit and limit + offset) for _, _, it in found]
        rows = []
        for number, key in merged(rankings, order)[offset:][: limit or None]:
            source, theirs, _ = found[number]
            rows += shapes.rows(source, theirs, [key])
            if source.peer:
                _mark(view, source.peer, rows[-1])
        return Page(rows, dict(sum((Counter(it.totals()) for _, _, it in found), Counter[str]())))


def _mark(view: View, peer: Peer, row: AnyRow) -> None:
    row["peer"] = peers.news_of(peer.name, row["id"], row, view.peers.fetched_at(peer), view.now)
