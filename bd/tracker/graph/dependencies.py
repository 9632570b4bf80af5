"""Edges between issues: making them, listing them, and saying why an issue is not ready."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

from bd.errors import InvalidInput, NotFound, RevisionChanged
from bd.model.edges import EXTERNAL, add_edge, remove_edges
from bd.model.issue import (
    BLOCKING_EDGES,
    BLOCKS,
    SHAPING_EDGES,
    Edge,
    Issue,
    Key,
    edge_key,
    edge_kind,
    is_live,
    key_of,
)
from bd.model.reviews import is_dropped
from bd.model.text import quoted
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.graph.claimable import mark_passed_over
from bd.tracker.graph.edges import target_id
from bd.tracker.graph.readiness import describe_cycles, explain

if TYPE_CHECKING:
    from bd.tracker.rows import EdgeReceipt, EdgeRow, Explanation, Row


_MOST_CYCLES = 10


class Dependencies(TrackerBase):
    """`down` leads to what an issue depends on, and `up` to what depends on it."""

    def add_dependency(
        self,
        reference: str,
        depends_on: str,
        edge_type: str = BLOCKS,
        *,
        expected_revision: str | None = None,
    ) -> EdgeReceipt:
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
    ) -> list[EdgeReceipt]:
        """Like `add_dependency`, with an edge to each of several issues, in one commit."""

        kind = edge_kind(edge_type.strip())
        given = [depends_on] if isinstance(depends_on, str) else depends_on
        targets: list[str] = []

        def change(tx: Transaction, issue: Issue) -> None:
            targets[:] = dict.fromkeys(target_id(tx, other) for other in given)
            for target in targets:
                add_edge(issue, target, kind, tx.act)

        link = partial(
            self._change, "link", [reference], change, expected_revision=expected_revision
        )
        try:
            [issue] = link()
        except NotFound:
            if not self._read(lambda view: view.peers.declared):
                raise
            self._fetch_peers()  # the issue may be a peer's, and new
            [issue] = link()
        if any(target.startswith(EXTERNAL) for target in targets):
            for message in describe_cycles(self._read(View.all_cycles)):
                self._warn(message)
        return [_edge_receipt("added", issue, target, kind) for target in targets]

    def remove_dependency(
        self,
        reference: str,
        depends_on: str,
        *,
        expected_revision: str | None = None,
        only_if_stuck: bool = False,
    ) -> EdgeReceipt:
        """Remove the edges from the first issue to the second.

        With `only_if_stuck`, it raises RevisionChanged unless the remote confirms that the edge is
        still in a cycle, or still leads to a dropped issue.
        """

        removed: list[Edge] = []

        def change(tx: Transaction, issue: Issue) -> None:
            # The target may be missing, so an exact match comes before looking the id up.
            present = {edge_key(old)[0]: old for old in issue.get("dependencies", ())}
            typed = depends_on.lower()
            in_peers = (
                it for it in present if it.startswith(EXTERNAL) and it.endswith(f":{typed}")
            )
            key = typed if typed in present else next(in_peers, None) or tx.view.resolve(depends_on)
            if only_if_stuck and not (key in present and _is_stuck(tx.view, issue, key)):
                message = f"{issue['id']} is no longer stuck on {tx.view.id_of(key)}"
                raise RevisionChanged(message, "Someone has mended that, so the edge can stay.")
            if key not in present:
                raise NotFound(
                    f"{issue['id']} has no edge to {tx.view.id_of(key)}",
                    f"Run `bd dep list {issue['id']}`. The waiting issue comes first.",
                    code="no_such_edge",
                )
            removed.append(present[key])
            remove_edges(issue, key)

        [issue] = self._change(
            "unlink",
            [reference],
            change,
            expected_revision=expected_revision,
            confirm=only_if_stuck,
        )
        return _edge_receipt("removed", issue, removed[-1]["depends_on_id"], removed[-1]["type"])

    def dependencies(
        self, reference: str, *, direction: str = "down", edge_type: str | None = None
    ) -> list[Row]:
        """The issues at the other ends of an issue's edges, each with `dependency_type`."""

        def answer(view: View) -> list[Row]:
            ends = _ends(view, view.issue(reference), direction)
            wanted = [end for end in ends if not edge_type or end[1] == edge_kind(edge_type)]
            return shapes.linked(self._ledger, view, wanted)

        return self._read(answer, [reference])

    def edges(
        self, *references: str, direction: str = "down", edge_type: str | None = None
    ) -> list[EdgeRow]:
        """The edges themselves: `{issue_id, depends_on_id, type, created_at}`."""

        def answer(view: View) -> list[EdgeRow]:
            found = []
            for issue in map(view.issue, references):
                others = [key for key, _ in _ends(view, issue, direction)]
                if direction == "down":
                    found += shapes.edges(issue)
                else:
                    edges = (
                        edge for other in view.issues(set(others)) for edge in shapes.edges(other)
                    )
                    found += sorted(
                        (edge for edge in edges if edge_key(edge)[0] == key_of(issue)),
                        key=lambda edge: edge["issue_id"],
                    )
            return [
                edge for edge in found if not edge_type or edge_key(edge)[1] == edge_kind(edge_type)
            ]

        return self._read(answer, references)

    def dependency_tree(
        self, reference: str, *, direction: str = "down", max_depth: int = 50
    ) -> list[Row]:
        """The tree in reading order, with `depth` and `parent_id`. `direction` may be `both`.

        An issue is unfolded once. Later it is `repeated`; below `max_depth` it is `truncated`.
        """

        def answer(view: View) -> list[Row]:
            root = view.issue(reference)
            if direction != "both":
                return _tree(self._ledger, view, root, direction, max_depth)
            down, up = (_tree(self._ledger, view, root, side, max_depth) for side in ("down", "up"))
            return down + up[1:]

        return self._read(answer, [reference])

    def cycles(self) -> list[list[Row]]:
        """One cycle from each group of issues that wait for each other. Each waits for the next."""
        return self._read(
            lambda view: [
                [shapes.issue(self._ledger, issue) for issue in view.issues(cycle)]
                for cycle in view.all_cycles()
            ]
        )

    def knots(self, *, limit: int = 0) -> list[list[list[Row]]]:
        """For each group of issues that wait for each other, up to ten cycles that share no edge.

        So each of them must lose an edge. In a cycle each issue waits for the next, and the last
        for the first.
        """

        def answer(view: View) -> list[list[list[Row]]]:
            return [
                [shapes.rows(self._ledger, view, cycle) for cycle in knot]
                for knot in _all_knots(view)[: limit or None]
            ]

        return self._read(answer)

    def deps(self, reference: str) -> Explanation:
        """Whether an issue is ready and, in `reasons` and `root_causes`, why not."""

        def answer(view: View) -> Explanation:
            issue = view.issue(reference)
            shape = shapes.row(self._ledger, view, issue)
            linked = shapes.dependencies(self._ledger, view, issue)
            blockers = [other for other in linked if other["dependency_type"] in BLOCKING_EDGES]
            waiters = [end for end in _ends(view, issue, "up") if end[1] in BLOCKING_EDGES]
            mark_passed_over(self._session, view, [shape])
            is_ready, reasons, roots = explain(view, issue, shape.get("passed_over"))
            dropped = {it["dropped"] for it in shape.get("stranded", ())}
            unmet = [other for other in blockers if is_live(other) or other["id"] in dropped]
            return {
                "id": shape["id"],
                "title": shape["title"],
                "status": shape["status"],
                "priority": shape["priority"],
                "score": shape["score"],
                "effective_priority": shape["effective_priority"],
                "is_ready": is_ready,
                "is_blocked": shape["is_blocked"],
                "blocked_by": shape.get("blocked_by", []),
                "unmet_blockers": unmet,
                "met_blockers": [other for other in blockers if other not in unmet],
                "dependents": shapes.linked(self._ledger, view, waiters),
                "root_causes": [
                    shapes.with_state(self._ledger, view, root) for root in view.issues(roots)
                ],
                "reasons": reasons,
                "passed_over": shape.get("passed_over"),
            }

        return self._read(answer, [reference])


