"""One repository's ledger: its branch, index, checkout and remote, kept level with each other."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from bd.errors import NoLedger, StorageError
from bd.git.repository import Repository
from bd.store.branch import Branch
from bd.store.checkout.keeper import CheckoutKeeper, Look
from bd.store.index.database import IndexFailure
from bd.store.index.keeper import IndexKeeper, PeerOf
from bd.store.index.view import View
from bd.store.local.lock import Busy
from bd.store.local.session import Session
from bd.store.remote.pending_claims import PendingClaims

if TYPE_CHECKING:
    from bd.git.database import Database
    from bd.store.remote.exchange import Exchange


T = TypeVar("T")

_NAP_SECONDS = 0.2


class Ledger:
    def __init__(
        self, repository: Repository, session: Session, peer_of: PeerOf | None = None
    ) -> None:
        self.peer = peer_of and peer_of[1]  # which peer this is, unless it is the clone's own
        self.repository = repository
        self.session = session
        self.branch = Branch(repository, session)
        self.index = IndexKeeper(self.branch, peer_of)
        self.checkout = CheckoutKeeper(self.branch, self.index, is_wanted=peer_of is None)
        self.pending = PendingClaims(self.branch.state)
        # Held by the thread that is using the index, the objects or the lock.
        self.turn = threading.Condition()
        session.claims_of = self.index.claims_of

    @property
    def git(self) -> Database:
        return self.branch.git

    def exchange(self) -> Exchange:
        from bd.store.remote.exchange import Exchange  # imports the network

        return Exchange(self.branch)

    def close(self) -> None:
        self.index.close()
        self.checkout.close()
        self.branch.close()

    def start(self, prefix: str) -> bool:
        """Start a ledger, unless this clone has or has fetched one. Returns whether it did."""
        from bd.store.commit import start_ledger  # imports dulwich

        branch = self.branch
        if branch.tip() or self._recover() or self._adopt_fetched():
            return False
        if branch.sharing.holders() and (doubt := branch.sharing.doubt()):
            raise doubt
        return start_ledger(branch, prefix)

    def read(
        self, question: Callable[[View], T], named: Iterable[str] = (), look: Look = "unclosed"
    ) -> T:
        """Answer from one snapshot of a current index.

        Hand edits are recorded first: to the issues `named`, and those that the `look` finds.
        """
        tip = self.branch.tip() or self._find_in_fresh_clone()

        def answer() -> T:
            self._level(tip, self.checkout.touched(named, look))
            with self.index.snapshot() as view:
                for problem in view.problems()[:10]:
                    self.session.warn_once(f"{problem}. It is set aside; see `bd doctor`.")
                return question(view)

        return self.index.mending(answer)

    def refresh(self, look: Look = "unclosed") -> None:
        self.read(lambda view: None, look=look)

    def follow_branch(self) -> None:
        """Update the index and checkout. The write before is made, so a failure only warns."""

        def follow() -> None:
            with self.branch.lock:
                tip = self.level_index()
                self.checkout.update([])
                if self.pending.unpublished() and tip == self.branch.seen():
                    self.pending.all_published(self.index.view().find)

        try:
            self.index.mending(follow)
            self.git.objects.tidy()
        except (IndexFailure, OSError, StorageError) as error:
            self.session.observer.warn(f"The change is made, but the index is behind: {error}")

    def remove_old_history(self) -> None:
        """Finish removing a history that was replaced, if a kill has interrupted that."""
        from bd.store.history.rewrite.old_history import OldHistory  # imports dulwich

        if (old := OldHistory(self.branch)).is_being_removed():
            with self.branch.lock:
                self._recover()
                old.remove()
            self.refresh("everything")

    def level_index(self) -> str:
        """Index the branch's tip, and return it. The caller holds the lock."""
        tip = self.branch.tip()
        if tip != self.branch.last_tip():
            tip = self._recover()
        self.index.reopen_if_replaced()
        return self.index.catch_up(tip)

    def wait_for_change(
        self, since: str | None, seconds: float, poll_peers: Callable[[], bool]
    ) -> bool:
        """Whether the tip moved from `since` in that time. The clone's waiters share one poll."""
        from bd.store.remote import poll  # imports the network

        branch, deadline = Branch(self.repository, self.session), time.monotonic() + seconds
        is_passive = self.session.offline or self.session.readonly or not branch.is_writable
        with closing(branch):
            while branch.tip() == since and (left := deadline - time.monotonic()) > 0:
                self.session.observer.waiting()
                if not is_passive and poll.is_my_turn(branch):
                    if branch.remote_name:
                        poll.fetch(branch)
                    if poll_peers():
                        return True
                else:
                    time.sleep(min(left, _NAP_SECONDS))
            return branch.tip() != since

    def _recover(self) -> str | None:
        """The tip, after git has moved or deleted the branch."""
        if not (self.branch.is_writable and (self.branch.tip() or self.branch.last_tip())):
            return None
        from bd.store.history.reconcile import Merger  # imports dulwich

        with self.branch.lock:
            return Merger(self.branch).recover()

    def _level(self, tip: str, touched: list[str]) -> None:
        indexed = self.index.commit
        if tip == indexed and not touched and not self.checkout.is_behind():
            return
        if not (self.branch.is_writable and self.index.is_on_disk):
            self.index.catch_up(tip)
            return
        if indexed is None:
            self._complete_partial_clone(tip)  # it may use the network, so not under the lock
        try:
            with self.branch.lock:
                self.level_index()
                self.checkout.update(touched)
        except Busy:
            if indexed is None:
                raise
            self.session.warn_once("Another bd is busy here, so this answer may be out of date.")

    def _find_in_fresh_clone(self) -> str:
        branch = self.branch
        if tip := self._recover() or self._adopt_fetched():
            return tip
        if doubt := branch.sharing.doubt():
            raise NoLedger(f"This clone has no ledger, and {doubt.message}", doubt.hint)
        if branch.remote_name and not self.session.offline and branch.is_writable:
            self.exchange().fetch()
            if tip := branch.tip():
                return tip
        elif branch.remote_name:
            raise NoLedger(
                f"This clone has no ledger, and bd could not look for one on {branch.remote_name}",
                "Run `bd sync` in a writable clone, without --offline; or `bd init` to start one.",
            )
        raise NoLedger("This repository has no ledger", "Run `bd init` to start one.")

    def _adopt_fetched(self) -> str | None:
        """Make the branch from what git has already fetched of the remote's, if anything."""
        from bd.store.history.past import check_is_ledger  # needs dulwich
        from bd.store.history.rewrite.old_history import OldHistory

        branch, seen = self.branch, self.branch.seen()
        tip = seen or branch.tracked()
        if tip is None:
            return None
        self._complete_partial_clone(tip)
        check_is_ledger(self.git, tip, f"The branch {branch.name} of {branch.remote_name}")
        if branch.is_writable:
            with branch.lock:
                OldHistory(branch).look_for_redaction(None, tip)
                stored = self.repository.read_ref(branch.seen_ref)
                moves = {branch.ref: (None, tip), branch.seen_ref: (stored, tip)}
                branch.move(moves, "start from the remote's ledger")
                branch.sharing.note_shared(branch.remote_name or "")
        return branch.tip() or tip

    def _complete_partial_clone(self, tip: str) -> None:
        if (
            self.repository.is_partial_clone
            and self.branch.remote_name
            and not self.session.offline
        ):
            self.exchange().fill_in(tip)
