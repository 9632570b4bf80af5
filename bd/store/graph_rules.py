"""The rules of a change that look beyond one issue: edges, cycles, blockers and children."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from bd.errors import Refused
from bd.formats import layout
from bd.model import claims, edges, graph, lifecycle
from bd.model.issue import BLOCKING_EDGES, PARENT, Issue, edge_key, is_live, targets
from bd.model.text import listed

if TYPE_CHECKING:
    from bd.store.transaction import Edit, Transaction

_ORDERING_EDGES = (*BLOCKING_EDGES, PARENT)
_LONGEST_PATH_SHOWN = 12


def resolve_new_edges(tx: Transaction, before: Issue | None, after: Issue) -> None:
    """Check that each new edge leads to an issue, and spell out that issue's id."""
    for edge in _new_edges(before, after):
        target = edge["depends_on_id"]
        if not target.startswith(edges.EXTERNAL) and target.lower() != after["id"].lower():
            edge["depends_on_id"] = tx.issue(target)["id"]
        if edge["depends_on_id"].lower() == after["id"].lower():
            raise Refused(f"{after['id']} cannot depend on itself", "Name another.", code="cycle")


def check(tx: Transaction, edits: list[Edit]) -> None:
    pairs = [(before, after) for before, after in edits if after]
    _check_cycles(tx, pairs)
    for before, after in pairs:
        if after["status"] == "closed" and before and before["status"] != "closed":
            _check_close(tx, after)
        if claims.gained(before, after) and not tx.act.force:
            _check_unblocked(tx, after)


def _new_edges(before: Issue | None, after: Issue) -> list[dict[str, str]]:
    old = set(map(edge_key, (before or {}).get("dependencies", ())))
    return [edge for edge in after.get("dependencies", ()) if edge_key(edge) not in old]


def _check_cycles(tx: Transaction, pairs: list[tuple[Issue | None, Issue]]) -> None:
    new = [
        (after["id"].lower(), *edge_key(edge))
        for before, after in pairs
        # A deleted issue's edges count again when it comes back.
        for edge in _new_edges(before if before and before["status"] != "deleted" else None, after)
        if after["status"] != "deleted" and edge_key(edge)[1] in _ORDERING_EDGES
    ]
    edited = {after["id"].lower(): after for _, after in pairs}

    @cache
    def links(key: str) -> list[tuple[str, str]]:
        if key in edited:
            return [edge_key(edge) for edge in edited[key].get("dependencies", ())]
        is_deleted = tx.view.index.value(
            "SELECT status = 'deleted' FROM issues WHERE key = ?", (key,)
        )
        return [] if is_deleted else tx.view.outgoing(key)

    def onward(key: str) -> list[str]:
        return [target for target, kind in links(key) if kind in _ORDERING_EDGES]

    def name(key: str) -> str:
        return edited[key]["id"] if key in edited else tx.view.id_of(key)

    knots = graph.strong_components([source for source, _, _ in new], onward)
    knot_of = {key: number for number, knot in enumerate(knots) for key in knot}
    for source, target, kind in reversed(new):
        if knot_of[source] == knot_of[target]:
            path = [
                name(key) for key in [source, *(graph.shortest_path(target, source, onward) or ())]
            ]
            raise CycleError(path, kind)


class CycleError(Refused):
    """`path` begins with the two ends of the edge that would close the cycle."""

    code = "cycle"

    def __init__(self, path: list[str], kind: str) -> None:
        self.path, self.kind = path, kind
        shown = path if len(path) <= _LONGEST_PATH_SHOWN else [*path[:6], "…", *path[-5:]]
        super().__init__(
            f"If {edges.in_words(path[0], path[1], kind)}, there is a cycle: {' → '.join(shown)}",
            "Leave this edge out, or remove another of the cycle with `bd dep remove A B`.",
        )


def _check_close(tx: Transaction, issue: Issue) -> None:
    key = issue["id"].lower()
    node = tx.view.node(key)
    direct = {target.lower() for target in targets(issue, *BLOCKING_EDGES)}
    dropped = {target for target, kind in tx.view.outgoing(key) if kind in BLOCKING_EDGES} - direct
    blockers = _unclosed(tx, sorted((direct | set(node.blockers if node else ())) - dropped))
    if blockers:
        obstacle = f"it waits for {listed(blockers)}"
        lifecycle.refuse_unless_forced(issue, tx.act, obstacle, "Close what it waits for")
    if issue["issue_type"] == "epic" and (children := _unclosed(tx, tx.view.children(key))):
        obstacle = f"it has unclosed children: {listed(children)}"
        lifecycle.refuse_unless_forced(issue, tx.act, obstacle, "Close them first")
    tx.put(layout.issue_path(key), issue)


def _unclosed(tx: Transaction, keys: list[str]) -> list[str]:
    found = ((key, tx.find(key)) for key in keys)
    return [
        issue["id"] if issue else key
        for key, issue in found
        if (is_live(issue) if issue else tx.view.exists(key))  # an unreadable issue blocks
    ]


def _check_unblocked(tx: Transaction, issue: Issue) -> None:
    if blockers := tx.view.blocked_by(issue["id"]):
        raise Refused(
            f"Cannot claim {issue['id']}: it is blocked by {listed(blockers)}",
            f"Run `bd deps {issue['id']}` to see why, or `bd next` to take other work.",
            code="blocked",
        )
