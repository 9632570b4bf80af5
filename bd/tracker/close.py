"""Closing issues: by command, when their children are done, and when their work is merged."""

from __future__ import annotations

from bd.errors import BdError, InvalidInput, NotFound, NothingReady, Refused, StorageError
from bd.formats import layout
from bd.model import claims
from bd.model.events import Identity, add_comment, add_event, events_of
from bd.model.filters import EVERYTHING
from bd.model.issue import Issue, as_status, is_live
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.code.link_cache import code_of
from bd.store.code.merged_work import EVENT, MergedIssue, MergedWork
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.sync import Traffic
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.claims import Claims, claim_issue, release_issue
from bd.tracker.results import Closed
from bd.tracker.stats import Stats


class Close(Claims, Stats):
    def close(
        self,
        *references: str,
        reason: str | None = None,
        commit: str | None = None,
        comment: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> Closed:
        """Close issues, storing the code `commit` if given. `.unblocked` is what became ready."""
        commits = [] if commit is None else [self._code_commit(commit)]
        waiting: dict[str, list[str]] = {}

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] == "closed":
                claims.check_not_superseded(issue, tx.act)
                tx.warn(f"{issue['id']} was already closed, and its reason stands.")
            else:
                issue.update(status="closed", close_reason=reason)
            issue["commits"] = [*issue.get("commits", ()), *commits]
            if comment is not None:
                add_comment(issue, tx.act, comment)
            waiting[issue["id"]] = tx.view.held_up_by(issue["id"].lower())

        closed = self._change(
            "close", references, change, expected_revision=expected_revision, force=force
        )
        candidates = [key for keys in waiting.values() for key in keys]

        def unblocked(view: View) -> list[Record]:
            keys = Selection(view, EVERYTHING).ready().among(candidates).keys(ORDERS["ready"])
            return shapes.rows(self._ledger, view, keys)

        with self._using_ledger() as ledger, ledger.checkout.trusted():
            return Closed(closed, ledger.read(unblocked) if candidates else [])

    def reopen(
        self,
        *references: str,
        reason: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Record]:
        """Make issues open again, even deleted ones. The reason becomes a comment."""

        def change(tx: Transaction, issue: Issue) -> None:
            issue.update(status="open", defer_until=None)
            if reason:
                add_comment(issue, tx.act, reason)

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
    ) -> tuple[Closed, list[Record]]:
        """What `close` returns, and then what `next` does, which is empty if nothing is ready.

        They are two changes: the close stands even if the claim fails.
        """
        closed = self.close(
            *references,
            reason=reason,
            commit=commit,
            expected_revision=expected_revision,
            force=force,
        )
        try:
            return closed, self.next()
        except NothingReady as nothing:
            self._warn(nothing.message)
            return closed, []
        except BdError as fault:
            fault.message = f"The close is made, but nothing new is claimed. {fault.message}"
            raise

    def mark(
        self,
        status: str,
        reference: str,
        response: str,
        *,
        commit: str | None = None,
        force: bool = False,
    ) -> list[Record]:
        """Claim, release or close by naming the new status, always with a note that says why."""
        status = as_status(status)
        if status == "closed":
            return self.close(
                reference, reason=response, commit=commit, comment=response, force=force
            )
        commits = [] if commit is None else [self._code_commit(commit)]

        def change(tx: Transaction, issue: Issue) -> None:
            issue["commits"] = [*issue.get("commits", ()), *commits]
            if status == "open" and issue["status"] == "in_progress":
                release_issue(tx, issue, response)
                return
            if status == "in_progress":
                claim_issue(self._ledger, tx, issue)
            issue["status"] = status
            add_comment(issue, tx.act, response)

        return self._change(
            "mark", [reference], change, force=force, confirm=status == "in_progress"
        )

    def close_eligible_epics(self, *, dry_run: bool = False) -> list[Record]:
        """Close each epic whose children are all closed, unless it waits for something else."""
        epics = [entry["epic"] for entry in self.epics(eligible_only=True)]
        waiting = self._read(
            lambda view: [
                epic for epic in epics if (node := view.node(epic["id"])) and node.blockers
            ]
        )
        for epic in waiting:
            self._warn(f"{epic['id']} stays open: it waits for other work.")
        epics = [epic for epic in epics if epic not in waiting]
        if dry_run or not epics:
            return epics
        return self._change(
            "close",
            [epic["id"] for epic in epics],
            lambda tx, epic: epic.update(status="closed", close_reason="All children are closed"),
        )

    def _close_merged(self, traffic: Traffic) -> tuple[list[Record], list[str]]:
        """What it closed, and the keys of the issues that were waiting for those."""

        try:
            with self._using_ledger() as ledger:
                default = code_of(ledger).default_branch(ledger.branch.remote_name)
                arrivals = default and ledger.index.mending(
                    lambda: MergedWork(ledger, ledger.index.view(), default[1]).find()
                )
        except StorageError as fault:
            self._warn(f"No issue is closed from commits, because {fault.message}")
            return [], []
        if not (default and arrivals):
            return [], []

        def operation(tx: Transaction) -> tuple[list[Record], list[str]]:
            closed = close_arrived(tx, arrivals, default[0])
            return closed, [key for it in closed for key in tx.view.held_up_by(it["id"].lower())]

        written = self._write(operation)
        if written.tx.edits and written.is_confirmed:
            traffic.pushed += 1
            traffic.outgoing.update(written.tx.edits)
        return written.value

    def _code_commit(self, revision: str) -> str:
        if "\0" in revision or not revision.strip():
            raise InvalidInput(f"{quoted(revision)} is not a commit", "Give a SHA, or HEAD.")
        sha = self._ledger.repository.resolve(revision)
        if sha is None:
            raise NotFound(
                f"This repository has no commit {quoted(revision)}",
                "Check it with `git log`, or run `git fetch`.",
                code="unknown_commit",
            )
        return sha


