"""Turning the tasks of another tool's plan into rows, with the ids that they already have here.

An issue of a plan has the `idempotency_key` "plan/PLAN/TASK". It tells the next import which plan
the issue is from, and lets two clones that import the plan apart make the same issue.
"""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field

from bd.errors import locating
from bd.formats.interchange.batch import Batch, at_line
from bd.formats.plans.kinds import Reading
from bd.formats.plans.tasks import DROPPED, Plan, Task, walk
from bd.model import ids, times
from bd.model.fields import normalize, with_defaults
from bd.model.issue import BLOCKS, PARENT, WAITS_FOR, Issue, as_issue, is_live, targets
from bd.model.readers import MAX_TITLE_LENGTH
from bd.model.values import Document, Record, content_hash
from bd.store.transaction import Transaction
from bd.tracker.transfer.bases import ImportBases, is_undone
from bd.tracker.transfer.matching import Entry, match, title_key
from bd.tracker.transfer.report import PlanReport, Reworded, TreeRow, Unmatched

_NUMBER = "plan_task"  # the key in metadata
_TITLE = "title"  # in place of TASK, for the epic over the whole plan


@dataclass
class _Earlier:
    """A plan as it was last imported."""

    name: str
    title: str = ""
    paths: set[str] = field(default_factory=set)
    ids: dict[Entry, str] = field(default_factory=dict)


def as_rows(
    tx: Transaction, reading: Reading, bases: ImportBases, path: str, is_named: bool
) -> tuple[Batch, PlanReport]:
    """A batch with an issue for each task. If `is_named`, the path alone tells its plan."""
    earlier = _earlier_plans(tx, bases)
    known = _recognized(reading.plans, earlier, path, is_named)
    rows = _Rows(tx, bases, path)
    names = {it.name for it in earlier}
    for place, plan in enumerate(reading.plans):
        name = content_hash([plan.title, plan.tasks[0].title])[:8]
        while name in names:
            name = content_hash(name)[:8]
        names.add(name)
        rows.add(plan, known.get(place) or _Earlier(name, ids=_imported_as_json(tx, plan)))
    return Batch(reading.kind, rows.issues, repairs=reading.notes, is_complete=True), rows.report


def _earlier_plans(tx: Transaction, bases: ImportBases) -> list[_Earlier]:
    plans: dict[str, _Earlier] = {}
    entries: dict[str, Entry] = {}
    parents: dict[str, list[str]] = {}
    made: dict[Entry, str] = {}
    for stored in tx.view.documents("issue") if bases.imports else ():
        key = str(stored.get("idempotency_key")).split("/")
        if len(key) != 3 or key[0] != "plan" or is_undone(stored):
            continue
        row = as_issue(bases.last_imported(stored) or stored)
        plan = plans.setdefault(key[1], _Earlier(key[1]))
        plan.title = row["title"] if key[2] == _TITLE else plan.title
        plan.paths.add(row.get("spec_id", ""))
        entry = entries[row["id"]] = _entry_of(row, stored)
        plan.ids[entry], made[entry] = row["id"], row["created_at"]
        parents[row["id"]] = targets(row, PARENT)
    for issue_id, entry in entries.items():
        entry.parent = next(filter(None, map(entries.get, parents[issue_id])), None)
    for plan in plans.values():
        order = sorted(
            plan.ids, key=lambda it: (ids.in_order(it.number), times.to_instant(made[it]))
        )
        plan.ids = {entry: plan.ids[entry] for entry in order}
    return list(plans.values())


def _entry_of(row: Document, stored: Document) -> Entry:
    number = str(row.get("metadata", {}).get(_NUMBER, ""))
    return Entry(
        row["title"],
        number,
        row.get("description", ""),
        is_closed=row["status"] == "closed",
        is_group=row["issue_type"] == "epic" and not number,
        is_worked_on=any(stored.get(it) != row.get(it) for it in ("status", "comments", "notes")),
    )


def _imported_as_json(tx: Transaction, plan: Plan) -> dict[Entry, str]:
    """A bare list of task-master's tasks was once read as any JSON, with its numbers as ids."""
    found = ((task, tx.find(task.number)) for task in plan.tasks if task.number.isdecimal())
    return {
        _entry_of(issue, issue): issue["id"]
        for task, issue in found
        if issue and issue["title"] == task.title and "idempotency_key" not in issue
    }


