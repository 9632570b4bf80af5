"""Several rows with one id, as a botched merge leaves them: one stands, and nothing is lost."""

from __future__ import annotations

from bd.model import times
from bd.model.issue import APPEND_ONLY_FIELDS, Issue
from bd.model.values import Record, canonical

_STATUS_UNIT = ("status", "assignee", "close_reason", "closed_at")
_NEVER_IN_CONFLICT = ("id", "created_at", "updated_at", "conflicts")
_UNORDERED = ("labels", "dependencies", "commits")


def latest_last(versions: list[tuple[int, Issue]]) -> list[tuple[int, Issue]]:
    """Rows by time of update. Of two equally recent ones, the one further down is the later."""
    return sorted(versions, key=lambda version: times.to_instant(version[1]["updated_at"]))


def conflicts(winner: Issue, loser: Issue) -> list[Record]:
    """What `loser` says that `winner` does not, as entries for the winner's `conflicts`."""
    found: list[Record] = []
    if any(winner.get(field) != loser.get(field) for field in _STATUS_UNIT):
        unit = {field: loser[field] for field in _STATUS_UNIT if field in loser}
        found.append({"field": "status", "value": unit})
    for field in {**winner, **loser}:
        if field in _STATUS_UNIT or field in _NEVER_IN_CONFLICT or _agree(field, winner, loser):
            continue
        found.append({"field": field} | ({"value": loser[field]} if field in loser else {}))
    return found + [
        entry for entry in loser.get("conflicts", ()) if entry not in winner.get("conflicts", ())
    ]


def _agree(field: str, winner: Issue, loser: Issue) -> bool:
    if field not in _UNORDERED and field not in APPEND_ONLY_FIELDS:
        return canonical(winner.get(field)) == canonical(loser.get(field))
    kept, other = _members(winner, field), _members(loser, field)
    return other <= kept if field in APPEND_ONLY_FIELDS else other == kept


def _members(issue: Issue, field: str) -> set[str]:
    items = issue.get(field, ())
    if field == "dependencies":
        # Each clone of old beads stamped the same edge anew when it imported it.
        items = [edge | {"created_at": None} for edge in items]
    return {canonical(item) for item in items}
