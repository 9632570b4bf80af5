"""What the issue page and the graph page show."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bd import Tracker
from bd.model import claims
from bd.model.issue import BLOCKING_EDGES, PARENT
from bd.model.values import Record
from bd.web import columns, graph_layout, timeline

if TYPE_CHECKING:
    from bd.tracker.rows import Detail, Row


_MOST_NODES = 250
_MOST_CAUSES = 5


def issue(tracker: Tracker, given: Mapping[str, str]) -> Record:
    found = tracker.get(given["id"])
    links = _links(found)
    roots = tracker.deps(found["id"])["root_causes"] if found.get("is_blocked") else []
    direct = {blocker["id"] for blocker in links["blockers"]}
    causes = [root for root in roots if root["id"] not in direct]
    conflicts = tracker.conflicts() if "conflicts" in found else []
    return {
        "issue": found,
        "links": links | {"causes": causes[:_MOST_CAUSES]},
        "conflicts": [clash for clash in conflicts if clash["id"] == found["id"]],
        "may_act": claims.may_act(found, tracker.identity),
        "timeline": timeline.of(found, tracker.history(found["id"])),
    }


def graph(tracker: Tracker, given: Mapping[str, str]) -> Record:
    focus = tracker.get(given["of"]) if given.get("of") else None
    name = focus["id"] if focus else None
    picture = tracker.graph(name)
    nodes, edges = graph_layout.nearest(picture["nodes"], picture["edges"], name, _MOST_NODES)
    return {
        "focus": focus,
        "drawing": graph_layout.draw(nodes, edges, name),
        "shown": len(nodes),
        "total": picture["total"],
        "projects": columns.projects(tracker) | ({name: focus["title"]} if focus else {}),
    }


def _links(found: Detail) -> dict[str, list[Row]]:
    """Linked issues by their part in this one's work, unclosed ones first."""
    groups: dict[str, list[Row]] = {
        name: [] for name in ("parents", "blockers", "children", "waiters", "related")
    }
    for others, family, blocking in (
        (found.get("dependencies", []), "parents", "blockers"),
        (found.get("dependents", []), "children", "waiters"),
    ):
        for other in sorted(others, key=lambda other: other["status"] == "closed"):
            kind = other["dependency_type"]
            group = family if kind == PARENT else blocking if kind in BLOCKING_EDGES else "related"
            groups[group].append(other)
    return groups
