"""Making issues: one at a time, or a whole plan in one commit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bd.errors import BdError, InvalidDocument, InvalidInput, NotFound
from bd.model import edges
from bd.model.edits import set_fields
from bd.model.fields import with_defaults
from bd.model.issue import BLOCKS, NEEDS_HUMAN, Issue, as_issue
from bd.model.readers import as_names
from bd.model.text import quoted
from bd.store.transaction import CycleError, Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from bd.formats.plan_file import PlannedIssue
    from bd.model.edits import IssueFields
    from bd.model.issue import Issue
    from bd.tracker.rows import Row


class Create(TrackerBase):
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
    ) -> Row:
        """A new issue. `deps` holds `ID` or `type:ID`. A child inherits its parent's labels."""

        def operation(tx: Transaction) -> list[Issue]:
            given: dict[str, Any] = {"title": title, **fields}
            issue = draft(tx, given, issue_id, status)
            issue = link(tx, issue, parent, blocked_by, blocks, deps)
            tx.describe("create", issue)
            return [issue]

        return self._create(operation, dry_run)[0]

    def create_plan(
        self, plan: bytes | str, *, source: str = "plan", dry_run: bool = False
    ) -> list[Row]:
        """Make the issues and edges of a plan file's content. Each result has its local `name`."""
        from bd.formats.plan_file import read_plan

        try:
            planned = read_plan(plan)
        except InvalidDocument as error:
            raise error.located(source) from None
        made = self._create(lambda tx: draft_plan(tx, planned, source), dry_run)
        return [{**issue, "name": entry.name} for issue, entry in zip(made, planned, strict=True)]

    def _create(self, operation: Callable[[Transaction], list[Issue]], dry_run: bool) -> list[Row]:

        if dry_run:
            return [shapes.issue(self._ledger, issue) for issue in self._rehearse(operation)]
        written = self._write(operation)
        return self._receipts(written, written.value)


def draft(
    tx: Transaction, fields: Mapping[str, Any], issue_id: str | None, status: str | None = None
) -> Issue:
    issue = tx.new_issue(issue_id)
    set_fields(as_issue(issue), fields, tx.act)
    return tx.save(with_defaults({**issue, **({"status": status} if status else {})}, tx.act.stamp))


def link(
    tx: Transaction,
    issue: Issue,
    parent: str | None,
    blocked_by: Sequence[str],
    blocks: Sequence[str],
    deps: Sequence[str],
) -> Issue:
    """Give a drafted issue its edges. Returns it as saved."""
    ends = [(target, BLOCKS, False) for target in as_names(blocked_by)]
    ends += [(target, BLOCKS, True) for target in as_names(blocks)]
    ends += map(edges.parse_dependency, as_names(deps))
    if parent:
        above = tx.issue(parent)
        edges.set_parent(issue, above["id"], tx.act)
        inherited = [label for label in above.get("labels", ()) if label != NEEDS_HUMAN]
        issue["labels"] = [*issue.get("labels", ()), *inherited]
    for target, kind, is_incoming in ends:
        if not is_incoming:
            edges.add_edge(issue, target_id(tx, target), kind, tx.act)
    issue = tx.save(issue)
    for target, kind, is_incoming in ends:
        if is_incoming:
            waiter = tx.issue(target)
            edges.add_edge(waiter, issue["id"], kind, tx.act)
            tx.save(waiter)
    return issue


def add_blocking_edges(
    tx: Transaction, issue: Issue, blocked_by: Sequence[str], blocks: Sequence[str]
) -> None:
    """Make a stored issue wait for some, and others wait for it. The caller saves the issue."""
    for target in as_names(blocked_by):
        edges.add_edge(issue, target_id(tx, target), BLOCKS, tx.act)
    for target in as_names(blocks):
        waiter = tx.issue(target)
        edges.add_edge(waiter, issue["id"], BLOCKS, tx.act)
        tx.save(waiter)


def target_id(tx: Transaction, reference: str) -> str:
    """The id that an edge should hold. One into another tracker is taken as it is."""
    return reference if reference.startswith(edges.EXTERNAL) else str(tx.issue(reference)["id"])


def draft_plan(tx: Transaction, plan: list[PlannedIssue], source: str) -> list[Issue]:
    uses = Counter(entry.name.casefold() for entry in plan)
    made: list[str] = []
    ids: dict[str, str] = {}

    def resolve(name: str) -> str:
        if uses[name.casefold()] > 1:
            raise InvalidInput(
                f"several issues are named {quoted(name)}", "Give each its own name."
            )
        try:
            return ids.get(name.casefold()) or target_id(tx, name)
        except NotFound:
            raise NotFound(
                f"its edge to {quoted(name)} leads to no name in the plan and no issue",
                "Check the spelling.",
            ) from None

    def resolve_dependency(spec: str) -> str:
        target, kind, is_incoming = edges.parse_dependency(spec)
        return f"{kind}:{resolve(target)}" if is_incoming or kind != BLOCKS else resolve(target)

    entry = plan[0]
    try:
        for entry in plan:
            made.append(draft(tx, entry.fields, entry.issue_id)["id"])
            ids[entry.name.casefold()] = made[-1]
        for entry, issue_id in zip(plan, made, strict=True):
            above = entry.parent
            link(
                tx,
                tx.issue(issue_id),
                made[above] if isinstance(above, int) else above and resolve(above),
                [resolve(name) for name in entry.blocked_by],
                [resolve(name) for name in entry.blocks],
                [resolve_dependency(spec) for spec in entry.deps],
            )
        tx.finish()
    except CycleError as error:
        names = {issue_id: entry.name for issue_id, entry in zip(made, plan, strict=True)}
        renamed = CycleError([names.get(step, step) for step in error.path], error.kind)
        raise InvalidInput(
            f"{source}: {renamed.message}", "Remove one of these edges.", code="cycle"
        ) from None
    except BdError as error:
        message = f"{quoted(entry.name)}: {error.message}"
        for issue_id, planned in zip(made, plan, strict=False):
            if not planned.issue_id:  # a new id means nothing to the plan's author
                message = message.replace(issue_id, quoted(planned.name))
        is_about_drafts = any(issue_id in error.hint for issue_id in made)
        hint = "Mend the plan and try again." if is_about_drafts else error.hint
        raise InvalidInput(f"{source}: {message}", hint, code=error.code) from None
    issues = [tx.issue(issue_id) for issue_id in made]
    tx.describe("create plan", issues[0])
    return issues
