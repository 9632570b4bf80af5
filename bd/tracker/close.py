"""Closing issues: by command, when their children are done, and when their work is merged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from bd.errors import BdError, InvalidInput, NotFound, NothingReady, Refused, StorageError
from bd.formats import layout
from bd.model import claims, edges
from bd.model.events import Identity, add_comment, add_event, events_of, unsettled_revert
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue, Key, is_live, key_of
from bd.model.readers import as_status
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.code.link_cache import code_of
from bd.store.code.merged_work import EVENT, MergedIssue, MergedWork
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import Request, T
from bd.tracker.claims import Claims, claim_issue
from bd.tracker.results import Closed
from bd.tracker.stats import Stats

if TYPE_CHECKING:
    from bd.store.sync import Traffic
    from bd.store.writer.write import Written
    from bd.tracker.rows import Row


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
        request = self._closing(references, reason, commit, comment, expected_revision, force)
        return self._closed(self._write(request.operation, references, force=force))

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
        from bd.tracker import succession

        kind = edges.SUPERSEDES if superseded else edges.DUPLICATES

        def change(tx: Transaction, issue: Issue) -> None:
            succession.close(tx, issue, of, kind, reason)

        request = self._changing("close", references, change, expected_revision=expected_revision)

        def operation(tx: Transaction) -> tuple[list[Issue], list[Key]]:
            succession.hand_over(tx, references, of, kind)
            issues = request.operation(tx)
            return issues, [key for issue in issues for key in tx.view.held_up_by(key_of(issue))]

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
        closing = self._closing(references, reason, commit, None, expected_revision, force)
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
            lambda tx, epic: epic.update(
                {"status": "closed", "close_reason": "All children are closed"}
            ),
        )

    def _closing(
        self,
        references: Sequence[str],
        reason: str | None,
        commit: str | None,
        comment: str | None,
        expected_revision: str | None,
        force: bool,
    ) -> Request:
        commits = [] if commit is None else [self._code_commit(commit)]

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] == "closed":
                claims.check_not_superseded(issue, tx.act)
                tx.warn(f"{issue['id']} was already closed, and its reason stands.")
                if unsettled_revert(issue):
                    add_event(issue, tx.act, "revert_settled", note=reason or "It stays closed")
            else:
                issue.update({"status": "closed", "close_reason": reason or ""})
            issue["commits"] = [*issue.get("commits", ()), *commits]
            if comment is not None:
                add_comment(issue, tx.act, comment)

        request = self._changing(
            "close", references, change, expected_revision=expected_revision, force=force
        )

        def operation(tx: Transaction) -> tuple[list[Issue], list[Key]]:
            issues = request.operation(tx)
            return issues, [key for issue in issues for key in tx.view.held_up_by(key_of(issue))]

        return request._replace(operation=operation)

    def _closed(self, written: Written[tuple[list[Issue], list[Key]]]) -> Closed:
        issues, held_up = written.value

        def unblocked(view: View) -> list[Row]:
            keys = Selection(view, EVERYTHING).ready().among(held_up).keys(ORDERS["ready"])
            return shapes.rows(self._ledger, view, keys)

        with self._using_ledger() as ledger, ledger.checkout.trusted():
            return Closed(
                self._receipts(written, issues), ledger.read(unblocked) if held_up else []
            )

    def _close_merged(self, traffic: Traffic) -> tuple[list[Record], list[str]]:
        """What it closed, and the keys of the issues that were waiting for those."""

        try:
            with self._using_ledger() as ledger:
                default = code_of(ledger).default_branch(ledger.branch.remote_name)
                merged = default and ledger.index.mending(
                    lambda: MergedWork(ledger, ledger.index.view(), default[1]).find()
                )
                shas = sorted({sha for work in merged or () for sha in work.commits})
                authors = {it.sha: it.author for it in code_of(ledger).read(shas)} if shas else {}
        except StorageError as error:
            self._warn(f"No issue is closed from commits, because {error.message}")
            return [], []
        if not (default and merged):
            return [], []

        def operation(tx: Transaction) -> tuple[list[Record], list[str]]:
            closed = _close_all_merged(tx, merged, default[0], authors)
            return closed, [key for it in closed for key in tx.view.held_up_by(it["id"].lower())]

        return self._write_in_sync(operation, traffic)

    def _write_in_sync(self, operation: Callable[[Transaction], T], traffic: Traffic) -> T:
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


def _close_all_merged(
    tx: Transaction, merged: list[MergedIssue], branch: str, authors: Mapping[str, str]
) -> list[Record]:
    """Close all that the usual rules allow, and warn of the rest. Returns `{id, title, commit}`."""
    closed: list[Record] = []
    warnings: dict[str, str] = {}
    # One of them may wait for another, so go round while any succeeds.
    while merged:
        warnings = {}
        for work in merged:
            issue, sha = tx.find(work.key), work.commits[-1]
            if issue is None or not _still_applies(work, issue):
                continue
            if obstacle := _close(tx, issue, work.commits, branch, authors):
                warnings[work.key] = f"{obstacle}, although {sha[:10]} is on {branch}."
            else:
                closed.append({"id": issue["id"], "title": issue["title"], "commit": sha})
        if len(warnings) == len(merged):
            break
        merged = [work for work in merged if work.key in warnings]
    for message in warnings.values():
        tx.warn(message)
    if closed:
        tx.require(Need.CONFIRM)
        tx.describe("close", *closed)
        shas = dict.fromkeys(it["commit"] for it in closed)
        tx.trailers["Code-Commit"] = " ".join(shas)
        tx.trailers["Code-Author"] = ", ".join(dict.fromkeys(authors[sha] for sha in shas))
    return closed


def _still_applies(work: MergedIssue, issue: Issue) -> bool:
    """A fetch may have brought another clone's close, and even a reopening."""
    if work.landed:
        return is_live(issue) and issue.get("landing", {}).get("commit") == work.landed
    used = [event.get("commit") for event in events_of(issue, EVENT)]
    return is_live(issue) and any(sha not in used for sha in work.commits)


def _close(
    tx: Transaction, issue: Issue, shas: list[str], branch: str, authors: Mapping[str, str]
) -> str | None:
    path, act = layout.issue_path(issue["id"]), tx.act
    before = tx.document(path)
    for sha in shas:
        event = add_event(issue, act, EVENT, commit=sha, branch=branch, synced_by=act.who.actor)
        event["actor"] = authors[sha]
        del event["worker"]
    issue.update({"status": "closed", "close_reason": f"Merged into {branch} as {shas[-1][:10]}"})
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
