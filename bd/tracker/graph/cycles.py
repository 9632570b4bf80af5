"""Knots: issues that all wait for each other, in one cycle or in several."""

from __future__ import annotations

from typing import TYPE_CHECKING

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
            knots = view.knots(_MOST_CYCLES) + [[cycle] for cycle in view.cycles_through_peers()]
            return [
                [shapes.rows(self._ledger, view, cycle) for cycle in knot]
                for knot in knots[: limit or None]
            ]

        return self._read(answer)
