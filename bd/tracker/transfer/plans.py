"""Turning the tasks of another tool's plan into rows, with the ids that they already have here."""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext

from bd.errors import locating
from bd.formats.interchange.batch import Batch, at_line
from bd.formats.plans.kinds import Reading
from bd.formats.plans.tasks import DROPPED, Task, TaskTree, walk
from bd.model import ids, times
from bd.model.fields import normalize, with_defaults
from bd.model.issue import BLOCKS, PARENT, WAITS_FOR, Issue, is_live, targets
from bd.model.readers import MAX_TITLE_LENGTH
from bd.model.reviews import DEFAULT_DROP_REASON
from bd.model.values import Record, content_hash
from bd.store.transaction import Transaction
from bd.tracker.transfer.bases import ImportBases, is_undone
from bd.tracker.transfer.earlier_plans import (
    NUMBER,
    WHOLE,
    EarlierPlan,
    Origin,
    earlier_plans,
    imported_as_json,
    recognized,
)
from bd.tracker.transfer.matching import Listing, match
from bd.tracker.transfer.report import PlanReport, Reworded, TreeRow, Unmatched


def as_rows(
    tx: Transaction, reading: Reading, bases: ImportBases, origin: Origin
) -> tuple[Batch, PlanReport]:
    """A batch with an issue for each task."""
    earlier = earlier_plans(tx, bases)
    known = recognized(reading.plans, earlier, origin)
    rows = _Rows(tx, bases, origin.path)
    names = {it.name for it in earlier}
    for place, plan in enumerate(reading.plans):
        name = content_hash([plan.title, plan.tasks[0].title])[:8]
        while name in names:
            name = content_hash(name)[:8]
        names.add(name)
        rows.add(plan, known.get(place) or EarlierPlan(name, ids=imported_as_json(tx, plan)))
    if len(known) < len(reading.plans):  # the file now holds another plan
        for other in earlier:
            if origin.path and origin.path in other.paths and other not in known.values():
                rows.leave(other.ids, has_new_tasks=False)
    # A task that moved to another tag of task-master is new there.
    rows.leave(rows.left, has_new_tasks=any(row["is_new"] for row in rows.report["tree"]))
    return Batch(reading.kind, rows.issues, repairs=reading.remarks, is_complete=True), rows.report


