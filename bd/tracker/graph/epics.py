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
                    "epic": shapes.issue(self._ledger, view.issue(key)),
                    "total_children": total,
                    "closed_children": closed,
                    "eligible_for_close": 0 < closed == total,
                }
                for key, total, closed in selection.epic_progress(childless=childless)
                if 0 < closed == total or not eligible_only
            ]

        return self._read(answer)
