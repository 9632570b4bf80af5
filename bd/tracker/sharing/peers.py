"""The ledgers of other repositories, for whose issues ours may wait."""

from __future__ import annotations

from typing import TypedDict

from bd.errors import NotFound
from bd.formats.layout import CONFIG
from bd.model import config, peers
from bd.model.issue import Stamp
from bd.model.text import listed, one_line, quoted
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase


class PeerRow(TypedDict):
    name: str
    url: str  # as the ledger has it
    trusted: bool  # whether this clone may contact it
    fetched_at: Stamp | None


class PeerSetup(TrackerBase):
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
