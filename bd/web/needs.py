"""What waits for a person: plans, escalations, expired leases, conflicts and cycles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bd import Tracker
from bd.model.issue import SHAPING_EDGES, edge_kind
from bd.model.values import Record

if TYPE_CHECKING:
    from bd.tracker.rows import Row


_MOST_OF_A_KIND = 25


def count(tracker: Tracker) -> int:
    return sum(tracker.needs_you(limit=1)["totals"].values())


def gather(tracker: Tracker, _: Mapping[str, str]) -> Record:
    found = tracker.needs_you(limit=_MOST_OF_A_KIND)
    for issue in found["escalations"]:
        issue["comments"] = tracker.comments(issue["id"])
    return {**found, "cycles": [_with_edges(tracker, cycle) for cycle in found["cycles"]]}


def _with_edges(tracker: Tracker, cycle: list[Row]) -> list[Record]:
    """The edges among a cycle's issues, any of which someone may choose to remove."""
    members = {issue["id"].lower(): issue for issue in cycle}
    return [
        {
            "issue": members[edge["issue_id"].lower()],
            "other": members[edge["depends_on_id"].lower()],
            "kind": edge_kind(edge["type"]),
        }
        for edge in tracker.edges(*members)
        if edge["depends_on_id"].lower() in members and edge_kind(edge["type"]) in SHAPING_EDGES
    ]
