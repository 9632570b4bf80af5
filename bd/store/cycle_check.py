"""Refusing a change that would close a cycle."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from itertools import pairwise

from bd.errors import Refused
from bd.model import cycles, edges, graph
from bd.model.issue import (
    BLOCKING_EDGES,
    BLOCKS,
    PARENT,
    SHAPING_EDGES,
    WAITS_FOR,
    Issue,
    edge_key,
    is_live,
    key_of,
    targets,
)
from bd.store.index.view import View

_LONGEST_PATH_SHOWN = 12
_EPIC = "epic"  # being an epic counts as one more kind of link


class CycleError(Refused):
    """`path` begins with the two ends of the link that would close the cycle."""

    code = "cycle"

    def __init__(self, path: list[str], kind: str, epic: str | None) -> None:
        self.path, self.kind, self.epic = path, kind, epic
        shown = path if len(path) <= _LONGEST_PATH_SHOWN else [*path[:6], "…", *path[-5:]]
        why = f" (the epic {epic} waits for its children)" if epic else ""
        link = edges.in_words(path[0], path[1], kind)
        super().__init__(
            f"If {link}, there is a cycle: {' → '.join(shown)}{why}",
            "Leave this edge out, or remove another of the cycle with `bd dep remove A B`.",
        )


def check_cycles(view: View, changes: list[tuple[Issue | None, Issue]]) -> None:
    """Raise CycleError if the changes, each a (before, after), add a wait that is in a cycle."""
    gains = {key_of(after): _links(after) - _links(before) for before, after in changes}
    linked = [key for key, gained in gains.items() if gained]
    if not linked:
        return
    old = _Graph(view, {key_of(before): before for before, _ in changes if before}).waits
    new = _Graph(view, {key_of(after): after for _, after in changes})

    def newly_awaited_by(moment: str) -> set[str]:
        return set(new.waits.awaited_by(moment)) - set(old.awaited_by(moment))

    # A new cycle runs through something that is newly waited for. An epic waits for a new child.
    starts = [it for key in linked for it in newly_awaited_by(cycles.moments_of(key)[0])]
    starts += [key for key in linked if any(kind in (PARENT, _EPIC) for _, kind in gains[key])]
    place = {key: number for number, key in enumerate(linked)}  # the last edit gets the blame
    for knot in new.waits.knots(starts):
        for waiter in sorted(knot, key=lambda it: (-place.get(cycles.issue_of(it), -1), it)):
            for awaited in sorted(newly_awaited_by(waiter).intersection(knot)):
                back = graph.shortest_path(awaited, waiter, new.waits.awaited_by) or []
                raise new.refusal([waiter, *back] if awaited != waiter else back)


def _links(issue: Issue | None) -> set[tuple[str, str]]:
    """All of an issue that can make a wait. A deleted issue's edges count again once it is back."""
    if issue is None or issue["status"] == "deleted":
        return set()
    own = {it for it in map(edge_key, issue.get("dependencies", ())) if it[1] in SHAPING_EDGES}
    return own | {("", _EPIC)} if issue["issue_type"] == "epic" else own


class _Graph:
    """The ledger's edges with the `edited` issues in place of the stored ones.

    The edges of closed issues count too, since anyone may reopen those.
    """

    def __init__(self, view: View, edited: Mapping[str, Issue]) -> None:
        self._view = view
        self._edited = edited
        self._edges_of = cache(self._read_edges)
        self._edited_children: dict[str, list[str]] = {}
        for key, issue in edited.items():
            for parent in targets(issue, PARENT) if is_live(issue) else ():
                self._edited_children.setdefault(parent.lower(), []).append(key)
        self.waits = cycles.Waits(self._blockers, self._parents, self._children_if_epic)

    def refusal(self, ring: list[str]) -> CycleError:
        keys = cycles.issues_along(ring)
        if len(keys) == 1:  # an issue that waits for itself
            keys *= 2
        epics = (key for key, onward in pairwise(ring) if onward in self._children_if_epic(key))
        kinds = (kind for target, kind in self._edges_of(keys[0]) if target == keys[1])
        kind, epic = next(filter(SHAPING_EDGES.__contains__, kinds), BLOCKS), next(epics, None)
        return CycleError(list(map(self._id_of, keys)), kind, epic and self._id_of(epic))

    def _id_of(self, key: str) -> str:
        return self._edited[key]["id"] if key in self._edited else self._view.id_of(key)

    def _read_edges(self, key: str) -> list[tuple[str, str]]:
        if issue := self._edited.get(key):
            return (
                []
                if issue["status"] == "deleted"
                else list(map(edge_key, issue.get("dependencies", ())))
            )
        return [] if self._view.status_of(key) == "deleted" else self._view.outgoing(key)

    def _blockers(self, key: str) -> list[str]:
        found = []
        for target, kind in self._edges_of(key):
            if kind in BLOCKING_EDGES:
                found.append(target)
            elif kind == WAITS_FOR:
                found += [child for child in self._unclosed_children(target) if child != key]
            elif kind in edges.SUCCESSOR_EDGES:
                found += self._view.successors(key)
        return found

    def _parents(self, key: str) -> list[str]:
        return [target for target, kind in self._edges_of(key) if kind == PARENT]

    def _children_if_epic(self, key: str) -> list[str]:
        issue = self._edited.get(key)
        is_epic = (
            is_live(issue) and issue["issue_type"] == "epic"
            if issue
            else self._view.is_unclosed_epic(key)
        )
        return self._unclosed_children(key) if is_epic else []

    def _unclosed_children(self, key: str) -> list[str]:
        stored = [it for it in self._view.unclosed_children(key) if it not in self._edited]
        return stored + self._edited_children.get(key, [])
