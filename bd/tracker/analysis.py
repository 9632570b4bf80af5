"""Questions about the whole graph of unclosed work."""

from __future__ import annotations

from bd.model.filters import EVERYTHING, Filter
from bd.model.values import Record
from bd.store.selection import ORDERS, Selection
from bd.store.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.finding import describe_cycles
from bd.tracker.results import Ordering, Page


class Analysis(TrackerBase):
    def order(self, where: Filter = EVERYTHING) -> Ordering:
        """Unclosed work in an order that can be executed. Issues of one `wave` can run at once."""
        from bd.tracker.workgraph import WorkGraph

        def answer(view: View) -> Ordering:
            work = WorkGraph(view)
            waves = work.schedule.waves()
            selection = Selection(view, where).listed(include_closed=False)
            keys = selection.among(work.work).keys(ORDERS["ready"], grouped=False)
            ordered = sorted((key for key in keys if key in waves), key=waves.__getitem__)
            rows = shapes.rows(self._ledger, view, ordered)
            return Ordering(
                (row | {"wave": waves[row["id"].lower()]} for row in rows),
                work.cycles(),
                [view.id_of(key) for key in keys if key in work.schedule.stuck],
            )

        ordering = self._read(answer)
        self._warn_of(ordering.cycles, len(ordering.stuck))
        return ordering

    def critical_path(self, reference: str | None = None) -> list[Record]:
        """The longest chain of unclosed work, or the longest that ends at one issue or epic.

        It goes by estimates. An issue without one counts as the median of those that have one.
        """
        from bd.tracker.workgraph import WorkGraph

        def answer(view: View) -> list[Record]:
            work = WorkGraph(view, whole=reference is not None)
            self._warn_of(work.cycles(), len(work.schedule.stuck))
            ends = None if reference is None else [view.resolve(reference)]
            return shapes.rows(self._ledger, view, work.critical_path(ends))

        return self._read(answer, [reference] if reference else [])

    def bottlenecks(self, where: Filter = EVERYTHING, *, limit: int = 10) -> Page:
        """The issues that most work waits on, with `frees`: how many wait for nothing else."""
        from bd.tracker.workgraph import WorkGraph

        def answer(view: View) -> Page:
            work = WorkGraph(view)
            selection = Selection(view, where).listed(include_closed=False).where("score > 0")
            selection.among(work.work)
            rows = shapes.rows(self._ledger, view, selection.keys(ORDERS["score"], limit))
            critical, frees = set(work.critical_path()), work.sole_blocker_counts()
            for row in rows:
                key = row["id"].lower()
                row.update(frees=frees[key], on_critical_path=key in critical)
            return Page(rows, selection.totals())

        return self._read(answer)

    def graph(self, reference: str | None = None, *, limit: int = 0) -> Record:
        """`nodes` and `edges` to draw: all unclosed work, an epic's, or what surrounds one issue.

        Nodes come in an order that can be executed; `total` counts them before any `limit`.
        """
        from bd.tracker.workgraph import WorkGraph

        def answer(view: View) -> Record:
            focus = None if reference is None else view.issue(reference)
            return WorkGraph(view, whole=focus is not None).picture(focus, limit)

        return self._read(answer, [reference] if reference else [])

    def _warn_of(self, cycles: list[list[str]], stuck: int) -> None:
        for message in describe_cycles(cycles):
            self._warn(message)
        if stuck:
            self._warn(f"Left out, as they are in a cycle or wait on one: {stuck:,} issues.")
