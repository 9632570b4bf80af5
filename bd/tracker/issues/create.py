"""Making issues: one at a time, or a whole plan in one commit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from bd.errors import BdError, InvalidInput, NotFound, UsageError, locating
from bd.model import config, edges, ids
from bd.model.edits import set_fields
from bd.model.fields import with_defaults
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import BLOCKS, NEEDS_HUMAN, Issue, Key, as_issue, edge_key
from bd.model.readers import as_names, as_word
from bd.model.text import quoted
from bd.store.checkout.keeper import Look
from bd.store.cycle_check import CycleError
from bd.store.index.view import View
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.graph.edges import target_id

if TYPE_CHECKING:
    from bd.formats.plan_file import PlannedIssue
    from bd.model.edits import IssueFields
    from bd.tracker.rows import Duplicates, LookAlike, Row


_MOST_JUDGED = 30
_MOST_NAMED = 3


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
        key: str | None = None,
        dry_run: bool = False,
        **fields: Unpack[IssueFields],
    ) -> Row:
        """A new issue. `deps` holds `ID` or `type:ID`. A child inherits its parent's labels.

        `look_alikes` names unclosed issues with a similar title. If an issue was made with this
        `key` before, in any clone, that one is returned unchanged, with `is_repeat`.
        """
        if key is not None and issue_id is not None:
            raise UsageError("A key decides the id", "Use --key or --id, not both.")
        is_repeat = False
        alike: list[LookAlike] = []

        def operation(tx: Transaction) -> list[Issue]:
            nonlocal is_repeat, alike
            name = issue_id if key is None else _keyed_id(tx, key)
            first = tx.find(name) if key and name else None
            is_repeat, alike = first is not None, []
            if first:
                return [first]
            if key:
                tx.require(Need.ANNOUNCE)  # another clone may have pushed it
            given: dict[str, Any] = {"title": title, **fields}
            issue = draft(tx, given, name, status, key)
            issue = link(tx, issue, parent, blocked_by, blocks, deps)
            tx.describe("create", issue)
            alike = _look_alikes(tx.view, issue)
            return [issue]

        look: Look = "unclosed" if parent or blocked_by or blocks or deps or key else "folders"
        [made] = self._create(operation, dry_run, [bool(issue_id or key)], look)
        if is_repeat:
            made["is_repeat"] = True
        if alike:
            made["look_alikes"] = alike
        return made

    def create_plan(
        self,
        plan: bytes | str,
        *,
        source: str = "plan",
        variables: Mapping[str, str] | None = None,
        dry_run: bool = False,
    ) -> list[Row]:
        """Make the issues and edges of a plan file's content. Each result has its local `name`.

        `variables` holds the text for each `{{var.NAME}}` in it.
        """
        from bd.formats.plan_file import PlanText, read_plan
        from bd.formats.plans.kinds import refuse_as_plan_file

        with locating(source):
            text = PlanText(plan)
            refuse_as_plan_file(text, source)
            planned = read_plan(text, variables or {})
        keeps_id = [bool(entry.issue_id) for entry in planned]
        made = self._create(lambda tx: draft_plan(tx, planned, source), dry_run, keeps_id)
        return [{**issue, "name": entry.name} for issue, entry in zip(made, planned, strict=True)]

    def duplicates(self, where: Filter = EVERYTHING, *, limit: int = 0) -> list[Duplicates]:
        """Unclosed issues, each with the earlier one whose title is most alike. Likeliest first."""
        from bd.model import likeness
        from bd.store.index.selection import Selection

        def answer(view: View) -> list[Duplicates]:
            titles = dict(Selection(view, where).listed(include_closed=False).titles())
            best: dict[Key, tuple[Key, Key, float]] = {}
            for pair in sorted(likeness.pairs(titles), key=lambda it: -it[2]):
                if pair[0] not in best and not _are_linked(view, *pair[:2]):
                    best[pair[0]] = pair
            return [
                {
                    "issue": shapes.row(self._ledger, view, view.issue(later)),
                    "original": shapes.row(self._ledger, view, view.issue(earlier)),
                    "likeness": share,
                }
                for later, earlier, share in list(best.values())[: limit or None]
            ]

        return self._read(answer)

    def _create(
        self,
        operation: Callable[[Transaction], list[Issue]],
        dry_run: bool,
        keeps_id: list[bool],
        look: Look = "unclosed",
    ) -> list[Row]:
        """In a dry run, `(new 1)` stands for a random id, which a real run would not repeat."""
        if not dry_run:
            written = self._write(operation, look=look)
            return self._receipts(written, written.value)
        rows = [shapes.issue(self._ledger, issue) for issue in self._rehearse(operation)]
        drawn = [row["id"] for row, is_kept in zip(rows, keeps_id, strict=True) if not is_kept]
        names = {name: f"(new {number})" for number, name in enumerate(drawn, 1)}
        for row in rows:
            row["id"] = names.get(row["id"], row["id"])
            if "parent" in row:
                row["parent"] = names.get(row["parent"], row["parent"])
        return rows


def _keyed_id(tx: Transaction, key: str) -> str:
    """The id of the issue that has this key, or else the one that every clone would give it."""
    seed, prefixes = f"key {as_word(key)}", config.prefixes(tx.config)
    while True:
        names = [ids.derived_id(prefix, seed) for prefix in prefixes]
        for issue in filter(None, map(tx.find, names)):
            if issue.get("idempotency_key") == as_word(key):
                return issue["id"]
        if not tx.view.exists(names[0].lower()):
            return names[0]
        seed += " again"


def _look_alikes(view: View, issue: Issue) -> list[LookAlike]:
    """An issue that it has an edge to is known to its maker."""
    from bd.model import likeness

    terms = likeness.terms_of(issue["title"])
    keys = (
        view.titled_with(sorted(terms), likeness.least_shared(terms), _MOST_JUDGED) if terms else []
    )
    known = {edge_key(edge)[0] for edge in issue.get("dependencies", ())}
    found: list[LookAlike] = [
        {"id": other["id"], "title": other["title"], "likeness": share}
        for other in view.issues(key for key in keys if key not in known)
        if (share := likeness.likeness(terms, likeness.terms_of(other["title"])))
    ]
    return sorted(found, key=lambda it: -it["likeness"])[:_MOST_NAMED]


def _are_linked(view: View, one: Key, other: Key) -> bool:
    return other in dict(view.outgoing(one)) or one in dict(view.outgoing(other))


def draft(
    tx: Transaction,
    fields: Mapping[str, Any],
    issue_id: str | None,
    status: str | None = None,
    key: str | None = None,
) -> Issue:
    issue = tx.new_issue(issue_id)
    if key is not None:
        # Two clones may each make it, and two makers would be a conflict. The history has them.
        issue |= {"idempotency_key": key, "created_by": None}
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


def draft_plan(tx: Transaction, plan: list[PlannedIssue], source: str) -> list[Issue]:
    uses = Counter(entry.name.casefold() for entry in plan)
    made: list[str] = []
    named: dict[str, str] = {}

    def resolve(name: str) -> str:
        if uses[name.casefold()] > 1:
            raise InvalidInput(
                f"several issues are named {quoted(name)}", "Give each its own name."
            )
        try:
            return named.get(name.casefold()) or target_id(tx, name)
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
            named[entry.name.casefold()] = made[-1]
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
        path = [names.get(step, step) for step in error.path]
        renamed = CycleError(path, error.kind, error.epic and names.get(error.epic, error.epic))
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
