"""Claiming work, keeping it, and handing it on."""

from __future__ import annotations

import time

from bd.errors import ClaimHeld, InvalidInput, NothingReady, Refused
from bd.model import claims, times
from bd.model.events import Identity, add_comment, add_event
from bd.model.filters import EVERYTHING, Filter, many
from bd.model.issue import NEEDS_HUMAN, Issue, as_priority
from bd.model.text import one_line
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection, aged_order
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.readiness import why_nothing_ready

_LONGEST_POLL = 5.0
_SPARE_CANDIDATES = 50


class Claims(TrackerBase):
    """A `lease` is a length of time such as `30m`. The ledger's config gives the default."""

    def claim(
        self,
        *references: str,
        lease: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Record]:
        """Take issues, or raise ClaimHeld. Of all who try, in any clone, exactly one succeeds."""
        length = _length(lease)
        return self._change(
            "claim",
            references,
            lambda tx, issue: claim_issue(self._ledger, tx, issue, length),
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
    ) -> list[Record]:
        """Claim the best ready issues, up to `count`, in one push.

        With none, try for `wait` seconds (`math.inf` for ever) and then raise NothingReady.
        """
        if count < 1:
            raise InvalidInput(f"Cannot claim {count} issues", "Use a count of 1 or more.")
        length = _length(lease)

        def operation(tx: Transaction) -> list[Issue]:
            return self._claim_best(tx, where, count, length, include_expired)

        deadline, pause = time.monotonic() + wait, 0.25
        while True:
            try:
                written = self._write(operation)
                return self._receipts(written, written.value)
            except NothingReady:
                left = deadline - time.monotonic()
                if left <= 0:
                    raise
            time.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_POLL)

    def held(self) -> list[Record]:
        """The issues that this actor and worker hold."""
        return self._read(lambda view: held_by(self._ledger, view, self.identity))

    def renew(
        self, *references: str, lease: str | None = None, force: bool = False
    ) -> list[Record]:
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
    ) -> list[Record]:
        """Give issues back. The next claimant is shown the `note`."""
        return self._change(
            "release",
            references,
            lambda tx, issue: release_issue(tx, issue, note),
            expected_revision=expected_revision,
            force=force,
        )

    def reclaim(
        self, *references: str, lease: str | None = None, release: bool = False
    ) -> list[Record]:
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
                    release_issue(tx, issue, None)
                taken.append(tx.save(issue))
            tx.describe("reclaim", *taken)
            return taken

        written = self._write(operation, references)
        return self._receipts(written, written.value)

    def escalate(self, reference: str, reason: str, *, priority: int | str | None = None) -> Record:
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
        passed_over = [] if NEEDS_HUMAN in many(where.labels) else [NEEDS_HUMAN]
        unwanted = [*many(where.without_labels), *passed_over]
        wanted = where._replace(statuses=(), without_labels=unwanted)
        selection = Selection(tx.view, wanted).ready(include_expired=include_expired)
        selection.free_for(tx.act.who.actor)
        taken: list[Issue] = []
        for key in selection.keys(order, count + _SPARE_CANDIDATES):
            issue = tx.view.issue(key)
            try:
                claim_issue(self._ledger, tx, issue, lease)
                taken.append(tx.save(issue))
            except InvalidInput as fault:  # one odd issue must not stop every agent
                tx.warn(f"Passed over {issue['id']}, which cannot be claimed: {fault.message}")
            if len(taken) == count:
                break
        if not taken:
            why = why_nothing_ready(tx.view, where)
            raise NothingReady(why["message"], why.get("hint", ""))
        tx.describe("claim", *taken)
        return taken


def held_by(ledger: Ledger, view: View, who: Identity) -> list[Record]:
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


def release_issue(tx: Transaction, issue: Issue, note: str | None) -> None:
    if "claim" not in issue:
        claims.check_not_superseded(issue, tx.act)
        assignee = issue.get("assignee", tx.act.who.actor)
        if issue["status"] not in ("open", "in_progress") or (
            issue["status"] == "open" and "assignee" not in issue
        ):
            raise Refused(
                f"Cannot release {issue['id']}: nobody holds it, and it is {issue['status']}",
                "Run `bd status` to see what you hold.",
                code="not_claimed",
            )
        if assignee != tx.act.who.actor and not tx.act.force:
            raise ClaimHeld(
                f"Cannot release {issue['id']}: it is assigned to {one_line(assignee)}",
                "Add --force to release it all the same.",
            )
    issue.update(status="open", assignee=None)
    comment = None if note is None else add_comment(issue, tx.act, note)["id"]
    add_event(issue, tx.act, "release", comment=comment)


def _length(lease: str | None) -> int | None:
    return None if lease is None else times.parse_duration(lease)