def _tree(ledger: Ledger, view: View, root: Issue, direction: str, max_depth: int) -> list[Row]:
    @cache  # in a dense graph, an issue stands in many rows
    def read(key: Key) -> tuple[Issue, Row] | None:
        issue = view.find(key)
        is_shown = issue and (issue["status"] != "deleted" or key == key_of(root))
        return (issue, shapes.with_state(ledger, view, issue)) if issue and is_shown else None

    rows: list[Row] = []
    unfolded: set[Key] = set()
    pending = [(key_of(root), 0, "", "")]
    while pending:
        key, depth, parent_id, kind = pending.pop()
        if not (found := read(key)):
            continue
        issue, shape = found
        is_repeat = key in unfolded
        ends = [] if is_repeat else _ends(view, issue, direction)
        ends = [end for end in ends if end[1] in SHAPING_EDGES]
        is_cut = bool(ends) and depth >= max_depth
        row: Row = {**shape, "depth": depth, "parent_id": parent_id, "direction": direction}
        row["truncated"], row["repeated"] = is_cut, is_repeat
        if kind:
            row["dependency_type"] = kind
        rows.append(row)
        if not is_cut:
            unfolded.add(key)
            pending += [(other, depth + 1, issue["id"], kind) for other, kind in reversed(ends)]
    return rows


def _ends(view: View, issue: Issue, direction: str) -> list[tuple[str, str]]:
    if direction not in ("down", "up"):
        raise InvalidInput(f"{quoted(direction)} is not a direction", "Use down or up.")
    if direction == "up":
        return view.incoming(key_of(issue))
    return [edge_key(edge) for edge in issue.get("dependencies", ())]


def _edge_receipt(
    status: Literal["added", "removed"], issue: Row, target: str, kind: str
) -> EdgeReceipt:
    return {
        "status": status,
        "issue_id": issue["id"],
        "depends_on_id": target,
        "type": kind,
        **shapes.receipt_of(issue),
    }


def _all_knots(view: View) -> list[list[list[str]]]:
    # Only one cycle is known of a knot that runs through a peer.
    return view.knots(_MOST_CYCLES) + [[cycle] for cycle in view.cycles_through_peers()]


def _is_stuck(view: View, issue: Issue, on: Key) -> bool:
    other = view.find(on)
    knots = ({it.lower() for cycle in knot for it in cycle} for knot in _all_knots(view))
    return bool(other and is_dropped(other)) or any({key_of(issue), on} <= it for it in knots)
