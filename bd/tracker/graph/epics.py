"""The progress of epics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.model.filters import EVERYTHING, Filter
from bd.store.index.selection import Selection
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.tracker.rows import EpicProgress


class Epics(TrackerBase):
    def epics(
        self,
        where: Filter = EVERYTHING,
        *,
        within: str | None = None,
        eligible_only: bool = False,
        childless: bool = False,
    ) -> list[EpicProgress]:
        """The progress of each unclosed epic that has children, and with `childless` of all."""

        def answer(view: View) -> list[EpicProgress]:
            selection = Selection(view, where).listed(include_closed=False).within(within)
            return [
                {
                    "epic": shapes.issue(self._ledger, view.issue(it.key)),
                    "total_children": it.total,
                    "closed_children": it.closed,
                    "dropped_children": it.dropped,
                    "eligible_for_close": it.is_complete,
                }
                for it in selection.epic_progress(childless=childless)
                if it.is_complete or not eligible_only
            ]

        return self._read(answer)
