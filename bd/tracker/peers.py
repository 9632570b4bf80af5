"""The ledgers of other repositories, for whose issues ours may wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypedDict

from bd.errors import InvalidInput, NotFound
from bd.formats.layout import CONFIG
from bd.model import config, peers
from bd.model.issue import Stamp
from bd.model.peers import Peer
from bd.model.text import listed, one_line, quoted
from bd.store.index.selection import Selection, merged
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.results import Page

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow, Detail


class PeerRow(TypedDict):
    name: str
    url: str  # as the ledger has it
    trusted: bool  # whether this clone may contact it
    fetched_at: Stamp | None


class Peers(TrackerBase):
    def peers(self) -> list[PeerRow]:
        """The peers that the ledger declares."""
        from bd.store.peers import is_trusted  # imports the network

        return self._read(
            lambda view: [
                {
                    "name": name,
                    "url": peer.written,
                    "trusted": is_trusted(self._ledger.branch, peer),
                    "fetched_at": view.peers.fetched_at(peer),
                }
                for name, peer in view.peers.declared.items()
            ]
        )

    def add_peer(self, name: str, url: str) -> PeerRow:
        """Declare a peer, or change its address, and fetch it if it is trusted.

        `url` may be relative to the remote's, as in `../api.git`, and may end in `#BRANCH`.
        """

        def operation(tx: Transaction) -> None:
            peers.check(name, url, self._ledger.branch.address(), peers.declared(tx.config))
            key = f"{config.PEERS}.{name}"
            if (old := tx.config.get(key, url)) != url:
                tx.warn(f"The address of {name} was {one_line(str(old))}, and is changed.")
            tx.put(CONFIG, {**tx.config, key: url})
            tx.subject = f"peer add {name}"

        self._write(operation)
        return self._fetched(name)

    def remove_peer(self, name: str) -> PeerRow:
        """Forget a peer. Edges into it stay, but no longer block."""
        row = self._peer(name)

        def operation(tx: Transaction) -> None:
            key = f"{config.PEERS}.{name}"
            tx.put(CONFIG, {other: value for other, value in tx.config.items() if other != key})
            tx.subject = f"peer remove {name}"
            if freed := [it for it in tx.view.stand_ins() if peers.split_external(it)[0] == name]:
                tx.warn(f"Nothing waits any longer for {listed(freed)}")

        self._write(operation)
        self._fetch_peers([])
        return row

    def trust_peer(self, name: str) -> PeerRow:
        """Let this clone contact the peer at its present address, and fetch it."""
        from bd.store.peers import TRUSTED  # imports the network

        row = self._peer(name)
        with self._using_ledger() as ledger:
            self._session.check_writable()
            if not row["trusted"] and peers.fault_of(row["url"]) is None:
                ledger.repository.add_config(TRUSTED, row["url"])
        return self._fetched(name)

    def _peer(self, name: str) -> PeerRow:
        for row in self.peers():
            if row["name"] == name:
                return row
        raise NotFound(f"No peer is named {quoted(name)}", "See `bd peer list`.", code="no_peer")

    def _fetched(self, name: str) -> PeerRow:
        self._fetch_peers([name])
        return self._peer(name)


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
