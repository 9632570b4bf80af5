"""What the issue page and the graph page show."""

from __future__ import annotations

from collections.abc import Mapping

from bd import Tracker
from bd.model.issue import BLOCKING_EDGES, PARENT
from bd.model.text import one_line
from bd.tracker.rows import Detail, Row
from bd.web import actions, filters, graph_layout, needs, timeline

_MOST_NODES = 250
_MOST_CAUSES = 5
_MOST_SUGGESTED = 10


def issue(tracker: Tracker, given: Mapping[str, str]) -> dict[str, object]:
    found = tracker.get(given["id"])
    links = _links(found)
    if "peer" in found:  # this clone can only read it, and does not have its history
        said = timeline.of(found, [])
        return {"issue": found, "links": links | {"causes": []}, "conflicts": [], "timeline": said}
    roots = tracker.deps(found["id"])["root_causes"] if found.get("is_blocked") else []
    direct = {blocker["id"] for blocker in links["blockers"]}
    causes = [root for root in roots if root["id"] not in direct]
    conflicts = tracker.conflicts(found["id"]) if "conflicts" in found else []
    return {
        "issue": found,
        "links": links | {"causes": causes[:_MOST_CAUSES]},
        "conflicts": needs.choices(conflicts),
        "timeline": timeline.of(found, tracker.history(found["id"])),
    }


def graph(tracker: Tracker, given: Mapping[str, str]) -> dict[str, object]:
    focus = tracker.get(given["of"]) if given.get("of") else None
    name = focus["id"] if focus else None
    picture = tracker.graph(name)
    own = sum("peer" not in node for node in picture["nodes"])
    nodes, edges = graph_layout.nearest(picture["nodes"], picture["edges"], name, _MOST_NODES)
    drawing = graph_layout.draw(nodes, edges, name)
    shown = len(drawing.boxes) + len(drawing.loose)  # an epic in focus is only the heading
    return {
        "focus": focus,
        "drawing": drawing,
        "shown": shown,
        "total": picture["total"] - (len(nodes) - shown),
        "not_work": 0 if focus else tracker.list(limit=1).total - own,
        "projects": filters.projects(tracker) | ({name: focus["title"]} if focus else {}),
    }


def suggestions(tracker: Tracker, given: Mapping[str, str]) -> dict[str, str]:
    found = actions.possible_blockers(tracker, given.get("q", "").strip(), given.get("for", ""))
    return {name: one_line(found[name]) for name in list(found)[:_MOST_SUGGESTED]}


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
