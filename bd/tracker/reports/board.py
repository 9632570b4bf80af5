"""Issues by the state of their work, as a board shows them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, cast

from bd.errors import InvalidInput
from bd.model.filters import EVERYTHING, Filter, refuse_empty
from bd.model.states import Situation, State, state_of
from bd.model.text import quoted
from bd.store.index import words
from bd.store.index.selection import ORDERS, Selection, order_for
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.issues.find import Find
from bd.tracker.private_part import PrivatePart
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
    at_least: frozenset[str] = frozenset()  # the columns whose totals are only lower bounds


class Columns(Find):
    def columns(
        self,
        where: Filter = EVERYTHING,
        *,
        offsets: Mapping[str, int] | None = None,
        limit: int = 25,
        sort: str | None = None,
        most_counted: int = 0,
    ) -> Board:
        """The `.rows` and `.total` of `blocked`, `ready`, `claimed`, `in_review` and `closed`.

        With `offsets`, only the columns that it names. The filter's statuses are ignored. If its
        text has over `most_counted` matches, the totals of the columns `.at_least` are too low.
        """
        starts = dict.fromkeys(COLUMNS, 0) if offsets is None else offsets
        for name in starts.keys() - COLUMNS.keys():
            raise InvalidInput(f"{quoted(name)} is not a column", f"Use {', '.join(COLUMNS)}.")
        if min(limit, *starts.values(), 0) < 0:
            raise InvalidInput("A limit or offset cannot be negative", "Use a limit of 0 for all.")
        self._index_texts(where)

        def answer(view: View) -> Board:
            matches = _Matches(view, where._replace(statuses=()), most_counted)
            situations = matches.counted().listed(include_closed=False).situations()
            possible = situations
            if matches.is_cut:  # a match that was not counted may be in any situation
                possible = Selection(view, EVERYTHING).listed(include_closed=False).situations()
            columns, at_least = {}, set()
            for name, start in starts.items():
                state, order = cast(State, name), order_for(sort or COLUMNS[name], view.now)
                keys = _column(matches.all(), state, possible).keys(
                    order, limit and start + limit + 1
                )
                total = sum(count for it, count in situations.items() if state_of(it) == state)
                total = matches.counted().closed().count() if state == "closed" else total
                if matches.is_cut and limit and len(keys) > start + limit:
                    at_least.add(name)
                rows = shapes.rows(self._ledger, view, keys[start:][: limit or None])
                columns[name] = Column(rows, max(total, len(keys)))
            total = matches.counted().listed(include_closed=True).count()
            return Board(columns, total, frozenset(at_least))

        return self._read(answer, where.ids)

    def _index_texts(self, where: Filter) -> None:
        if where.text is not None and self._read(View.is_search_behind):
            self.search(where.text, limit=1)  # which indexes the new texts


class BoardReport(Columns, PrivatePart):
    """What only the board asks for."""

    def words_in_use(self, most: int) -> dict[str, list[str]]:
        return self._read(lambda view: words.in_use(view, most))

    def broad_search(self, where: Filter, limit: int, offset: int, most: int) -> Column | None:
        """A page of a search with over `most` matches, or None. Its total is a lower bound.

        Unclosed issues come first, by priority, and then the closed ones, the latest first.
        """
        self._index_texts(where)

        def answer(view: View) -> Column | None:
            matches, end = _Matches(view, where, most), offset + limit + 1
            if not matches.is_cut:
                return None
            keys = (
                matches.all().listed(include_closed=True).unclosed().keys(ORDERS["priority"], end)
            )
            if len(keys) < end:
                closed = matches.all().listed(include_closed=True).closed()
                keys += closed.keys(ORDERS["closed"], end - len(keys))
            counted = matches.counted().listed(include_closed=True).count() * (len(keys) == end)
            rows = shapes.rows(self._ledger, view, keys[offset:][:limit])
            return Column(rows, max(counted, len(keys)))

        return self._read(answer)


class _Matches:
    """A text search costs more than all the rest, so it runs once, and stops after `most`."""

    def __init__(self, view: View, where: Filter, most: int) -> None:
        self._view, self._text, self._rest = view, where.text, where._replace(text=None)
        self._keys: list[str] | None = None
        if where.text is not None:
            refuse_empty(where)
            self._keys = view.some_matches(where.text, most + 1 if most else -1)
        self.is_cut = 0 < most < len(self._keys or ())

    def counted(self) -> Selection:
        selection = Selection(self._view, self._rest)
        return selection if self._keys is None else selection.among(self._keys)

    def all(self) -> Selection:
        if self._text and self.is_cut:
            return Selection(self._view, self._rest).holding(self._text)
        return self.counted()


def _column(selection: Selection, state: State, situations: Mapping[Situation, int]) -> Selection:
    if state == "ready":
        return selection.ready()
    if state == "closed":
        return selection.closed()
    return selection.listed(include_closed=False).in_state(state, situations)
