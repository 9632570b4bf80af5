"""Closing issues: by command, when their children are done, and when their work is merged."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import BdError, NothingReady
from bd.model import claims, edges, reviews
from bd.model.events import add_comment, add_event, unsettled_revert
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import PARENT, Issue, Key, key_of, targets
from bd.model.readers import as_status
from bd.model.text import listed
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import Request
from bd.tracker.claims.claims import Claims, claim_issue
from bd.tracker.graph.epics import Epics
from bd.tracker.results import Closed

if TYPE_CHECKING:
    from bd.store.writer.write import Written
    from bd.tracker.rows import Row


class _Closing(NamedTuple):
    reason: str | None
    commit: str | None
    comment: str | None = None
    not_planned: bool = False


class Close(Claims, Epics):
    def close(
        self,
        *references: str,
        reason: str | None = None,
        commit: str | None = None,
        comment: str | None = None,
        not_planned: bool = False,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> Closed:
        """Close issues, storing the code `commit` if given. `.unblocked` is what became ready.

        An issue whose change is not merged is refused. With `not_planned` it is dropped: it does
        not count as done, and what waits for it needs a person.
        """
        closing = _Closing(reason, commit, comment, not_planned)
        request = self._closing(references, closing, expected_revision, force)
        closed = self._closed(self._write(request.operation, references, force=force))
        if not_planned:
            self._name_stranded(closed)
        return closed

    def close_as_duplicate(
        self,
        *references: str,
        of: str,
        superseded: bool = False,
        reason: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> Closed:
        """Close issues, and move their dependents, children and blockers to the issue `of`.

        That one gets a comment which points to them. `superseded` says so in place of duplicate.
        """
        from bd.tracker.issues import duplicates

        kind = edges.SUPERSEDES if superseded else edges.DUPLICATES

        def change(tx: Transaction, issue: Issue) -> None:
            duplicates.close(tx, issue, of, kind, reason)

        request = self._changing("close", references, change, expected_revision=expected_revision)

        def operation(tx: Transaction) -> tuple[list[Issue], list[Key]]:
            duplicates.hand_over(tx, references, of, kind)
            return _with_held_up(request, tx)

        return self._closed(self._write(operation, [*references, of], force=force))

    def reopen(
        self,
        *references: str,
        reason: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Make issues open again, even deleted ones. The reason becomes a comment."""

        def change(tx: Transaction, issue: Issue) -> None:
            issue.update({"status": "open", "defer_until": ""})
            if reason:
                add_comment(issue, tx.act, reason)
            for parent in filter(None, map(tx.find, targets(issue, PARENT))):
                if parent["status"] == "closed" and parent["id"] not in references:
                    name = parent["id"]
                    tx.warn(f"Its parent {name} is closed. To open that too: `bd reopen {name}`.")

        return self._change(
            "reopen",
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            even_deleted=True,
        )

    def close_and_claim_next(
        self,
        *references: str,
        reason: str | None = None,
        commit: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
        where: Filter = EVERYTHING,
        lease: str | None = None,
        branch: str | None = None,
    ) -> tuple[Closed, list[Row]]:
        """What `close` returns, and then what `next` does, which is empty if nothing is ready.

        They are two changes in one push. The close stands even if the claim fails.
        """
        closing = self._closing(references, _Closing(reason, commit), expected_revision, force)
        claiming = self._claiming_next(where, lease=lease, branch=branch)
        written, claimed = self._write_in_turn(closing, claiming)
        closed = self._closed(written)
        if isinstance(claimed, NothingReady):
            self._warn(claimed.message)
            return closed, []
        if isinstance(claimed, BdError):
            claimed.message = f"The close is made, but nothing new is claimed. {claimed.message}"
            raise claimed
        return closed, self._receipts(claimed, claimed.value)

    def mark(
        self,
        status: str,
        reference: str,
        response: str,
        *,
        commit: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Claim, release or close by naming the new status, with a `response` that says why."""
        status = as_status(status)
        if status == "closed":
            return self.close(
                reference, reason=response, commit=commit, comment=response, force=force
            )
        commits = [] if commit is None else [self._code_commit(commit)]

        def change(tx: Transaction, issue: Issue) -> None:
            issue["commits"] = [*issue.get("commits", ()), *commits]
            if status == "open" and issue["status"] == "in_progress":
                claims.release(issue, tx.act, response)
                return
            if status == "in_progress":
                claim_issue(self._ledger, tx, issue)
            issue["status"] = status
            add_comment(issue, tx.act, response)

        return self._change(
            "mark", [reference], change, force=force, confirm=status == "in_progress"
        )

    def close_eligible_epics(self, *, dry_run: bool = False) -> list[Row]:
        """Close each epic whose children are all closed, unless it waits for something else.

        That includes the epics that become eligible as others close.
        """

        def answer(view: View) -> tuple[list[Row], list[str]]:
            closable, waiting = _closable_epics(view)
            rows = [shapes.issue(self._ledger, view.issue(key)) for key in closable]
            return rows, list(map(view.id_of, waiting))

        epics, waiting = self._read(answer)
        for name in waiting:
            self._warn(f"{name} stays open: it waits for other work.")
        if dry_run or not epics:
            return epics
        return self._change(
            "close",
            [epic["id"] for epic in epics],
            lambda tx, epic: epic.update(
                {"status": "closed", "close_reason": "All children are closed"}
            ),
        )

    def _closing(
        self,
        references: Sequence[str],
        closing: _Closing,
        expected_revision: str | None,
        force: bool,
    ) -> Request:
        reason, commit, comment, not_planned = closing
        commits = [] if commit is None else [self._code_commit(commit)]

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] == "closed":
                claims.check_not_superseded(issue, tx.act)
                tx.warn(f"{issue['id']} was already closed, and its reason stands.")
                if unsettled_revert(issue):
                    add_event(issue, tx.act, "revert_settled", note=reason or "It stays closed")
            elif not_planned:
                if into := issue.get("landing", {}).get("into"):
                    tx.warn(f"The change of {issue['id']} is still on {into}. Revert it there.")
                if reviews.unmerged_commit(issue):  # or a pool elsewhere could still merge it
                    tx.require(Need.ANNOUNCE)
                reviews.drop(issue, tx.act, reason)
            else:
                if work := reviews.unmerged_commit(issue):
                    self._note_if_merged(tx, issue, work, commits)
                issue.update({"status": "closed", "close_reason": reason or ""})
            issue["commits"] = [*issue.get("commits", ()), *commits]
            if comment is not None:
                add_comment(issue, tx.act, comment)

        request = self._changing(
            "close", references, change, expected_revision=expected_revision, force=force
        )
        return request._replace(operation=partial(_with_held_up, request))

    def _note_if_merged(self, tx: Transaction, issue: Issue, work: str, named: list[str]) -> None:
        """Record it if the default branch has the work, a copy, or a named commit that links it."""
        from bd.model.changes import hashes
        from bd.model.commit_messages import kinds_by_key
        from bd.store.code.link_cache import code_of
        from bd.store.code.merged_work import EVENT, MergedWork

        code = code_of(self._ledger)
        if default := code.default_branch(self._ledger.branch.remote_name):
            linking = (
                it.sha for it in code.read(named) if key_of(issue) in kinds_by_key(it.message)
            )
            commits = [work, *linking]
            copies = MergedWork(self._ledger, tx.view, default[1]).of_issue(issue)
            if found := [*code.reached(hashes(commits), default[1]), *copies]:
                add_event(issue, tx.act, EVENT, commit=found[0], branch=default[0])

    def _closed(self, written: Written[tuple[list[Issue], list[Key]]]) -> Closed:
        issues, held_up = written.value

        def unblocked(view: View) -> list[Row]:
            keys = Selection(view, EVERYTHING).ready().among(held_up).keys(ORDERS["ready"])
            return shapes.rows(self._ledger, view, keys)

        with self._using_ledger() as ledger, ledger.checkout.trusted():
            return Closed(
                self._receipts(written, issues), ledger.read(unblocked) if held_up else []
            )

    def _name_stranded(self, dropped: Closed) -> None:
        def stranded(view: View) -> list[str]:
            names = (name for issue in dropped for name in view.stranded_by(key_of(issue)))
            return list(dict.fromkeys(names))

        with self._using_ledger() as ledger, ledger.checkout.trusted():
            if names := ledger.read(stranded):
                self._warn(
                    f"{listed(names)} cannot go on until a person decides. "
                    "See `bd list --needs-you`."
                )


def _closable_epics(view: View) -> tuple[list[Key], list[Key]]:
    """Those that can be closed in this order, and those that then only wait for other work."""
    progress = Selection(view, EVERYTHING).listed(include_closed=False).epic_progress()
    epics = {it.key: it for it in progress if it.total}
    children = {key: view.children(key) for key in epics}
    closing: dict[Key, None] = {}
    while True:
        complete = [
            key
            for key, it in epics.items()
            if key not in closing
            and it.closed + sum(child in closing for child in children[key]) == it.total
        ]
        free = [
            key
            for key in complete
            if (node := view.node(key)) and closing.keys() >= set(node.blockers)
        ]
        if not free:
            return list(closing), complete
        closing |= dict.fromkeys(free)


def _with_held_up(closing: Request, tx: Transaction) -> tuple[list[Issue], list[Key]]:
    """Run a close. Returns the closed issues, and the keys of the issues that they held up."""
    issues = closing.operation(tx)
    return issues, [key for issue in issues for key in tx.view.held_up_by(key_of(issue))]
