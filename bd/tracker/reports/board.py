"""Issues by the state of their work, as a board shows them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, cast

from bd.errors import InvalidInput
from bd.model.filters import EVERYTHING, Filter
from bd.model.states import State
from bd.model.text import quoted
from bd.store.index.selection import ORDERS, Selection, order_for
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.issues.find import Find
from bd.tracker.rows import Row

# Each column, with its usual order.
COLUMNS = {
    "blocked": "priority",
    "ready": "ready",
    "claimed": "priority",
    "in_review": "priority",
    "closed": "closed",
}


class Column(NamedTuple):
    rows: list[Row]
    total: int


class Board(NamedTuple):
    columns: dict[str, Column]
    total: int  # all that match, in a column or not


class Columns(Find):
    def columns(
        self,
        where: Filter = EVERYTHING,
        *,
        offsets: Mapping[str, int] | None = None,
        limit: int = 25,
        sort: str | None = None,
    ) -> Board:
        """The `.rows` and `.total` of `blocked`, `ready`, `claimed`, `in_review` and `closed`.

        With `offsets`, only the columns that it names. The filter's statuses are ignored.
        """
        starts = dict.fromkeys(COLUMNS, 0) if offsets is None else offsets
        for name in starts.keys() - COLUMNS.keys():
            raise InvalidInput(f"{quoted(name)} is not a column", f"Use {', '.join(COLUMNS)}.")
        if min(limit, *starts.values(), 0) < 0:
            raise InvalidInput("A limit or offset cannot be negative", "Use a limit of 0 for all.")
        if where.text is not None and self._read(View.is_search_behind):
            self.search(where.text, limit=1)  # which indexes the new texts

        def answer(view: View) -> Board:
            everything = Selection(view, where._replace(statuses=())).listed(include_closed=True)
            # A text search costs more than all the rest, so it runs once for all the columns.
            found = None if where.text is None else set(everything.keys(ORDERS["id"]))
            columns = {}
            for name, start in starts.items():
                order = order_for(sort or COLUMNS[name], view.now)
                chosen, end = _column(view, cast(State, name), where), start + limit if limit else 0
                if found is None:
                    keys, total = chosen.keys(order, end), chosen.count()
                else:
                    keys = [key for key in chosen.keys(order) if key in found]
                    total = len(keys)
                rows = shapes.rows(self._ledger, view, keys[start : end or None])
                columns[name] = Column(rows, total)
            return Board(columns, everything.count() if found is None else len(found))

        return self._read(answer, where.ids)


def _column(view: View, state: State, where: Filter) -> Selection:
    selection = Selection(view, where._replace(statuses=(), text=None))
    if state == "ready":
        return selection.ready()
    if state == "closed":  # the status alone decides, and most issues have it
        return selection.narrowed(Filter(statuses=[state]))
    return selection.listed(include_closed=False).in_state(state)