def _recognized(
    plans: list[Plan], earlier: list[_Earlier], path: str, is_named: bool
) -> dict[int, _Earlier]:
    """A plan is an earlier one if they share two of three: path, title, and most of their tasks."""
    candidates = []
    for place, plan in enumerate(plans):
        titles = {title_key(it.title) for it in walk(plan.tasks) if not it.is_group}
        for other in earlier:
            others = {title_key(it.title) for it in other.ids if not it.is_group}
            share = len(titles & others) / (min(len(titles), len(others)) or 1)
            has_its_path = bool(path) and path in other.paths
            signs = has_its_path + (plan.title == other.title) + (share > 0.5)
            if has_its_path if is_named else signs >= 2:
                candidates.append(((signs, plan.title == other.title, share), place, other))
    known: dict[int, _Earlier] = {}
    for _, place, other in sorted(candidates, key=lambda it: it[0], reverse=True):
        if place not in known and all(other is not it for it in known.values()):
            known[place] = other
    return known


class _Rows:
    def __init__(self, tx: Transaction, bases: ImportBases, path: str) -> None:
        self._tx, self._bases, self._path = tx, bases, path
        self._ids: dict[Task, str] = {}
        self._keys: dict[Task, str] = {}
        self._new_ids: set[str] = set()
        self.issues: list[Issue] = []
        self.report = PlanReport(known_as=[], tree=[], reworded=[], unmatched=[])

    def add(self, plan: Plan, earlier: _Earlier) -> None:
        epic = Task(1, plan.title, "", "open", {"description": plan.description}, is_group=True)
        epic.children = plan.tasks
        tops = [epic] if plan.title else plan.tasks
        self._match(tops, plan, earlier)
        namesakes: Counter[str] = Counter()
        for task in walk(tops):
            stem = f"plan/{earlier.name}/{_TITLE if task is epic else content_hash(task.title)[:8]}"
            if task not in self._ids:
                self._give_id(task, stem, namesakes)
            self._keys.setdefault(task, stem)
        self._add_rows(tops, None, None, 0)

    def _match(self, tops: list[Task], plan: Plan, earlier: _Earlier) -> None:
        if not earlier.ids:
            return
        entries: dict[Task, Entry] = {}
        for task in walk(tops):
            title, description = _texts(task)
            entries[task] = Entry(title, task.number, description, task.is_closed, task.is_group)
        for task, entry in entries.items():
            for child in task.children:
                entries[child].parent = entry
        pairs = match(
            list(entries.values()), list(earlier.ids), has_lasting_numbers=plan.has_lasting_numbers
        )
        left = dict(earlier.ids)
        for task, entry in entries.items():
            if old := pairs.get(entry):
                self._ids[task] = left.pop(old)
                if old.title != entry.title:
                    self.report["reworded"].append(
                        Reworded(id=self._ids[task], was=old.title, title=entry.title)
                    )
        for old, issue_id in left.items():
            # One that was finished and then removed needs no word, unless it may have a double.
            may_be_doubled = old.is_worked_on and len(pairs) < len(entries)
            if (issue := self._tx.find(issue_id)) and (is_live(issue) or may_be_doubled):
                self.report["unmatched"].append(Unmatched(id=issue_id, title=issue["title"]))
        if self._path not in earlier.paths:
            self.report["known_as"] += sorted(earlier.paths - {""})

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
        row = task.fields | {
            "id": issue_id,
            "title": title,
            "description": description,
            "status": "closed" if task.is_closed else task.status,
            "priority": priority,
            "issue_type": "epic" if task.is_epic else task.fields.get("issue_type"),
            "spec_id": self._path,
            "dependencies": [{"depends_on_id": self._ids[it], "type": kind} for it, kind in edges],
            "metadata": task.fields.get("metadata", {})
            | ({_NUMBER: task.number} if task.number else {}),
            "idempotency_key": self._keys[task],
        }
        if issue_id not in self._new_ids and (stored := self._tx.find(issue_id)):
            # A copy of the file is the same plan, and changes nothing.
            base = self._bases.last_imported(stored) or stored
            row["spec_id"] = base.get("spec_id", self._path)
            row["idempotency_key"] = stored.get("idempotency_key", self._keys[task])
            row["created_at"] = stored["created_at"]
        if task.status == DROPPED:
            never = times.UNKNOWN_STAMP
            row |= {"closed_at": never, "close_reason": "Not planned"}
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