def close_arrived(tx: Transaction, arrivals: list[MergedIssue], branch: str) -> list[Record]:
    """Close all that the usual rules allow, and warn of the rest. Returns `{id, title, commit}`."""
    closed: list[Record] = []
    warnings: dict[str, str] = {}
    # One of them may wait for another, so go round while any succeeds.
    while arrivals:
        warnings = {}
        for arrival in arrivals:
            issue, sha = tx.find(arrival.key), arrival.commits[-1]
            if issue is None or not _still_applies(arrival, issue):
                continue
            if obstacle := _close(tx, issue, arrival.commits, branch):
                warnings[arrival.key] = f"{obstacle}, although {sha[:10]} is on {branch}."
            else:
                closed.append({"id": issue["id"], "title": issue["title"], "commit": sha})
        if len(warnings) == len(arrivals):
            break
        arrivals = [arrival for arrival in arrivals if arrival.key in warnings]
    for message in warnings.values():
        tx.warn(message)
    if closed:
        tx.require(Need.CONFIRM)
        tx.describe("close", *closed)
    return closed


def _still_applies(arrival: MergedIssue, issue: Issue) -> bool:
    """A fetch may have brought another clone's close, and even a reopening."""
    if arrival.landed:
        return is_live(issue) and issue.get("landing", {}).get("commit") == arrival.landed
    used = [event.get("commit") for event in events_of(issue, EVENT)]
    return is_live(issue) and any(sha not in used for sha in arrival.commits)


def _close(tx: Transaction, issue: Issue, shas: list[str], branch: str) -> str | None:
    path, act = layout.issue_path(issue["id"]), tx.act
    before = tx.document(path)
    for sha in shas:
        add_event(issue, act, EVENT, commit=sha, branch=branch)
    issue.update(status="closed", close_reason=f"Merged into {branch} as {shas[-1][:10]}")
    issue["commits"] = [*issue.get("commits", ()), *shas]
    if claim := issue.get("claim"):
        # The merge ends the claim on its holder's behalf, whoever happens to sync first.
        tx.act = act._replace(who=Identity(claim["actor"], claim["worker"]))
    try:
        tx.save(issue)
        tx.finish()
    except (Refused, InvalidInput) as refusal:
        tx.put_checked(path, before)
        return refusal.message
    finally:
        tx.act = act
    return None
