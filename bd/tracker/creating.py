"""Making issues: one at a time, or a whole plan in one commit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from bd.model.values import Record
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from bd.model.fields import IssueFields
    from bd.model.issue import Issue
    from bd.store.transaction import Transaction


class Creating(TrackerBase):
    def create(
        self,
        title: str,
        *,
        issue_id: str | None = None,
        status: str | None = None,
        parent: str | None = None,
        blocked_by: Sequence[str] = (),
        blocks: Sequence[str] = (),
        deps: Sequence[str] = (),
        dry_run: bool = False,
        **fields: Unpack[IssueFields],
    ) -> Record:
        """A new issue. `deps` holds `ID` or `type:ID`. A child inherits its parent's labels."""
        from bd.tracker import drafting

        def operation(tx: Transaction) -> list[Issue]:
            given: dict[str, Any] = {"title": title, **fields}
            issue = drafting.draft(tx, given, issue_id, status)
            issue = drafting.link(tx, issue, parent, blocked_by, blocks, deps)
            tx.describe("create", issue)
            return [issue]

        return self._create(operation, dry_run)[0]

    def create_plan(
        self, plan: bytes | str, *, source: str = "plan", dry_run: bool = False
    ) -> list[Record]:
        """Make the issues and edges of a plan file's content. Each result has its local `name`."""
        from bd.errors import InvalidDocument
        from bd.formats.plan_file import read_plan
        from bd.tracker import drafting

        try:
            planned = read_plan(plan)
        except InvalidDocument as fault:
            raise fault.located(source) from None
        made = self._create(lambda tx: drafting.draft_plan(tx, planned, source), dry_run)
        return [{**issue, "name": entry.name} for issue, entry in zip(made, planned, strict=True)]

    def _create(
        self, operation: Callable[[Transaction], list[Issue]], dry_run: bool
    ) -> list[Record]:
        from bd.tracker import shapes

        if dry_run:
            return [shapes.issue(self._ledger, issue) for issue in self._rehearse(operation)]
        written = self._write(operation)
        return self._receipts(written, written.value)
