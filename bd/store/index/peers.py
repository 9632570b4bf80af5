"""What this clone last heard from its peers. Each is a bare repository with an index of its own."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property

from bd.model import graph, ids, peers, times
from bd.model.addresses import Address
from bd.model.edges import EXTERNAL
from bd.model.issue import BLOCKING_EDGES, PARENT, Issue, Key
from bd.model.peers import Peer
from bd.model.values import Record, sha256_of
from bd.store.branch import Branch
from bd.store.index.database import Index, config_in
from bd.store.index.schema import FILE_NAME
from bd.store.index.successors import UNCLOSED_SUCCESSORS

FETCHED = "bd/fetched"  # a file in a peer's repository, with the time of the last news

_BODY = "SELECT body FROM files WHERE kind = 'issue' AND key = ?"
_SETTLED = f"""
SELECT key FROM issues given WHERE key IN (SELECT value FROM json_each(?)) AND NOT live
AND NOT EXISTS ({UNCLOSED_SUCCESSORS.replace("?", "given.key")})
"""
_WAITS = f"""
SELECT target FROM issues CROSS JOIN edges ON source = key
WHERE key = ? AND live AND +kind IN {(*BLOCKING_EDGES, PARENT)}
"""


class Peers:
    """The peers that one ledger declares. That ledger is the clone's own, or itself a peer."""

    def __init__(self, home: Branch, config: Callable[[], Record], of: Peer | None = None) -> None:
        self._home = home
        self._config = config
        self._of = of

    @cached_property
    def declared(self) -> dict[str, Peer]:
        written = list(peers.declared(self._config()).items())[: peers.MOST_PEERS]
        return {name: peers.located(name, url, self._base) for name, url in written}

    def folder_of(self, peer: Peer) -> str | None:
        """Its repository here. It is named by the address, so a new address starts without news."""
        if peer.address is None:
            return None
        place = (peer.address.repository, peer.branch)
        if place == (self._home.address().repository, self._home.name):
            return self._home.repository.common_dir
        return self._home.state.path(f"peers/{sha256_of('#'.join(place))[:16]}")

    def fetched_at(self, peer: Peer) -> str | None:
        folder = self.folder_of(peer)
        if folder == self._home.repository.common_dir:
            return times.to_stamp(self._home.session.now())
        with suppress(OSError), open(f"{folder}/{FETCHED}", encoding="ascii") as file:
            return file.read()
        return None

    def stand_in(self, target: str) -> Issue | None:
        """The issue that an edge's target names, or its successor. None if no peer is declared."""
        name, issue_id = peers.split_external(target)
        if (peer := self.declared.get(name)) is None or not ids.is_file_name(issue_id):
            return None
        issue_id = next(iter(self._ask(peer, UNCLOSED_SUCCESSORS, issue_id.lower())), issue_id)
        bodies = self._ask(peer, _BODY, issue_id.lower())
        found = json.loads(bodies[0]) if bodies and bodies[0] else None
        now = self._home.session.now()
        return peers.stand_in(name, issue_id, found, self.fetched_at(peer), now)

    def having(self, issue_id: str) -> list[str]:
        """The edge targets, one for each peer that has an issue with exactly this id."""
        sql = "SELECT id FROM issues WHERE key = ?"
        return [
            peers.external(name, found)
            for name, peer in self.declared.items()
            for found in self._ask(peer, sql, issue_id.lower())
        ]

    def unfinished(self, targets: list[Key]) -> set[Key]:
        """Those in a declared peer that is not known to have closed or deleted them."""
        found: set[Key] = set()
        for name, peer in self.declared.items() if targets else ():
            start = peers.external(name, "")
            keys = {target[len(start) :] for target in targets if target.startswith(start)}
            keys = set(filter(ids.is_file_name, keys))
            done = self._ask(peer, _SETTLED, json.dumps(list(keys))) if keys else []
            found.update(start + key for key in keys.difference(done))
        return found

    def cycles(self, index: Index, stand_ins: list[Key]) -> list[list[str]]:
        """One cycle from each knot that leaves this ledger and comes back, in our own terms."""
        own = self._home.repository.common_dir
        names = {self.folder_of(peer): name for name, peer in self.declared.items()}
        ledgers = {own: (index, self)}

        def node(target: Key, among: Peers) -> list[str]:
            name, key = peers.split_external(target)
            peer = among.declared.get(name)
            folder = peer and among.folder_of(peer)
            if peer and folder and folder not in ledgers and (opened := self._open(peer)):
                ledgers[folder] = opened, Peers(self._home, lambda: config_in(opened), peer)
            return [f"{folder}\0{key}"] if folder in ledgers else []

        def onward(place: str) -> list[str]:
            folder, _, key = place.partition("\0")
            there, among = ledgers[folder]
            return [
                other
                for target in there.column(_WAITS, (key,))
                for other in (
                    node(target, among) if target.startswith(EXTERNAL) else [f"{folder}\0{target}"]
                )
            ]

        def named(place: str) -> str:
            folder, _, key = place.partition("\0")
            return key if folder == own else peers.external(names.get(folder, "?"), key)

        try:
            starts = [place for target in stand_ins for place in node(target, self)]
            paths = []
            for knot in graph.strong_components(starts, onward):
                ours = [place for place in knot if place.startswith(f"{own}\0")]
                if 0 < len(ours) < len(knot):
                    theirs = min(set(knot).difference(ours))
                    out = graph.shortest_path(min(ours), theirs, onward) or []
                    paths.append(out + (graph.shortest_path(theirs, min(ours), onward) or [])[1:-1])
            return sorted(list(map(named, path)) for path in paths)
        finally:
            for opened_index, _ in ledgers.values():
                if opened_index is not index:
                    opened_index.close()

    @cached_property
    def _base(self) -> Address:
        return self._of.address if self._of and self._of.address else self._home.address()

    def _open(self, peer: Peer) -> Index | None:
        path = os.path.join(self.folder_of(peer) or os.devnull, "bd", FILE_NAME)
        with suppress(sqlite3.DatabaseError):
            return (Index.open if self._home.is_writable else Index.in_memory)(path)
        return None

    def _ask(self, peer: Peer, sql: str, parameter: str) -> list[str]:
        """Nothing, if the peer's index is missing or damaged. The next fetch mends that."""
        if index := self._open(peer):
            with closing(index), suppress(sqlite3.DatabaseError):
                return index.column(sql, (parameter,))
        return []
