"""The values in a conflict: what each is called, and who set it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypedDict

from bd.model.issue import Stamp
from bd.model.merge import value_of
from bd.model.values import Document, content_hash
from bd.store.history.past import Step
from bd.tracker.issues.history import heading_of
from bd.tracker.rows import ConflictRow

if TYPE_CHECKING:
    from bd.git.database import Database


class Side(TypedDict):
    name: str  # for `resolve`
    actor: str | None  # None if no one change set it, as for merged text
    at: Stamp | None


class ConflictSides(ConflictRow, total=False):
    """`conflicts` gives the sides. The reports of other methods leave them out."""

    current_side: Side
    other_side: Side


def name_of(field: str, value: object) -> str:
    if field == "status" and isinstance(value, dict) and isinstance(value.get("claim"), dict):
        value = {**value, "claim": value["claim"].get("id")}  # a renewal makes no other value
    return content_hash([field, value])[:8]


def with_sides(git: Database, conflict: ConflictRow, past: Sequence[Step]) -> ConflictSides:
    """`past` holds the changes to the conflict's file, oldest first."""
    field = conflict["field"]
    edits = [step for step in past if len(git.commits.read(step.commit).parents) < 2]

    def names(document: Document | None) -> set[str]:
        """An import or a hand edit can lose at once, so a lost value counts as set too."""
        if document is None:
            return set()
        lost = [it.get("value") for it in document.get("conflicts", ()) if it["field"] == field]
        return {name_of(field, value) for value in (value_of(document, field), *lost)}

    def side(value: object) -> Side:
        name = name_of(field, value)
        for step in reversed(edits):
            if name in names(step.after) - names(step.before):
                heading = heading_of(step)
                return {"name": name, "actor": heading["actor"], "at": heading["at"]}
        return {"name": name, "actor": None, "at": None}

    def edit_beside(deletion: Step) -> Step | None:
        """The other side of a deletion has not set the status, but changed something else."""
        unseen = (it for it in edits if not git.commits.is_ancestor(it.commit, deletion.commit))
        return next((it for it in reversed(list(unseen)) if not _is_deleted(it.after)), None)

    current, other = side(conflict["current"]), side(conflict["other"])
    deletions = [it for it in edits if _is_deleted(it.after) and not _is_deleted(it.before)]
    is_deleted = field == "status" and _is_deleted(conflict["current"])
    if is_deleted and deletions and (edit := edit_beside(deletions[-1])):
        other["actor"], other["at"] = heading_of(edit)["actor"], heading_of(edit)["at"]
    return {**conflict, "current_side": current, "other_side": other}


def _is_deleted(fields: object) -> bool:
    return isinstance(fields, dict) and fields.get("status") == "deleted"


def by_field(conflicts: Iterable[ConflictSides]) -> list[tuple[str, str, list[ConflictSides]]]:
    """(id, field, its conflicts). Each such group is one choice."""
    groups: dict[tuple[str, str], list[ConflictSides]] = {}
    for conflict in conflicts:
        groups.setdefault((conflict["id"], conflict["field"]), []).append(conflict)
    return [(name, field, rivals) for (name, field), rivals in groups.items()]