class _Rows:
    def __init__(self, tx: Transaction, bases: ImportBases, path: str) -> None:
        self._tx, self._bases, self._path = tx, bases, path
        self._ids: dict[Task, str] = {}
        self._keys: dict[Task, str] = {}
        self._new_ids: set[str] = set()
        self.issues: list[Issue] = []
        self.left: dict[Listing, str] = {}  # what no task was matched with
        self.report = PlanReport(known_as=[], tree=[], reworded=[], unmatched=[])

    def add(self, plan: TaskTree, earlier: EarlierPlan) -> None:
        epic = Task(1, plan.title, "", "open", {"description": plan.description}, is_group=True)
        epic.children = plan.tasks
        tops = [epic] if plan.title else plan.tasks
        self._match(tops, plan, earlier)
        namesakes: Counter[str] = Counter()
        for task in walk(tops):
            stem = f"plan/{earlier.name}/{WHOLE if task is epic else content_hash(task.title)[:8]}"
            if task not in self._ids:
                self._give_id(task, stem, namesakes)
            self._keys.setdefault(task, stem)
        self._add_rows(tops, None, None, 0)

    def _match(self, tops: list[Task], plan: TaskTree, earlier: EarlierPlan) -> None:
        if not earlier.ids:
            return
        listings: dict[Task, Listing] = {}
        for task in walk(tops):
            title, description = _texts(task)
            listings[task] = Listing(
                title, task.number, description, task.is_closed, task.is_group, is_epic=task.is_epic
            )
        for task, listing in listings.items():
            for child in task.children:
                listings[child].parent = listing
        pairs = match(
            list(listings.values()), list(earlier.ids), has_lasting_numbers=plan.has_lasting_numbers
        )
        left = dict(earlier.ids)
        for task, listing in listings.items():
            if old := pairs.get(listing):
                self._ids[task] = left.pop(old)
                if old.title != listing.title:
                    self.report["reworded"].append(
                        Reworded(id=self._ids[task], was=old.title, title=listing.title)
                    )
        self.left |= left
        if self._path not in earlier.paths:
            self.report["known_as"] += sorted(earlier.paths - {""})

    def leave(self, unmatched: dict[Listing, str], has_new_tasks: bool) -> None:
        """Report those that are unclosed, or whose work here a new task may repeat."""
        for old, issue_id in unmatched.items():
            issue = self._tx.find(issue_id)
            if issue and (is_live(issue) or (old.is_worked_on and has_new_tasks)):
                self.report["unmatched"].append(
                    Unmatched(id=issue_id, title=issue["title"], is_closed=not is_live(issue))
                )

    def _give_id(self, task: Task, stem: str, namesakes: Counter[str]) -> None:
        while True:
            key = f"{stem}-{namesakes[stem]}" if namesakes[stem] else stem
            namesakes[stem] += 1
            issue_id = ids.derived_id(self._tx.setting("prefix"), key)
            stored = self._tx.find(issue_id)
            is_free = not self._tx.view.exists(issue_id.lower()) or (stored and is_undone(stored))
            if is_free and issue_id not in self._new_ids:
                self._ids[task], self._keys[task] = issue_id, key
                self._new_ids.add(issue_id)
                return

    def _add_rows(
        self, tasks: list[Task], parent: Task | None, priority: int | None, depth: int
    ) -> None:
        for task in tasks:
            own = task.fields.get("priority", priority)
            with locating(task.file) if task.file else nullcontext(), at_line(task.line):
                issue = normalize(self._row(task, parent, own))
            self.issues.append(issue)
            self.report["tree"].append(
                TreeRow(
                    id=issue["id"],
                    number=task.number,
                    title=issue["title"],
                    status=issue["status"],
                    is_group=task.is_group,
                    depth=depth,
                    waits_for=targets(issue, BLOCKS, WAITS_FOR),
                    is_new=issue["id"] in self._new_ids,
                )
            )
            self._add_rows(task.children, task, own, depth + 1)

    def _row(self, task: Task, parent: Task | None, priority: int | None) -> Record:
        issue_id = self._ids[task]
        title, description = _texts(task)
        edges = [(parent, PARENT)] if parent else []
        edges += [
            (it, WAITS_FOR if it.is_epic and not it.is_closed else BLOCKS) for it in task.blockers
        ]
        number = {NUMBER: task.number} if task.number else {}
        row = task.fields | {
            "id": issue_id,
            "title": title,
            "description": description,
            "status": "closed" if task.is_closed else task.status,
            "priority": priority,
            "issue_type": "epic" if task.is_epic else task.fields.get("issue_type"),
            "spec_id": self._path,
            "dependencies": [{"depends_on_id": self._ids[it], "type": kind} for it, kind in edges],
            "metadata": task.fields.get("metadata", {}) | number,
            "idempotency_key": self._keys[task],
        }
        if issue_id not in self._new_ids and (stored := self._tx.find(issue_id)):
            # A copy of the file is the same plan, and changes nothing.
            base = self._bases.last_imported(stored) or stored
            row["spec_id"] = base.get("spec_id", self._path)
            row["idempotency_key"] = stored.get("idempotency_key", self._keys[task])
            row["created_at"] = stored["created_at"]
        if task.status == DROPPED:
            # A time of its own tells this close from a later one that is no drop.
            never = times.UNKNOWN_STAMP
            row |= {"closed_at": never, "close_reason": DEFAULT_DROP_REASON}
            row["events"] = [
                {"id": "drop-in-plan", "type": "drop", "at": never, "closed_at": never}
            ]
        # Issues that are made together keep their order by creation time.
        stamp = times.to_stamp(self._tx.act.now + len(self.issues))
        return with_defaults(row, stamp)


def _texts(task: Task) -> tuple[str, str]:
    """The title and description. A title that is too long goes on in the description."""
    description = task.fields.get("description", "")
    if len(task.title) <= MAX_TITLE_LENGTH:
        return task.title, description
    return f"{task.title[: MAX_TITLE_LENGTH // 2]}…", f"{task.title}\n\n{description}".strip()
