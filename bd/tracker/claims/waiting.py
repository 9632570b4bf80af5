"""Putting something before a person at once, and waiting for their decision."""

from __future__ import annotations

from collections.abc import Callable

from bd.errors import RemoteError
from bd.model import claims, times
from bd.model.issue import Issue, is_live
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.rows import Row


class Waiting(TrackerBase):
    def _announce(
        self,
        verb: str,
        reference: str,
        change: Callable[[Transaction, Issue], object],
    ) -> Row:
        """Change an issue and push that, if it can be done. `published` says whether it was."""

        def announced(tx: Transaction, issue: Issue) -> None:
            tx.require(Need.ANNOUNCE)
            change(tx, issue)

        request = self._changing(verb, [reference], announced)
        written = self._write(request.operation, request.named)
        return {**self._receipts(written, written.value)[0], "published": written.is_confirmed}

    def _wait_on(
        self, reference: str, is_decided: Callable[[Issue], bool], seconds: float
    ) -> Row | None:
        """The issue once it is decided or closed, or None when the time is up.

        Meanwhile this worker's lease on it is kept alive, and a push that failed is tried again.
        """
        branch = self._ledger.branch
        may_push = not (self._session.offline or self._session.readonly)
        is_unpushed = may_push and branch.seen() not in (None, branch.tip())

        def look() -> bool:
            nonlocal is_unpushed
            issue = self._read(lambda view: view.issue(reference), [reference])
            if is_decided(issue) or not is_live(issue):
                return True
            try:
                if is_unpushed:
                    self._write(lambda tx: tx.require(Need.CONFIRM))
                    is_unpushed = False
                if not self._session.readonly:
                    self._keep_lease(issue)
            except RemoteError as error:
                self._session.warn_once(f"{error.message}\nbd goes on trying while it waits.")
            return False

        if not self._wait_for(look, seconds):
            return None
        return self._read(lambda view: shapes.row(self._ledger, view, view.issue(reference)))

    def _keep_lease(self, issue: Issue) -> None:
        claim = issue.get("claim")
        if claim is None or not claims.is_holder(claim, self.identity):
            return

        def renew(tx: Transaction, current: Issue) -> None:
            if claims.claim_id(current) == claim["id"]:  # a fetch may have brought its end
                claims.renew(current, tx.act)

        if claims.lease_end(claim) - self.now() < claim["lease_seconds"] * times.SECOND // 2:
            self._change("renew", [issue["id"]], renew, even_deleted=True)
