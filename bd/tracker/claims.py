"""Claiming work, keeping it, and handing it on."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from bd.errors import InvalidInput, NothingReady, Refused, RemoteError
from bd.model import claims, times
from bd.model.events import Identity, add_comment
from bd.model.filters import EVERYTHING, Filter, many
from bd.model.issue import NEEDS_HUMAN, Issue
from bd.model.readers import as_priority
from bd.store.index.selection import ORDERS, Selection, aged_order
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import Request, TrackerBase
from bd.tracker.readiness import why_nothing_ready

if TYPE_CHECKING:
    from bd.tracker.rows import Row


_PAUSE_AFTER_FAILURE = 1.0
_SPARE_CANDIDATES = 50


class Claims(TrackerBase):
    """A `lease` is a length of time such as `30m`. The ledger's config gives the default."""

    def claim(
        self,
        *references: str,
        lease: str | None = None,
        renew: bool = False,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Take issues, or raise ClaimHeld. Of all who try, in any clone, exactly one succeeds.

        With `renew`, the lease of an issue that this worker already holds starts again.
        """
        length = _length(lease)

        def change(tx: Transaction, issue: Issue) -> None:
            if renew and "claim" in issue and claims.is_holder(issue["claim"], tx.act.who):
                claims.renew(issue, tx.act, length)
            else:
                claim_issue(self._ledger, tx, issue, length)

        return self._change(
            "claim",
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            confirm=True,
        )

    def next(
        self,
        where: Filter = EVERYTHING,
        *,
        count: int = 1,
        lease: str | None = None,
        include_expired: bool = False,
        wait: float = 0,
    ) -> list[Row]:
        """Claim the best ready issues, up to `count`, in one push.

        With none, try for `wait` seconds (`math.inf` for ever) and then raise NothingReady.
        """
        request = self._claiming_next(where, count, lease, include_expired)
        deadline = time.monotonic() + wait

        def has_work(view: View) -> bool:
            return _claimable(view, where, self.identity, include_expired).count() > 0

        while True:
            try:
                written = self._write(request.operation)
                return self._receipts(written, written.value)
            except (NothingReady, RemoteError) as error:
                left = deadline - time.monotonic()
                if left <= 0 or not (isinstance(error, NothingReady) or error.may_pass):
                    raise
                self.wait_for_change(min(left, _PAUSE_AFTER_FAILURE))
                self._wait_for(lambda: self._read(has_work), deadline - time.monotonic())

    def held(self) -> list[Row]:
        """The issues that this actor and worker hold."""
        return self._read(lambda view: held_by(self._ledger, view, self.identity))

    def renew(self, *references: str, lease: str | None = None, force: bool = False) -> list[Row]:
        """Start leases again: of the named issues, or of all that this worker holds."""
        length = _length(lease)
        references = references or tuple(row["id"] for row in self.held())
        if not references:
            raise Refused("You hold no claim to renew", "Run `bd next` to take work.")
        return self._change(
            "renew",
            references,
            lambda tx, issue: claims.renew(issue, tx.act, length),
            force=force,
            confirm=True,
        )

    def release(
        self,
        *references: str,
        note: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Give issues back. The next claimant is shown the `note`."""
        return self._change(
            "release",
            references,
            lambda tx, issue: claims.release(issue, tx.act, note),
            expected_revision=expected_revision,
            force=force,
        )

    def reclaim(
        self, *references: str, lease: str | None = None, release: bool = False
    ) -> list[Row]:
        """Take over expired claims: the named ones, or all. `release` gives them back at once."""
        length = _length(lease)

        def operation(tx: Transaction) -> list[Issue]:

            tx.require(Need.CONFIRM)
            expired = Selection(tx.view, Filter(claimed=True)).open_to_takeover()
            taken = []
            for reference in references or expired.keys(ORDERS["ready"]):
                issue = tx.issue(reference)
                if issue["status"] != "in_progress":
                    raise Refused(
                        f"Cannot reclaim {issue['id']}: it is {issue['status']}",
                        f"To work on it, run `bd claim {issue['id']}`.",
                    )
                if "claim" not in issue:
                    # Imported, so it has no lease that could still be running.
                    issue["assignee"] = tx.act.who.actor
                claim_issue(self._ledger, tx, issue, length)
                issue = tx.save(issue)
                if release:
                    claims.release(issue, tx.act, None)
                taken.append(tx.save(issue))
            tx.describe("reclaim", *taken)
            return taken

        written = self._write(operation, references)
        return self._receipts(written, written.value)

    def escalate(self, reference: str, reason: str, *, priority: int | str | None = None) -> Row:
        """Ask for a person: one step more urgent, the label `needs-human`, and a comment.

        It is pushed at once, if that can be done.
        """

        def change(tx: Transaction, issue: Issue) -> None:
            tx.require(Need.ANNOUNCE)
            raised = max(issue["priority"] - 1, 0)
            issue["priority"] = raised if priority is None else as_priority(priority)
            issue["labels"] = [*issue.get("labels", ()), NEEDS_HUMAN]
            add_comment(issue, tx.act, reason)

        return self._change("escalate", [reference], change)[0]

    def _claiming_next(
        self, where: Filter, count: int = 1, lease: str | None = None, include_expired: bool = False
    ) -> Request:
        if count < 1:
            raise InvalidInput(f"Cannot claim {count} issues", "Use a count of 1 or more.")
        length = _length(lease)
        return Request(lambda tx: self._claim_best(tx, where, count, length, include_expired))

    def _claim_best(
        self, tx: Transaction, where: Filter, count: int, lease: int | None, include_expired: bool
    ) -> list[Issue]:

        tx.require(Need.CONFIRM)
        if adopted := tx.adoptable():
            for issue in adopted:
                tx.adopt(issue)
            return adopted
        step = tx.setting("next.lift_after")
        order = (
            ORDERS["ready"]
            if step == "never"
            else aged_order(tx.act.now, times.parse_duration(step))
        )
        selection = _claimable(tx.view, where, tx.act.who, include_expired)
        taken: list[Issue] = []
        for key in selection.keys(order, count + _SPARE_CANDIDATES):
            issue = tx.view.issue(key)
            try:
                claim_issue(self._ledger, tx, issue, lease)
                taken.append(tx.save(issue))
            except InvalidInput as error:  # one odd issue must not stop every agent
                tx.warn(f"Passed over {issue['id']}, which cannot be claimed: {error.message}")
            if len(taken) == count:
                break
        if not taken:
            why = why_nothing_ready(tx.view, where)
            raise NothingReady(why["message"], why.get("hint", ""))
        tx.describe("claim", *taken)
        return taken


def _claimable(view: View, where: Filter, who: Identity, include_expired: bool) -> Selection:
    passed_over = [] if NEEDS_HUMAN in many(where.labels) else [NEEDS_HUMAN]
    unwanted = [*many(where.without_labels), *passed_over]
    selection = Selection(view, where._replace(statuses=(), without_labels=unwanted))
    return selection.ready(include_expired=include_expired).free_for(who.actor)


def held_by(ledger: Ledger, view: View, who: Identity) -> list[Row]:
    keys = Selection(view, Filter(claimed=True, assignee=who.actor)).keys(ORDERS["ready"])
    mine = [issue for issue in view.issues(keys) if claims.is_holder(issue["claim"], who)]
    return [shapes.row(ledger, view, issue) for issue in mine]


def claim_issue(
    ledger: Ledger,
    tx: Transaction,
    issue: Issue,
    lease: int | None = None,
    *,
    actor: str | None = None,
) -> None:
    """Claim inside a transaction, or adopt the claim that this worker's last attempt won."""
    if any(won["id"] == issue["id"] for won in tx.adoptable()):
        tx.adopt(issue)
        return
    act = tx.act._replace(who=tx.act.who._replace(actor=actor)) if actor else tx.act
    lease = lease or times.parse_duration(tx.setting("claims.lease"))
    claims.take(issue, act, lease, ledger.repository.head())


def _length(lease: str | None) -> int | None:
    return None if lease is None else times.parse_duration(lease)
