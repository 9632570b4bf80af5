"""The plans that a ledger has imported, and which of them a file holds.

An issue of a plan has the `idempotency_key` "plan/PLAN/TASK". It tells the next import which plan
the issue is from, and lets two clones that import the plan apart make the same issue.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bd.formats.plans.tasks import TaskTree, walk
from bd.model import ids, reviews
from bd.model.issue import PARENT, Issue, as_issue, is_live, targets
from bd.model.values import Document
from bd.store.transaction import Transaction
from bd.tracker.transfer.bases import ImportBases, is_undone
from bd.tracker.transfer.matching import Listing, title_key

NUMBER = "plan_task"  # the key in metadata
WHOLE = "whole"  # in place of TASK, for the epic over the whole plan


class Origin(NamedTuple):
    """Where a plan comes from."""

    path: str  # as every clone would write it; empty for a pipe
    root: Path | None = None  # of the work tree
    is_name: bool = False  # `path` is a name that the user gave, and it alone tells the plan

    @classmethod
    def of_file(cls, source: str, work_tree: str | None) -> Origin:
        path, root = Path(source).resolve(), Path(work_tree).resolve() if work_tree else None
        if root and path.is_relative_to(root):
            return cls(path.relative_to(root).as_posix(), root)
        return cls(f".../{path.parent.name}/{path.name}")

    def lives_beside(self, other: str) -> bool:
        """Whether the work tree has a plan in another folder too, as it has for each feature."""
        is_elsewhere = PurePosixPath(other).parent != PurePosixPath(self.path).parent
        return bool(self.root and other and is_elsewhere and os.path.exists(self.root / other))


@dataclass(eq=False)
class EarlierPlan:
    """A plan as it was last imported."""

    name: str
    title: str = ""
    paths: set[str] = field(default_factory=set)
    ids: dict[Listing, str] = field(default_factory=dict)


def earlier_plans(tx: Transaction, bases: ImportBases) -> list[EarlierPlan]:
    plans: dict[str, EarlierPlan] = {}
    listings: dict[str, Listing] = {}
    parents: dict[str, list[str]] = {}
    places: dict[Listing, tuple[object, ...]] = {}
    for stored in tx.view.documents("issue") if bases.imports else ():
        key = str(stored.get("idempotency_key")).split("/")
        if len(key) != 3 or key[0] != "plan" or is_undone(stored):
            continue
        row = as_issue(bases.last_imported(stored) or stored)
        plan = plans.setdefault(key[1], EarlierPlan(key[1]))
        plan.title = row["title"] if key[2] == WHOLE else plan.title
        plan.paths.add(row.get("spec_id", ""))
        listing = listings[row["id"]] = _listing_of(row, stored)
        plan.ids[listing] = row["id"]
        # Tasks with one title are counted in their keys, in the plan's order.
        places[listing] = (ids.in_order(listing.number), len(key[2]), key[2])
        parents[row["id"]] = targets(row, PARENT)
    for issue_id, listing in listings.items():
        listing.parent = next(filter(None, map(listings.get, parents[issue_id])), None)
    for plan in plans.values():
        plan.ids = {it: plan.ids[it] for it in sorted(plan.ids, key=places.__getitem__)}
    return list(plans.values())


def _listing_of(row: Document, stored: Document) -> Listing:
    number = str(row.get("metadata", {}).get(NUMBER, ""))
    is_settled = row["status"] == "closed" or _is_finished_or_begun(as_issue(stored))
    return Listing(
        row["title"],
        number,
        row.get("description", ""),
        is_closed=row["status"] == "closed",
        is_group=row["issue_type"] == "epic" and not number,
        is_worked_on=any(stored.get(it) != row.get(it) for it in ("status", "comments", "notes")),
        settled_titles=(row["title"], stored["title"]) if is_settled else (),
    )


def _is_finished_or_begun(issue: Issue) -> bool:
    is_under_way = "claim" in issue or issue["status"] == "in_review"
    return is_under_way or not is_live(issue) or bool(reviews.unmerged_commit(issue))


def imported_as_json(tx: Transaction, plan: TaskTree) -> dict[Listing, str]:
    """A bare list of tasks was once read as any JSON, with its numbers as ids."""
    found = ((task, tx.find(task.number)) for task in plan.tasks if task.number)
    return {
        _listing_of(issue, issue): issue["id"]
        for task, issue in found
        if issue and issue["title"] == task.title and "idempotency_key" not in issue
    }


def recognized(
    plans: list[TaskTree], earlier: list[EarlierPlan], origin: Origin
) -> dict[int, EarlierPlan]:
    """The earlier plan of each that has one, by its place. The likeliest pairs go first."""
    candidates = []
    for place, plan in enumerate(plans):
        titles = {title_key(it.title) for it in walk(plan.tasks) if not it.is_group}
        for other in earlier:
            others = {title_key(it.title) for it in other.ids if not it.is_group}
            share = 2 * len(titles & others) / (len(titles) + len(others))
            has_its_title = plan.title == other.title
            has_its_path = bool(origin.path) and origin.path in other.paths
            if has_its_path:
                is_same = origin.is_name or has_its_title or share > 1 / 4
            else:
                is_apart = origin.is_name or any(map(origin.lives_beside, other.paths))
                is_same = has_its_title and share > 1 / 2 and not is_apart
            if is_same:
                candidates.append(((has_its_path, has_its_title, share), place, other))
    known: dict[int, EarlierPlan] = {}
    for _, place, other in sorted(candidates, key=lambda it: it[0], reverse=True):
        if place not in known and other not in known.values():
            known[place] = other
    return known
