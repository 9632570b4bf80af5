"""Which changes hold work back. Agents in other clones must hear of those at once."""

from __future__ import annotations

from bd.model import lifecycle, questions
from bd.model.config import setting
from bd.model.edges import SUCCESSOR_EDGES
from bd.model.issue import SHAPING_EDGES, Issue, edge_key, is_live
from bd.model.values import Record


def is_held_back(before: Issue, after: Issue) -> bool:
    """Whether the change stops the issue from being claimed or closed as it could have been."""
    had = set(map(edge_key, before.get("dependencies", ())))
    new_kinds = {kind for _, kind in set(map(edge_key, after.get("dependencies", ()))) - had}
    if not is_live(after):
        return not new_kinds.isdisjoint(SUCCESSOR_EDGES)  # its waiters now wait for the successor
    return (
        not new_kinds.isdisjoint(SHAPING_EDGES)
        or lifecycle.deferred_until(after) > lifecycle.deferred_until(before)
        or any(has and not had for had, has in zip(_stops(before), _stops(after), strict=True))
    )


def gates_all(before: Record, after: Record) -> bool:
    """Whether a change of the config gates every issue."""
    return bool(setting(after, "gates.all") and not setting(before, "gates.all"))


def _stops(issue: Issue) -> tuple[bool, ...]:
    return (
        bool(issue.get("gated")),
        issue["status"] == "blocked",
        questions.is_escalated(issue),
        not lifecycle.is_workable(issue),
    )
