"""The index's life: opening it, keeping it level with the branch, and replacing a damaged one."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, TypeVar

from bd.errors import StorageError
from bd.model.values import Document
from bd.store.branch import Branch
from bd.store.index import search
from bd.store.index.database import Index, config_in, is_damage, is_disk_failure
from bd.store.index.schema import FILE_NAME
from bd.store.index.stamps import Stamps
from bd.store.index.view import Clone, View

if TYPE_CHECKING:
    from bd.model.peers import Peer
    from bd.store.index.peers import Peers


T = TypeVar("T")
# For the ledger of a peer: the clone's own branch, and which peer it is.
PeerOf = tuple[Branch, "Peer"]

_ROOM = 1 << 20


class IndexKeeper:
    def __init__(self, branch: Branch, peer_of: PeerOf | None = None) -> None:
        self._branch = branch
        self._home = peer_of[0] if peer_of else branch
        self._peer = peer_of[1] if peer_of else None
        self._open: Index | None = None
        self.path = branch.state.path(FILE_NAME)
        # Documents just written, by blob, so that the index need not parse them again.
        self.parsed: dict[str, Document] = {}

    @property
    def commit(self) -> str | None:
        """The commit that the index reflects. A new index has none."""
        commit: str | None = self._index.meta("commit")
        return commit

    @property
    def stamps(self) -> Stamps:
        return Stamps(self._index)

    def view(self) -> View:
        branch, session = self._branch, self._branch.session
        clone = Clone(
            lambda: session.who,
            lambda: session.shown(branch.state),
            self._peers,
            branch.code_repository,
            branch.is_any_published,
        )
        return View(self._index, session.now(), clone)

    def follow_peers(self) -> None:
        """Block and free issues by the peers' latest news."""
        from bd.store.index import stand_ins

        def follow() -> None:
            with self._index.transaction(write=True):
                stand_ins.level(self._index, self._peers)

        with self._branch.lock if self._branch.is_writable else nullcontext():
            self.mending(follow)

    @contextmanager
    def snapshot(self) -> Iterator[View]:
        with self._index.transaction():
            yield self.view()

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None

    def reopen_if_replaced(self) -> None:
        if self._open and self._open.is_replaced:
            self.close()

    def catch_up(self, tip: str | None = None) -> str:
        """Index `tip`, or else the branch's, and return it. The caller holds the lock."""
        tip = tip or self._branch.tip()
        if tip is None:
            raise StorageError(f"The branch {self._branch.name} was just deleted", "Try again.")
        if tip != self.commit:
            from bd.store.index import indexer  # imports dulwich

            indexer.catch_up(self._index, self._branch, tip, self.parsed, self._peers)
            self.parsed.clear()
        return tip

    def catch_up_search(self) -> None:
        with self._branch.lock:
            self.mending(lambda: search.catch_up(self._index, self._branch.session.observer))

    def is_sound(self) -> bool:
        """Whether the index is undamaged, and says what a new one would."""
        from bd.store.index import indexer  # imports dulwich

        with self._index.transaction():
            return self._index.is_intact() and indexer.agrees(self._index, self._branch.git)

    def mending(self, work: Callable[[], T]) -> T:
        """Run `work`, and again on another index if it finds this one missing or unusable."""
        self.reopen_if_replaced()
        try:
            try:
                return work()
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if not is_damage(error):
                    raise
            self.replace()
            return work()
        except sqlite3.DatabaseError as error:
            if not is_disk_failure(error):
                raise
        self.close()
        if self._has_room():
            self.replace(with_wal=False)
        else:
            self._open = Index.in_memory(self.path)
        return work()

    def trial(self) -> AbstractContextManager[None]:
        """Inside it, the index may follow commits that readers must not see. It needs the lock."""
        return self._index.trial()

    def claims_of(self, worker: str) -> list[str]:
        with suppress(sqlite3.DatabaseError):
            view = self.view()
            return [issue["claim"]["id"] for issue in view.issues(view.claimed_by(worker))]
        return []

    @property
    def is_on_disk(self) -> bool:
        return self._index.is_on_disk

    def replace(self, *, even_if_intact: bool = False, with_wal: bool = True) -> None:
        self.close()
        if not self._branch.is_writable:
            self._open = Index.in_memory(self._branch.state.path("none"))
            return
        with self._branch.lock:
            with suppress(sqlite3.DatabaseError):
                # Another process may have replaced it while this one waited for the lock.
                if not even_if_intact and self._index.is_intact():
                    return
            self.close()
            self._open = Index.create(self.path, self._branch.state.mode, with_wal=with_wal)

    def _peers(self) -> Peers:
        from bd.store.index.peers import Peers

        return Peers(self._home, lambda: config_in(self._index), self._peer)

    def _has_room(self) -> bool:
        with suppress(OSError):
            self._branch.state.write("probe", bytes(_ROOM), durable=True)
            self._branch.state.remove("probe")
            return True
        return False

    @property
    def _index(self) -> Index:
        if self._open is None:
            self._open = (Index.open if self._branch.is_writable else Index.in_memory)(self.path)
            self._open.check_version()
        return self._open
