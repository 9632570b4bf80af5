"""What waits for a person."""

from __future__ import annotations

from typing import NamedTuple

from bd import Tracker
from bd.model.issue import SHAPING_EDGES, edge_key, key_of
from bd.tracker.rows import Row
from bd.tracker.sharing.conflict_sides import ConflictSides, Side, by_field

_MOST_OF_A_KIND = 25


class Candidates(NamedTuple):
    """All the values that one field has been given, the current one first."""

    id: str
    title: str
    field: str
    values: list[tuple[Side, object]]

    @property
    def names(self) -> str:
        return " ".join(side["name"] for side, _ in self.values)


class Link(NamedTuple):
    """A step of a cycle. It has no `kind` if the wait is for the children of a third issue."""

    issue: Row
    other: Row
    kind: str | None


def count(tracker: Tracker) -> int:
    return sum(tracker.needs_you(limit=1)["totals"].values())


def gather(tracker: Tracker) -> dict[str, object]:
    found = tracker.needs_you(limit=_MOST_OF_A_KIND)
    names = dict.fromkeys(conflict["id"] for conflict in found["conflicts"])
    conflicts = tracker.conflicts(*names) if names else []
    knots = tracker.knots(limit=_MOST_OF_A_KIND) if found["cycles"] else []
    return {
        **found,
        "conflicts": choices(conflicts),
        "conflicts_shown": len(conflicts),
        "knots": [list(map(_links, knot)) for knot in knots],
    }


def choices(conflicts: list[ConflictSides]) -> list[Candidates]:
    found = []
    for name, field, rivals in by_field(conflicts):
        first = rivals[0]
        others = [(rival["other_side"], rival["other"]) for rival in rivals]
        values = [(first["current_side"], first["current"]), *others]
        found.append(Candidates(name, first["title"], field, values))
    return found


def _links(cycle: list[Row]) -> list[Link]:
    def kind(issue: Row, other: Row) -> str | None:
        edges = map(edge_key, issue.get("dependencies", ()))
        return next((it for to, it in edges if to == key_of(other) and it in SHAPING_EDGES), None)

    pairs = zip(cycle, [*cycle[1:], cycle[0]], strict=True)
    return [Link(issue, other, kind(issue, other)) for issue, other in pairs]
