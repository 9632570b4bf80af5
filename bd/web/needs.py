"""What waits for a person: plans, escalations, expired leases, conflicts and cycles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bd import Filter, Tracker
from bd.model.issue import NEEDS_HUMAN, SHAPING_EDGES, edge_kind
from bd.model.values import Record
from bd.web.columns import mark_ready

_MOST_OF_A_KIND = 25
_PLANS = Filter(awaiting_approval=True)
_ESCALATIONS = Filter(labels=[NEEDS_HUMAN])


def count(tracker: Tracker) -> int:
    return sum(total for _, total in _waiting(tracker, 1).values())


def gather(tracker: Tracker, _: Mapping[str, str]) -> Record:
    waiting = _waiting(tracker, _MOST_OF_A_KIND)
    found = {kind: entries for kind, (entries, _) in waiting.items()}
    mark_ready(tracker, found["escalations"])
    for issue in found["escalations"]:
        issue["comments"] = tracker.comments(issue["id"])
    return {
        **found,
        "cycles": [_with_edges(tracker, cycle) for cycle in found["cycles"]],
        "totals": {kind: total for kind, (_, total) in waiting.items()},
    }


def _waiting(tracker: Tracker, limit: int) -> dict[str, tuple[list[Any], int]]:
    """The first few of each kind, and how many there are."""
    pages = {
        "plans": tracker.list(_PLANS, limit=limit),
        "escalations": tracker.list(_ESCALATIONS, limit=limit),
        "expired": tracker.stale(expired_only=True, limit=limit),
    }
    lists: dict[str, list[Any]] = {"conflicts": tracker.conflicts(), "cycles": tracker.cycles()}
    return {
        **{kind: (page, page.total) for kind, page in pages.items()},
        **{kind: (entries[:limit], len(entries)) for kind, entries in lists.items()},
    }


def _with_edges(tracker: Tracker, cycle: list[Record]) -> list[Record]:
    """The edges among a cycle's issues, any of which someone may choose to remove."""
    members = {issue["id"].lower(): issue | {"is_blocked": True} for issue in cycle}
    return [
        {
            "issue": members[edge["issue_id"].lower()],
            "other": members[edge["depends_on_id"].lower()],
            "kind": edge_kind(edge["type"]),
        }
        for edge in tracker.edges(*members)
        if edge["depends_on_id"].lower() in members and edge_kind(edge["type"]) in SHAPING_EDGES
    ]
