"""From handing work out, through its plan, to its landing. Every step is an event on the issue."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from bd.errors import InvalidInput, NothingReady, Refused
from bd.model import attempts, claims, plans, prompts, proposals, reviews, tickets
from bd.model.events import add_event
from bd.model.filters import Filter
from bd.model.issue import PARENT, EventType, Issue, targets
from bd.model.reviews import LineNote
from bd.model.text import quoted
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.transaction import Transaction
from bd.tracker import shapes, unseen
from bd.tracker.claims.claims import claim_issue, lease_length
from bd.tracker.claims.waiting import Waiting
from bd.tracker.gates.landing import Evidence, Submission
from bd.tracker.rows import Row


class Gates(Waiting):
    """Each method returns the issue with its receipt."""

    def dispatch(self, reference: str, *, to: str | None = None, note: str | None = None) -> Row:
        """Record that work is handed out, and add its `ticket` and `prompt`. The status stays."""

        launch: dict[str, str] = {}

        def change(tx: Transaction, issue: Issue) -> None:
            blockers = tx.view.blocked_by(issue["id"])
            ticket = tickets.issue_ticket(issue, tx.act, blockers, to=to, note=note)
            launch.update(ticket=ticket, prompt=_prompt(tx.view, issue, ticket, None))

        [issue] = self._change("dispatch", [reference], change)
        return {**issue, "ticket": launch["ticket"], "prompt": launch["prompt"]}

    def prompt(self, reference: str, *, steps: Sequence[str] | None = None) -> str:
        """The prompt of `dispatch`, without a ticket or a commit. `steps` replace its last part."""
        return self._read(
            lambda view: _prompt(view, view.issue(reference), None, steps), [reference]
        )

    def report_launch(self, reference: str, ticket: str, *, failure: str | None = None) -> Row:
        """Record that the worker launched for a ticket has ended, or its `failure`."""

        def change(tx: Transaction, issue: Issue) -> None:
            kind: EventType = "launch_ended" if failure is None else "launch_failed"
            known = tickets.find(issue, ticket)["ticket"]
            add_event(issue, tx.act, kind, ticket=known, note=failure)

        return self._change("launch", [reference], change, even_deleted=True)[0]

    def take(
        self,
        reference: str,
        *,
        ticket: str | None = None,
        lease: str | None = None,
        force: bool = False,
    ) -> Row:
        """Claim an issue, with the ticket that it was dispatched under if there is one."""
        length = lease_length(lease)

        def change(tx: Transaction, issue: Issue) -> None:
            claim_issue(self._ledger, tx, issue, length)
            if ticket:  # `bd work` has none to give
                tickets.redeem(issue, tx.act, ticket)

        return self._change("take", [reference], change, force=force, confirm=True)[0]

    def submit_plan(
        self,
        reference: str,
        text: str,
        *,
        scope: Sequence[str] = (),
        verdicts: Sequence[str] = (),
        tradeoffs: str | None = None,
    ) -> Row:
        """Put the holder's plan up for approval. A changed plan needs a new approval.

        It is pushed at once, and `published` says whether that worked.
        """

        plan = plans.draft(text, scope, verdicts, tradeoffs)

        def change(tx: Transaction, issue: Issue) -> None:
            claims.check_holder(issue, tx.act, "plan")
            plans.submit(issue, tx.act, plan)

        return self._announce("plan", reference, change)

    def wait_for_verdict(self, reference: str, seconds: float = math.inf) -> Row:
        """The issue, once its plan is approved. A holder who waits keeps its lease.

        Raises Refused, with the reason, if it is rejected, and NothingReady on timeout.
        """
        issue = self._wait_on(reference, lambda it: not plans.awaits_approval(it), seconds)
        if issue is None:
            name = self._read(lambda view: view.issue(reference))["id"]
            raise NothingReady(
                f"Nobody has decided on the plan of {name} yet",
                f"Run `bd plan {name} --wait` to wait on.",
                code="no_verdict",
            )
        plans.check_approved(issue)
        return issue

    def approve(
        self,
        reference: str,
        *,
        note: str | None = None,
        self_approve: bool = False,
        plan_hash: str | None = None,
        expected_revision: str | None = None,
    ) -> Row:
        """Approve someone else's plan, an issue held by the forge, or what a job has filed.

        Raises RevisionChanged if the plan's hash is not `plan_hash`. Without `plan_hash`, it raises
        that unless `show` has returned the plan.
        """

        def change(tx: Transaction, issue: Issue) -> None:
            if plan_hash is None and proposals.proposal_of(issue):
                if proposals.is_held_by_forge(issue) and expected_revision is None:
                    unseen.check_proposal(self._shown, issue)
                proposals.approve(issue, tx.act, note)
                for below in _proposals_below(tx, issue):
                    proposals.approve(below, tx.act)
                    tx.save(below)
                return
            if plans.is_landed(issue) and not (plan_hash or plans.awaits_approval(issue)):
                name = issue["id"]
                raise Refused(
                    f"{name} has a change in review, and no plan to approve",
                    f"Read it with `bd review {name}`, then run `bd review {name} --accept`.",
                    code="no_plan",
                )
            self._check_plan(issue, plan_hash, must_be_shown=expected_revision is None)
            plans.approve(issue, tx.act, tx.config, note, self_approve=self_approve)

        return self._change(
            "approve", [reference], change, expected_revision=expected_revision, confirm=True
        )[0]

    def reject(
        self,
        reference: str,
        reason: str,
        *,
        notes: Sequence[LineNote] = (),
        plan_hash: str | None = None,
        expected_revision: str | None = None,
    ) -> Row:
        """Send a plan back, or withdraw its approval. The holder keeps the claim.

        Work that is in review becomes open again, assigned to its author, with the reason and any
        `notes` on lines as the handoff. A proposal with neither is dropped, with those below it.
        """
        reason = reviews.with_notes(reason, notes)

        def change(tx: Transaction, issue: Issue) -> None:
            is_landed, is_proposal = plans.is_landed(issue), bool(proposals.proposal_of(issue))
            if is_proposal and (is_landed or plans.awaits_approval(issue)):
                tx.warn(f"{issue['id']} still waits for approval. Reject it again to drop it.")
            elif is_proposal and plan_hash is None:
                for below in _proposals_below(tx, issue):
                    reviews.drop(below, tx.act, reason)
                    tx.save(below)
                reviews.drop(issue, tx.act, reason)
                return
            if "plan" in issue or not is_landed:
                must_be_shown = expected_revision is None and not is_landed
                self._check_plan(issue, plan_hash, must_be_shown=must_be_shown)
            if is_landed and (into := issue["landing"].get("into")):
                tx.warn(f"The change of {issue['id']} is still on {into}, and is merged with that.")
            plans.reject(issue, tx.act, reason)
            attempts.count_rejection(issue, tx.act, tx.config)

        return self._change(
            "reject", [reference], change, expected_revision=expected_revision, confirm=True
        )[0]

    def stage(self, reference: str, name: str, *, note: str | None = None) -> Row:
        """Record that the holder has reached a stage, such as `testing`."""
        if not name.strip() or len(name) > 200 or not name.isprintable():
            raise InvalidInput(
                f"{quoted(name)} cannot name a stage", "Use a few words, such as testing."
            )
        return self._as_holder(
            "stage",
            reference,
            lambda tx, issue: add_event(issue, tx.act, "stage", stage=name.strip(), note=note),
        )

    def checkpoint(
        self, reference: str, *, note: str | None = None, commit: str | None = None
    ) -> Row:
        """Record `commit`, or else HEAD, as the holder's progress, and add it as `checkpoint`."""
        head = self._head(commit)
        issue = self._as_holder(
            "checkpoint",
            reference,
            lambda tx, issue: add_event(issue, tx.act, "checkpoint", commit=head, note=note),
        )
        return issue | {"checkpoint": head}

    def land(
        self,
        reference: str,
        *,
        verdict: str | None = None,
        note: str | None = None,
        allow_empty: bool = False,
        commit: str | None = None,
        dry_run: bool = False,
    ) -> Row:
        """Put the work up to `commit`, or else HEAD, in review. A refusal lists all that is unmet.

        `sync` closes the issue once the work is on the default branch.
        """

        head, request = self._head(commit), Submission(verdict, note, allow_empty)

        def change(tx: Transaction, issue: Issue) -> None:
            Evidence(self._ledger, tx, issue, head).record(request)

        if dry_run:
            [landed] = self._rehearse(self._changing("land", [reference], change).operation)
            return shapes.issue(self._ledger, landed)
        return self._change("land", [reference], change)[0]

    def _as_holder(
        self, verb: str, reference: str, step: Callable[[Transaction, Issue], object]
    ) -> Row:

        def change(tx: Transaction, issue: Issue) -> None:
            claims.check_holder(issue, tx.act, verb)
            step(tx, issue)

        return self._change(verb, [reference], change)[0]

    def _check_plan(self, issue: Issue, plan_hash: str | None, *, must_be_shown: bool) -> None:
        plans.check_decidable(issue, plan_hash)
        if plan_hash is None and must_be_shown:
            unseen.check_plan(self._shown, issue)

    def _head(self, commit: str | None) -> str:
        head = self._ledger.repository.head() if commit is None else self._code_commit(commit)
        if head is None:
            raise Refused("This branch has no commit yet", "Commit the work first.")
        return head


def _proposals_below(tx: Transaction, issue: Issue) -> list[Issue]:
    keys = Selection(tx.view, Filter(under=issue["id"])).needing("proposals").keys(ORDERS["id"])
    return [it for it in map(tx.issue, keys) if not proposals.is_held_by_forge(it)]


def _prompt(view: View, issue: Issue, ticket: str | None, steps: Sequence[str] | None) -> str:
    if steps is None:
        steps = prompts.usual_steps(issue, ticket, is_gated=plans.is_gated(issue, view.config))
    memories = {memory["key"]: memory["value"] for memory in view.documents("memory")}
    return prompts.prompt(issue, ancestors(view, issue), memories, steps)


def ancestors(view: View, issue: Issue) -> list[Issue]:
    """The issue's parent, that one's parent, and so on."""
    line = [issue]
    while parent := next(map(view.find, targets(line[-1], PARENT)), None):
        if any(it["id"] == parent["id"] for it in line):
            break
        line.append(parent)
    return line[1:]
