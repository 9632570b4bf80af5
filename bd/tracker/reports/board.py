"""Issues by the state of their work, as a board shows them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import InvalidInput
from bd.model.filters import EVERYTHING, Filter
from bd.model.text import quoted
from bd.store.index.selection import ORDERS, Selection, order_for
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.issues.find import Find

if TYPE_CHECKING:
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
                parts = _parts(view, name, where._replace(text=None))
                end = start + limit if limit else 0
                keys, total = _first(parts, order, end, found)
                columns[name] = Column(shapes.rows(self._ledger, view, keys[start:]), total)
            return Board(columns, everything.count() if found is None else len(found))

        return self._read(answer, where.ids)


def _parts(view: View, column: str, where: Filter) -> list[Selection]:
    def in_status(*statuses: str, blocked: bool | None = where.blocked) -> Selection:
        wanted = where._replace(statuses=statuses, blocked=blocked)
        return Selection(view, wanted).listed(include_closed=False)

    if column == "ready":
        return [Selection(view, where._replace(statuses=())).ready()]
    if column == "blocked":  # marked as such, and then waiting for others
        return [in_status("blocked"), in_status("open", blocked=True)]
    return [in_status("in_progress", "hooked") if column == "claimed" else in_status(column)]


def _first(
    parts: list[Selection], order: Sequence[str], limit: int, among: set[str] | None
) -> tuple[list[str], int]:
    """The first keys of the parts, and how many there are in all."""
    if among is None:
        keys = [key for part in parts for key in part.keys(order, limit)]
        return keys[: limit or None], sum(part.count() for part in parts)
    keys = [key for part in parts for key in part.keys(order) if key in among]
    return keys[: limit or None], len(keys)
