"""Which changes hold work back. Agents in other clones must hear of those at once."""

from __future__ import annotations

from typing import Protocol

from bd.model import lifecycle, questions
from bd.model.config import setting
from bd.model.edges import SUCCESSOR_EDGES
from bd.model.issue import (
    BLOCKING_EDGES,
    PARENT,
    SHAPING_EDGES,
    Issue,
    edge_key,
    is_live,
    key_of,
    targets,
)
from bd.model.values import Record

# A reopened issue holds back the far end of these. A duplicate stands for those that wait for it.
_ORDERING_EDGES = (*BLOCKING_EDGES, PARENT, *SUCCESSOR_EDGES)


class Waiters(Protocol):
    """The edges that lead to an issue."""

    def incoming(self, key: str) -> list[tuple[str, str]]: ...

    def awaiting(self, key: str) -> list[str]: ...


def keys_held_back(before: Issue | None, after: Issue, waiters: Waiters) -> list[str]:
    """The issues that the change holds back: the changed one, or those that now wait for it."""
    held = [key_of(after)] if before and is_held_back(before, after) else []
    if not is_live(after):
        return held
    if before and not is_live(before):
        held += [key for key, kind in waiters.incoming(key_of(after)) if kind in _ORDERING_EDGES]
    if before is None or held:
        # Whatever waits for an epic's children waits for a new or reopened one too.
        held += [key for it in targets(after, PARENT) for key in waiters.awaiting(it.lower())]
    return held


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
