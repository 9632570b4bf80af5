"""Edges between issues: making them, listing them, and saying why an issue is not ready."""

from __future__ import annotations

from collections.abc import Sequence

from bd.errors import InvalidInput, NotFound
from bd.model.edges import add_edge, remove_edges
from bd.model.issue import (
    BLOCKING_EDGES,
    BLOCKS,
    SHAPING_EDGES,
    Issue,
    edge_key,
    edge_kind,
    is_live,
)
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.index.view import View
from bd.store.transaction import Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.create import target_id
from bd.tracker.readiness import explain
from bd.tracker.results import receipt_of


class Dependencies(TrackerBase):
    """`down` leads to what an issue depends on, and `up` to what depends on it."""

    def add_dependency(
        self,
        reference: str,
        depends_on: str,
        edge_type: str = BLOCKS,
        *,
        expected_revision: str | None = None,
    ) -> Record:
        """Make the first issue wait for the second, or be its child, or just point to it."""
        return self.add_dependencies(
            reference, [depends_on], edge_type, expected_revision=expected_revision
        )[0]

    def add_dependencies(
        self,
        reference: str,
        depends_on: Sequence[str],
        edge_type: str = BLOCKS,
        *,
        expected_revision: str | None = None,
    ) -> list[Record]:
        """Like `add_dependency`, with an edge to each of several issues, in one commit."""

        kind = edge_kind(edge_type.strip())
        given = [depends_on] if isinstance(depends_on, str) else depends_on
        targets: list[str] = []

        def change(tx: Transaction, issue: Issue) -> None:
            targets[:] = dict.fromkeys(target_id(tx, other) for other in given)
            for target in targets:
                add_edge(issue, target, kind, tx.act)

        [issue] = self._change("link", [reference], change, expected_revision=expected_revision)
        edges = ({"type": kind, "depends_on_id": target} for target in targets)
        return [_edge_receipt("added", issue, edge) for edge in edges]

    def remove_dependency(
        self, reference: str, depends_on: str, *, expected_revision: str | None = None
    ) -> Record:
        """Remove the edges from the first issue to the second."""

        edge: Record = {}

        def change(tx: Transaction, issue: Issue) -> None:
            # The target may be missing, so an exact match comes before looking the id up.
            present = {edge_key(old)[0]: old for old in issue.get("dependencies", ())}
            key = (
                depends_on.lower() if depends_on.lower() in present else tx.view.resolve(depends_on)
            )
            if key not in present:
                raise NotFound(
                    f"{issue['id']} has no edge to {tx.view.id_of(key)}",
                    f"Run `bd dep list {issue['id']}`. The waiting issue comes first.",
                    code="no_such_edge",
                )
            edge.update(depends_on_id=present[key]["depends_on_id"], type=present[key]["type"])
            remove_edges(issue, key)

        [issue] = self._change("unlink", [reference], change, expected_revision=expected_revision)
        return _edge_receipt("removed", issue, edge)

    def dependencies(
        self, reference: str, *, direction: str = "down", edge_type: str | None = None
    ) -> list[Record]:
        """The issues at the other ends of an issue's edges, each with `dependency_type`."""

        def answer(view: View) -> list[Record]:
            links = _links(view, view.issue(reference), direction)
            wanted = [link for link in links if not edge_type or link[1] == edge_kind(edge_type)]
            return shapes.linked(self._ledger, view, wanted)

        return self._read(answer, [reference])

    def edges(
        self, *references: str, direction: str = "down", edge_type: str | None = None
    ) -> list[Record]:
        """The edges themselves: `{issue_id, depends_on_id, type, created_at}`."""

        def answer(view: View) -> list[Record]:
            found = []
            for issue in map(view.issue, references):
                others = [key for key, _ in _links(view, issue, direction)]
                if direction == "down":
                    found += shapes.edges(issue)
                else:
                    edges = (
                        edge for other in view.issues(set(others)) for edge in shapes.edges(other)
                    )
                    found += sorted(
                        (edge for edge in edges if edge_key(edge)[0] == issue["id"].lower()),
                        key=lambda edge: edge["issue_id"],
                    )
            return [
                edge for edge in found if not edge_type or edge_key(edge)[1] == edge_kind(edge_type)
            ]

        return self._read(answer, references)

    def dependency_tree(
        self, reference: str, *, direction: str = "down", max_depth: int = 50
    ) -> list[Record]:
        """The tree in reading order, with `depth` and `parent_id`.

        An issue is unfolded once. Later it is `repeated`; below `max_depth` it is `truncated`.
        """

        def answer(view: View) -> list[Record]:
            rows: list[Record] = []
            unfolded: set[str] = set()
            pending = [(view.issue(reference), 0, "", "")]
            while pending:
                issue, depth, parent_id, kind = pending.pop()
                is_repeat = issue["id"] in unfolded
                links = [] if is_repeat else _links(view, issue, direction)
                links = [link for link in links if link[1] in SHAPING_EDGES]
                is_cut = bool(links) and depth >= max_depth
                place = {"depth": depth, "parent_id": parent_id, "truncated": is_cut}
                rows.append(shapes.issue(self._ledger, issue) | place | {"repeated": is_repeat})
                rows[-1]["is_blocked"] = view.situation(issue["id"]).is_blocked
                if kind:
                    rows[-1]["dependency_type"] = kind
                if not is_cut:
                    unfolded.add(issue["id"])
                    found = ((view.find(key), kind) for key, kind in reversed(links))
                    pending += [
                        (other, depth + 1, issue["id"], kind)
                        for other, kind in found
                        if other and other["status"] != "deleted"
                    ]
            return rows

        return self._read(answer, [reference])

    def cycles(self) -> list[list[Record]]:
        """A cycle from each knot of unclosed issues. Each issue waits for the next."""
        return self._read(
            lambda view: [
                [shapes.issue(self._ledger, issue) for issue in view.issues(cycle)]
                for cycle in view.cycles()
            ]
        )

    def deps(self, reference: str) -> Record:
        """Whether an issue is ready and, in `reasons` and `root_causes`, why not."""

        def answer(view: View) -> Record:
            issue = view.issue(reference)
            shape = shapes.row(self._ledger, view, issue)
            linked = shapes.dependencies(self._ledger, view, issue)
            blockers = [other for other in linked if other["dependency_type"] in BLOCKING_EDGES]
            waiters = [link for link in _links(view, issue, "up") if link[1] in BLOCKING_EDGES]
            is_ready, reasons, roots = explain(view, issue)
            return {
                **{key: shape[key] for key in ("id", "title", "status", "priority", "score")},
                "effective_priority": shape["effective_priority"],
                "is_ready": is_ready,
                "is_blocked": shape["is_blocked"],
                "blocked_by": shape.get("blocked_by", []),
                "unmet_blockers": [other for other in blockers if is_live(other)],
                "met_blockers": [other for other in blockers if not is_live(other)],
                "dependents": shapes.linked(self._ledger, view, waiters),
                "root_causes": [shapes.issue(self._ledger, root) for root in view.issues(roots)],
                "reasons": reasons,
            }

        return self._read(answer, [reference])


def _links(view: View, issue: Issue, direction: str) -> list[tuple[str, str]]:
    if direction not in ("down", "up"):
        raise InvalidInput(f"{quoted(direction)} is not a direction", "Use down or up.")
    if direction == "up":
        return view.incoming(issue["id"].lower())
    return [edge_key(edge) for edge in issue.get("dependencies", ())]


def _edge_receipt(status: str, issue: Record, edge: Record) -> Record:
    return {"status": status, "issue_id": issue["id"], **edge, **receipt_of(issue)}
