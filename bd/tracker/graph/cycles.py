"""Knots: issues that all wait for each other, in one cycle or in several."""

from __future__ import annotations

from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from bd.model import graph
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.tracker.rows import Row


_MOST_CYCLES = 10


class Knots(TrackerBase):
    def knots(self, *, limit: int = 0) -> list[list[list[Row]]]:
        """For each group of issues that wait for each other, up to ten cycles that share no edge.

        So each of them must lose an edge. In a cycle each issue waits for the next, and the last
        for the first.
        """

        def answer(view: View) -> list[list[list[Row]]]:
            # Only one cycle is known of a knot that runs through a peer.
            knots = (
                _cycles(view, it[0].lower()) or [it] for it in view.all_cycles()[: limit or None]
            )
            return [[shapes.rows(self._ledger, view, cycle) for cycle in knot] for knot in knots]

        return self._read(answer)


def _cycles(view: View, member: str) -> list[list[str]]:
    @cache
    def waits_for(key: str) -> list[str]:
        node = view.node(key)
        return node.blockers + node.parents if node else []

    *_, knot = graph.strong_components([member], waits_for)
    links = {key: set(waits_for(key)).intersection(knot) for key in knot}
    found: list[list[str]] = []
    for key in sorted(knot):
        while len(found) < _MOST_CYCLES and (
            path := graph.shortest_path(key, key, links.__getitem__)
        ):
            found.append(path[:-1])
            for waiter, awaited in pairwise(path):
                links[waiter].remove(awaited)
    return found
