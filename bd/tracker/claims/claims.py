"""Claiming work, keeping it, and handing it on."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bd.errors import InvalidInput, NothingReady, Refused, RemoteError, UsageError
from bd.git.repository import is_ref_name
from bd.model import attempts, claims, questions, times
from bd.model.backoff import Backoff
from bd.model.events import Act, Identity
from bd.model.filters import EVERYTHING, ME, Filter
from bd.model.issue import Issue
from bd.model.scopes import Reserved, scope_of
from bd.model.text import listed, quoted, same_name
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import Request, TrackerBase
from bd.tracker.graph.claimable import candidates
from bd.tracker.graph.readiness import why_nothing_ready

if TYPE_CHECKING:
    from bd.tracker.rows import Row


_PAUSES = Backoff(1.0, 30.0)


class Claims(TrackerBase):
    """A `lease` is a length of time such as `30m`. The ledger's config gives the default.

    A `branch` such as `bd/{id}` is recorded in the claim, and is the `last_branch` once that ends.
    """

    def claim(
        self,
        *references: str,
        lease: str | None = None,
        renew: bool = False,
        branch: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Take issues, or raise ClaimHeld. Of all who try, in any clone, exactly one succeeds.

        With `renew`, the lease of an issue that this worker already holds starts again.
        """
        length = lease_length(lease)

        def change(tx: Transaction, issue: Issue) -> None:
            if renew and "claim" in issue and claims.is_holder(issue["claim"], tx.act.who):
                claims.renew(issue, tx.act, length)
            else:
                claim_issue(self._ledger, tx, issue, length, branch=branch)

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
        branch: str | None = None,
    ) -> list[Row]:
        """Claim the best ready issues, up to `count`, in one push.

        If none is ready, try for `wait` seconds (`math.inf` for ever) and then raise NothingReady.
        """
        request = self._claiming_next(where, count, lease, include_expired, branch)
        deadline, pause = time.monotonic() + wait, _PAUSES.shortest

        def has_work(view: View) -> bool:
            return any(candidates(view, where, self.identity, include_expired))

        while True:
            try:
                if (written := self._write(request.operation)).value:
                    return self._receipts(written, written.value)
            except NothingReady:
                if (left := deadline - time.monotonic()) <= 0:
                    raise
                self.wait_for_change(min(left, pause := _PAUSES.shortest))
                self._wait_for(lambda: self._read(has_work), deadline - time.monotonic())
            except RemoteError as error:
                if (left := deadline - time.monotonic()) <= 0 or not error.may_pass:
                    raise
                # It does not wait for ready work, because its own claim may have taken the last.
                self.wait_for_change(min(left, pause))
                pause = _PAUSES.after(pause)

    def held(self) -> list[Row]:
        """The issues that this actor and worker hold."""
        return self._read(lambda view: held_by(self._ledger, view, self.identity))

    def current(self) -> Row:
        """The one issue that this worker holds, or in a job of `bd work` the job's issue.

        Raises UsageError if it holds none, or several.
        """
        from bd.tracker.claims.current import current_issue

        return self._read(
            lambda view: shapes.row(self._ledger, view, current_issue(view, self._session))
        )

    def renew(self, *references: str, lease: str | None = None, force: bool = False) -> list[Row]:
        """Start leases again: of the named issues, or of all that this worker holds."""
        length = lease_length(lease)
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
        to: str | None = None,
        failed: bool = False,
        neutral: bool = False,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Give issues back. The next holder is shown `note`, as the handoff.

        `failed` counts an attempt: see `attempts` in the result. `neutral` is for a cause outside
        the issue, and does not count towards the three releases after which an issue needs a
        person. Nor does handing it over `to` someone, who becomes its assignee.
        """
        if failed and neutral:
            raise UsageError("A release cannot be both failed and neutral", "Choose one.")
        if to is not None and failed:
            raise UsageError("A handover is no failed attempt", "Use --to or --failed.")
        if to is not None and not to.strip():
            raise InvalidInput("The name to hand over to is empty", "Give it, as in --to Mira.")

        def change(tx: Transaction, issue: Issue) -> None:
            if to is not None:
                claims.hand_over(
                    issue, tx.act, note, tx.act.who.actor if to.strip() == ME else to.strip()
                )
            elif failed:
                attempts.give_up(issue, tx.act, tx.config, note)
            else:
                claims.release(issue, tx.act, note, "neutral" if neutral else None)

        return self._change(
            "release", references, change, expected_revision=expected_revision, force=force
        )

    def reclaim(
        self, *references: str, lease: str | None = None, release: bool = False
    ) -> list[Row]:
        """Take over expired claims: the named ones, or all. `release` gives them back at once."""
        length = lease_length(lease)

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
                if release and "claim" in issue:
                    claims.check_open_to_release(issue, tx.act)
                if "claim" not in issue:
                    # Imported, so it has no lease that could still be running.
                    issue["assignee"] = tx.act.who.actor
                claim_issue(self._ledger, tx, issue, length)
                issue = tx.save(issue)
                if release:
                    claims.release(issue, tx.act, None, "expired")
                taken.append(tx.save(issue))
            tx.describe("reclaim", *taken)
            return taken

        written = self._write(operation, references)
        return self._receipts(written, written.value)

    def _claiming_next(
        self,
        where: Filter,
        count: int = 1,
        lease: str | None = None,
        include_expired: bool = False,
        branch: str | None = None,
    ) -> Request:
        """Its value is empty if all that it did was to escalate work that ran out of attempts."""
        if count < 1:
            raise InvalidInput(f"Cannot claim {count} issues", "Use a count of 1 or more.")
        length = lease_length(lease)
        _branch_for(branch, "id")

        def operation(tx: Transaction) -> list[Issue]:
            tx.require(Need.CONFIRM)
            if adopted := tx.adoptable():
                for issue in adopted:
                    tx.adopt(issue)
                return adopted
            acts = (tx.act for _ in range(count))
            taken = claim_best(self._ledger, tx, where, acts, length, branch, include_expired)
            if not tx.edits:
                why = why_nothing_ready(tx.view, where)
                raise NothingReady(why["message"], why.get("hint", ""))
            return taken

        return Request(operation)


def claim_best(
    ledger: Ledger,
    tx: Transaction,
    where: Filter,
    acts: Iterator[Act],
    lease: int | None,
    branch: str | None,
    include_expired: bool = False,
    pool: str | None = None,
) -> list[Issue]:
    """Claim an issue for each of `acts` in turn, for as long as any is ready."""
    taken: list[Issue] = []
    keys, act = candidates(tx.view, where, tx.act.who, include_expired), next(acts, None)
    while act and (key := next(keys, None)):
        issue = tx.view.issue(key)
        try:
            if "claim" in issue and _give_up_expired(tx, issue):
                continue
            assignee = issue.pop("assignee", None) if pool and "claim" not in issue else None
            _take(ledger, tx, issue, act, lease, branch)
            if pool:
                issue["events"][-1]["pool"] = pool
            if assignee and not same_name(assignee, act.who.actor):
                issue["events"][-1]["assignee"] = assignee
            taken.append(tx.save(issue))
            act = next(acts, None)
        except InvalidInput as error:  # one odd issue must not stop every agent
            tx.warn(f"Passed over {issue['id']}, which cannot be claimed: {error.message}")
    if taken:
        tx.describe("claim", *taken)
    return taken


def _give_up_expired(tx: Transaction, issue: Issue) -> bool:
    """Count the lease that ran out. If that was the last attempt, leave the issue to a person."""
    claim, was_escalated = issue["claim"], questions.is_escalated(issue)
    attempts.expire(issue, tx.act, tx.config, claim)
    if was_escalated or not questions.is_escalated(issue):
        if claims.is_holder(claim, tx.act.who):
            del issue["claim"]  # a new attempt gets a new claim
        return False
    claims.hand_back(issue, tx.act, "expired")
    tx.describe("escalate", tx.save(issue))
    tx.warn(f"{issue['id']} is out of attempts, so it now waits for a person.")
    return True


def held_by(ledger: Ledger, view: View, who: Identity) -> list[Row]:
    from bd.tracker.claims.current import held_issues  # a claim or a close does not need it

    return [shapes.row(ledger, view, issue) for issue in held_issues(view, who)]


def claim_issue(
    ledger: Ledger,
    tx: Transaction,
    issue: Issue,
    lease: int | None = None,
    *,
    actor: str | None = None,
    branch: str | None = None,
) -> None:
    """Claim inside a transaction, or adopt the claim that this worker's last attempt won."""
    if any(won["id"] == issue["id"] for won in tx.adoptable()):
        tx.adopt(issue)
        return
    act = tx.act._replace(who=tx.act.who._replace(actor=actor)) if actor else tx.act
    if "claim" not in issue and (scope := scope_of(issue)):
        others = Reserved(tx.view.scopes_under_way())
        for other in tx.gained_claims():
            others.add(other["id"], scope_of(other))
        if rivals := sorted(set(others.rivals(scope)) - {issue["id"]}):
            tx.warn(f"The scope of {issue['id']} overlaps work under way: {listed(rivals)}")
    _take(ledger, tx, issue, act, lease, branch)


def _take(
    ledger: Ledger, tx: Transaction, issue: Issue, act: Act, lease: int | None, branch: str | None
) -> None:
    lease = lease or times.parse_duration(tx.setting("claims.lease"))
    claims.take(issue, act, lease, ledger.repository.head(), _branch_for(branch, issue["id"]))


def _branch_for(template: str | None, issue_id: str) -> str | None:
    name = template and template.replace("{id}", issue_id)
    if name is not None and ("{" in name or not is_ref_name(name)):
        raise InvalidInput(f"{quoted(name)} cannot name a branch", "Use a name such as bd/{id}.")
    return name


def lease_length(lease: str | None) -> int | None:
    return None if lease is None else times.parse_duration(lease)
