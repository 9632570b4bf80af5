"""Changing issues: their fields, status, labels, comments and notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from bd.errors import InvalidInput, NotFound, Refused, locating
from bd.formats import decoding, layout
from bd.model import edges, reviews
from bd.model.edits import append_note, set_fields
from bd.model.events import add_comment
from bd.model.filters import ME, Filter
from bd.model.graph import reachable
from bd.model.issue import NEEDS_HUMAN, SHAPING_EDGES, Comment, Issue
from bd.model.questions import is_escalated
from bd.model.readers import as_names, as_status
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.index.view import View
from bd.store.transaction import Transaction
from bd.tracker import shapes, unseen
from bd.tracker.base import TrackerBase
from bd.tracker.graph.edges import add_blocking_edges
from bd.tracker.results import Deleted

if TYPE_CHECKING:
    from bd.model.edits import IssueFields
    from bd.tracker.rows import CommentReceipt, LabelReceipt, Row


class Edit(TrackerBase):
    """`force` overrides someone else's claim and the checks of a close, on the record."""

    def update(
        self,
        *references: str,
        title: str | None = None,
        status: str | None = None,
        claim: bool = False,
        parent: str | None = None,
        blocked_by: Sequence[str] = (),
        blocks: Sequence[str] = (),
        add_labels: Sequence[str] = (),
        remove_labels: Sequence[str] = (),
        append_notes: str | None = None,
        comment: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
        **fields: Unpack[IssueFields],
    ) -> list[Row]:
        """Set fields. None leaves one alone and an empty value clears it. `in_progress` claims.

        Raises RevisionChanged rather than drop notes by others that `show` has not returned.
        Dropped notes that it has returned are kept as a comment.
        """

        status = None if status is None else as_status(status)
        is_claim = claim or status == "in_progress"
        given: dict[str, Any] = {"title": title, **fields}
        # `--status in_progress --assignee NAME` is how beads' agents claim under their own name.
        claimant = given.pop("assignee", None) if is_claim else None

        def change(tx: Transaction, issue: Issue) -> None:
            before = issue.copy()
            if given.get("priority") is not None and is_escalated(issue):
                from bd.model import raised_priority  # most updates do not need it

                raised_priority.keep(issue, tx.act)
            set_fields(issue, given, tx.act)
            if is_claim:
                from bd.tracker.claims.claims import claim_issue  # loads all that `next` needs

                claim_issue(self._ledger, tx, issue, actor=None if claimant == ME else claimant)
            if status not in (None, "in_progress"):
                issue["status"] = status
            if parent is not None:
                edges.set_parent(issue, tx.issue(parent)["id"] if parent else None, tx.act)
            if blocked_by or blocks:
                add_blocking_edges(tx, issue, blocked_by, blocks)
            unwanted = as_names(remove_labels)
            labels = as_names(issue.get("labels") or []) + as_names(add_labels)
            issue["labels"] = [label for label in labels if label not in unwanted]
            if append_notes is not None:
                append_note(issue, append_notes)
            shown = self._shown if expected_revision is None else None
            unseen.guard_update(self._ledger, shown, tx, before, issue)
            if comment is not None:
                add_comment(issue, tx.act, comment)

        involves_others = is_claim or status or parent or blocked_by or blocks
        return self._change(
            "claim" if is_claim else "update",
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            confirm=is_claim,
            look="unclosed" if involves_others else "folders",
        )

    def deletion_preview(self, *references: str, cascade: bool = False) -> Record:
        """The `issues` that a delete would hide, and how many `edges` would stop counting."""
        preview = self._read(lambda view: self._deletion(view, references, cascade), references)
        for issue in self._read(lambda view: view.issues(preview["would_delete"])):
            if reviews.unmerged_commit(issue):
                self._warn(
                    f"The change of {issue['id']} is not merged, and a delete lets its dependents "
                    f"start without it. `bd close {issue['id']} --not-planned` does not."
                )
        return preview

    def delete(
        self,
        *references: str,
        reason: str | None = None,
        cascade: bool = False,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> Deleted:
        """Leave tombstones, which `reopen` undoes. `cascade` adds children and waiting issues."""
        preview = self.deletion_preview(*references, cascade=cascade)
        references = tuple(preview["would_delete"])

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] != "deleted":
                issue.update({"status": "deleted", "delete_reason": reason or ""})

        deleted = self._change(
            "delete",
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            even_deleted=True,
        )
        return Deleted(deleted, preview["edges"])

    def defer(
        self,
        *references: str,
        until: str | None = None,
        reason: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Row]:
        """Keep issues and their children out of `ready`, until a date or until `undefer`."""

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] == "closed":
                raise Refused(f"{issue['id']} is closed", f"Run `bd reopen {issue['id']}` first.")
            set_fields(issue, {"defer_until": until or ""}, tx.act)
            issue["status"] = "deferred"
            if reason:
                append_note(issue, reason)

        return self._change(
            "defer", references, change, expected_revision=expected_revision, force=force
        )

    def undefer(self, *references: str, expected_revision: str | None = None) -> list[Row]:
        """End the deferral of issues."""

        def change(tx: Transaction, issue: Issue) -> None:
            issue.pop("defer_until", None)
            if issue["status"] == "deferred":
                issue["status"] = "open"

        return self._change("undefer", references, change, expected_revision=expected_revision)

    def comment(
        self,
        reference: str | None,
        text: str,
        *,
        author: str | None = None,
        expected_revision: str | None = None,
    ) -> CommentReceipt:
        """Add a comment, and return it with the issue's receipt. Anyone may, claim or no claim.

        None stands for the `current` issue. The text may then not begin with what looks like an id.
        """
        if reference is None:
            reference = self._read(lambda view: self._commented_on(view, text))
        added: list[Comment] = []

        def change(tx: Transaction, issue: Issue) -> None:
            added.append(shapes.comment(issue, add_comment(issue, tx.act, text, author)))

        [issue] = self._change(
            "comment", [reference], change, expected_revision=expected_revision, look="folders"
        )
        return {**added[-1], **shapes.receipt_of(issue)}

    def label(
        self, *references: str, add: Sequence[str] = (), remove: Sequence[str] = ()
    ) -> list[LabelReceipt]:
        """Add or remove labels, with a receipt for each label of each issue."""
        issues = self.update(*references, add_labels=add, remove_labels=remove)
        return [
            {
                "status": "added" if name in as_names(add) else "removed",
                "issue_id": issue["id"],
                "title": issue["title"],
                "label": name,
                **shapes.receipt_of(issue),
            }
            for issue in issues
            for name in as_names(add) + as_names(remove)
        ]

    def rename_label(self, old: str, new: str) -> list[Row]:
        """Replace a label on every issue that has it, closed ones too, in one commit."""
        from bd.model import views
        from bd.store.index.selection import ORDERS, Selection

        if as_names(new) != [new] or NEEDS_HUMAN in (old, new):
            raise InvalidInput(
                f"Cannot rename {quoted(old)} to {quoted(new)}",
                f"Give one new name, without commas. {NEEDS_HUMAN} belongs to `bd escalate`.",
            )
        keys = self._read(lambda view: Selection(view, Filter(labels=[old])).keys(ORDERS["id"]))
        if not keys:
            raise NotFound(f"No issue has the label {quoted(old)}", "Run `bd label list-all`.")

        def change(tx: Transaction, issue: Issue) -> None:
            issue["labels"] = [new if label == old else label for label in issue.get("labels", ())]

        renamed = self._change("relabel", keys, change, even_deleted=True)
        for name in self._read(lambda view: views.with_label(view.config, old)):
            self._warn(f"The view {quoted(name)} still names the label {quoted(old)}.")
        return renamed

    def note(self, reference: str, text: str, *, expected_revision: str | None = None) -> Row:
        """Append a line to the issue's notes."""
        return self.update(reference, append_notes=text, expected_revision=expected_revision)[0]

    def source(self, reference: str) -> str:
        """The issue's file, ready to be changed and handed to `edit`."""
        from bd.store.checkout.files import with_header

        def read(view: View) -> bytes:
            blob = view.blob_of(view.issue(reference)["id"])
            return with_header(blob, self._ledger.git.objects.read(blob))

        return decoding.decode(self._read(read, [reference]))

    def edit(self, reference: str, text: str | bytes, *, force: bool = False) -> Row:
        """Apply an edited `source`. What others changed since it was read is merged, not lost."""
        from bd.store.checkout.hand_edits import apply_text

        def operation(tx: Transaction) -> Issue:
            issue = tx.issue(reference)
            with locating(f"{issue['id']}.yaml"):
                typed = decoding.decode(text) if isinstance(text, bytes) else text
                apply_text(tx, self._ledger.git, layout.issue_path(issue["id"]), typed)
            return issue

        written = self._write(operation, [reference], force=force)
        return self._receipts(written, [written.value])[0]

    def _commented_on(self, view: View, text: str) -> str:
        from bd.tracker.claims.current import check_names_no_issue, current_issue

        check_names_no_issue(view, text)
        return current_issue(view, self._session)["id"]

    def _deletion(self, view: View, references: Sequence[str], cascade: bool) -> Record:

        keys = list(dict.fromkeys(view.resolve(reference) for reference in references))
        if cascade:
            below = reachable(
                keys,
                lambda key: [other for other, kind in view.incoming(key) if kind in SHAPING_EDGES],
            )
            keys += sorted(below - set(keys))
        edges = {(key, other) for key in keys for other, _ in view.outgoing(key)}
        edges |= {(other, key) for key in keys for other, _ in view.incoming(key)}
        issues = [shapes.issue(self._ledger, view.issue(key)) for key in keys]
        return {
            "dry_run": True,
            "would_delete": [issue["id"] for issue in issues],
            "dependencies_removed": len(edges),
            "issues": issues,
            "edges": len(edges),
        }
