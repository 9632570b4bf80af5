"""Changing issues: their fields, status, labels, comments and notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bd.errors import InvalidDocument, Refused
from bd.formats import decoding, layout
from bd.model import edges
from bd.model.events import add_comment
from bd.model.fields import append_note, set_fields
from bd.model.graph import reachable
from bd.model.issue import FIELDS, SHAPING_EDGES, Issue, as_status
from bd.model.values import Record
from bd.store.index.view import View
from bd.store.transaction import Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.claims import claim_issue
from bd.tracker.create import add_blocking_edges
from bd.tracker.results import receipt_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from bd.model.fields import IssueFields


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
    ) -> list[Record]:
        """Set fields. None leaves one alone and an empty value clears it. `in_progress` claims."""

        status = None if status is None else as_status(status)
        is_claim = claim or status == "in_progress"
        given: dict[str, Any] = {"title": title, **fields}
        # `--status in_progress --assignee NAME` is how beads' agents claim under their own name.
        claimant = given.pop("assignee", None) if is_claim else None

        def change(tx: Transaction, issue: Issue) -> None:
            set_fields(issue, given, tx.act.now)
            if is_claim:
                claim_issue(self._ledger, tx, issue, actor=claimant)
            if status not in (None, "in_progress"):
                issue["status"] = status
            if parent is not None:
                edges.set_parent(issue, tx.issue(parent)["id"] if parent else None, tx.act)
            if blocked_by or blocks:
                add_blocking_edges(tx, issue, blocked_by, blocks)
            unwanted = FIELDS["labels"](remove_labels)
            labels = FIELDS["labels"](issue.get("labels") or []) + FIELDS["labels"](add_labels)
            issue["labels"] = [label for label in labels if label not in unwanted]
            if append_notes is not None:
                append_note(issue, append_notes)
            if comment is not None:
                add_comment(issue, tx.act, comment)

        return self._change(
            "claim" if is_claim else "update",
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            confirm=is_claim,
        )

    def deletion_preview(self, *references: str, cascade: bool = False) -> Record:
        """The `issues` that a delete would hide, and how many `edges` would stop counting."""
        return self._read(lambda view: self._deletion(view, references, cascade), references)

    def delete(
        self,
        *references: str,
        reason: str | None = None,
        cascade: bool = False,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Record]:
        """Leave tombstones, which `reopen` undoes. `cascade` adds children and waiting issues."""
        if cascade:
            doomed = self.deletion_preview(*references, cascade=True)["issues"]
            references = tuple(issue["id"] for issue in doomed)

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] != "deleted":
                issue.update(status="deleted", delete_reason=reason)

        return self._change(
            "delete",
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            even_deleted=True,
        )

    def defer(
        self,
        *references: str,
        until: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> list[Record]:
        """Keep issues and their children out of `ready`, until a date or until `undefer`."""

        def change(tx: Transaction, issue: Issue) -> None:
            if issue["status"] == "closed":
                raise Refused(f"{issue['id']} is closed", f"Run `bd reopen {issue['id']}` first.")
            set_fields(issue, {"defer_until": until or ""}, tx.act.now)
            issue["status"] = "deferred"

        return self._change(
            "defer", references, change, expected_revision=expected_revision, force=force
        )

    def undefer(self, *references: str, expected_revision: str | None = None) -> list[Record]:
        """End the deferral of issues."""

        def change(tx: Transaction, issue: Issue) -> None:
            issue["defer_until"] = None
            if issue["status"] == "deferred":
                issue["status"] = "open"

        return self._change("undefer", references, change, expected_revision=expected_revision)

    def comment(
        self,
        reference: str,
        text: str,
        *,
        author: str | None = None,
        expected_revision: str | None = None,
    ) -> Record:
        """Add a comment, and return it with the issue's receipt. Anyone may, claim or no claim."""
        added: Record = {}

        def change(tx: Transaction, issue: Issue) -> None:
            added.update(shapes.comment(issue, add_comment(issue, tx.act, text, author)))

        [issue] = self._change("comment", [reference], change, expected_revision=expected_revision)
        return added | receipt_of(issue)

    def note(self, reference: str, text: str, *, expected_revision: str | None = None) -> Record:
        """Append a line to the issue's notes."""
        return self.update(reference, append_notes=text, expected_revision=expected_revision)[0]

    def source(self, reference: str) -> str:
        """The issue's file, ready to be changed and handed to `edit`."""
        from bd.store.checkout.files import with_header

        def read(view: View) -> bytes:
            blob = view.blob_of(view.issue(reference)["id"])
            return with_header(blob, self._ledger.git.objects.read(blob))

        return self._read(read, [reference]).decode("utf-8", "replace")

    def edit(self, reference: str, text: str | bytes, *, force: bool = False) -> Record:
        """Apply an edited `source`. What others changed since it was read is merged, not lost."""
        from bd.store.checkout.hand_edits import apply_text

        def operation(tx: Transaction) -> Issue:
            issue = tx.issue(reference)
            try:
                typed = decoding.decode(text) if isinstance(text, bytes) else text
                apply_text(tx, self._ledger.git, layout.issue_path(issue["id"]), typed)
            except InvalidDocument as fault:
                raise fault.located(f"{issue['id']}.yaml") from None
            return issue

        written = self._write(operation, [reference], force=force)
        return self._receipts(written, [written.value])[0]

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
        return {"issues": issues, "edges": len(edges)}
