"""Closing and claiming for many workers at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bd.errors import BdError
from bd.model.events import Identity
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue
from bd.model.runs import Run, record
from bd.store.transaction import Need, Transaction
from bd.tracker.base import Request, TrackerBase
from bd.tracker.claims.claims import claim_best, lease_length

if TYPE_CHECKING:
    from bd.tracker.rows import Row


class Rounds(TrackerBase):
    def hand_out(
        self,
        workers: Sequence[str],
        where: Filter = EVERYTHING,
        *,
        lease: str | None = None,
        branch: str | None = None,
        finished: Mapping[str, str] | None = None,
        reason: str | None = None,
        pool: str | None = None,
        runs: Mapping[str, Sequence[Run]] | None = None,
    ) -> list[Row]:
        """Like `next`, but claim one issue for each of these workers, for as long as any is ready.

        First, in the same push, it closes each `finished` issue that the worker named with it
        still holds. Two commits are far quicker to make and to fetch than two for each worker.
        If a `pool` is named, a lease that runs out counts as no failed attempt. The
        `runs` of each finished issue's agent are recorded with the close.
        """
        length = lease_length(lease)

        def close(tx: Transaction) -> None:
            closed = []
            for name, worker in (finished or {}).items():
                with tx.acting_as(_identity(tx, worker)):
                    issue = tx.issue(name, even_deleted=True)
                    if "claim" in issue and issue["claim"]["worker"] == worker:
                        record(issue, tx.act, (runs or {}).get(name, ()))
                        issue.update({"status": "closed", "close_reason": reason or ""})
                        closed.append(tx.save(issue))
            tx.describe("close", *closed)

        def claim(tx: Transaction) -> list[Issue]:
            tx.require(Need.CONFIRM)
            tx.unblocked.update(where.unblocked)
            acts = (tx.act._replace(who=_identity(tx, worker)) for worker in workers)
            return claim_best(self._ledger, tx, where, acts, length, branch, pool=pool)

        _, claimed = self._write_in_turn(Request(close), Request(claim))
        if isinstance(claimed, BdError):
            raise claimed
        return self._receipts(claimed, claimed.value)


def _identity(tx: Transaction, worker: str) -> Identity:
    return Identity(tx.act.who.actor, worker, explicit_worker=True)
