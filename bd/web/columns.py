"""The board's columns and the plain list, as the filters in the address narrow them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from bd import BdError, Filter, Tracker
from bd.model.issue import BEADS_STATUSES, STATUSES
from bd.tracker.reports.board import COLUMNS, Board, BoardReport, Column
from bd.tracker.rows import Row
from bd.web import filters

CARDS_A_PAGE = 25
ROWS_A_PAGE = 100
BLOCKERS_A_CARD = 2
_MOST_COUNTED = 2000  # matches of a search
# As a status of the list, each of these means the board's column.
_STATES = ("ready", "blocked")
_CLAIMABLE, _NEEDS_YOU = "claimable", "needs-you"

Given = Mapping[str, str]


class Slice(NamedTuple):
    """One page of a column. `key` is the parameter of the address that holds its number."""

    key: str
    issues: Sequence[object]
    total: int
    offset: int
    size: int
    is_at_least: bool = False  # whether there may be more than `total`

    @property
    def number(self) -> int:
        return self.offset // self.size + 1


def board(tracker: Tracker, given: Given) -> dict[str, object]:
    where, sort = filters.of(given), given.get("sort") or None

    def fetch(offsets: dict[str, int]) -> Board:
        return tracker.columns(
            where, offsets=offsets, limit=CARDS_A_PAGE, sort=sort, most_counted=_MOST_COUNTED
        )

    columns, total = _slices(COLUMNS, given, CARDS_A_PAGE, fetch)
    return {
        "columns": columns,
        "elsewhere": max(total - sum(column.total for column in columns), 0),
        "titles": _blocker_titles(tracker, columns),
        "menus": filters.menus(tracker),
    }


def listing(tracker: Tracker, given: Given) -> dict[str, object]:
    where, sort, status = filters.of(given), given.get("sort") or None, given.get("status", "")

    def fetch(offsets: dict[str, int]) -> Board:
        offset, is_plain = (
            offsets["page"],
            not sort and status not in (*_STATES, _CLAIMABLE, _NEEDS_YOU),
        )
        if where.text and is_plain:
            broad = BoardReport.of(tracker).broad_search(where, ROWS_A_PAGE, offset, _MOST_COUNTED)
            if broad:
                has_more = broad.total > offset + ROWS_A_PAGE
                return Board({"page": broad}, 0, frozenset(["page"] if has_more else []))
        return Board({"page": rows_from(offset)}, 0)

    def rows_from(offset: int) -> Column:
        if status in _STATES:
            found = tracker.columns(where, offsets={status: offset}, limit=ROWS_A_PAGE, sort=sort)
            return found.columns[status]
        if status == _CLAIMABLE:
            wanted = where._replace(statuses=())
            page = tracker.ready(
                wanted, claimable=True, limit=ROWS_A_PAGE, offset=offset, sort=sort or "ready"
            )
        elif status == _NEEDS_YOU:
            wanted = where._replace(statuses=(), needs_you=True)
            page = tracker.list(wanted, limit=ROWS_A_PAGE, offset=offset, sort=sort or "priority")
        elif where.text:
            page = tracker.search(where.text, where, limit=ROWS_A_PAGE, offset=offset, sort=sort)
        else:
            page = tracker.list(where, limit=ROWS_A_PAGE, offset=offset, sort=sort or "priority")
        return Column(page, page.total)

    [rows], _ = _slices(["page"], given, ROWS_A_PAGE, fetch)
    statuses = ["all", *_STATES, _CLAIMABLE, _NEEDS_YOU, *STATUSES, *BEADS_STATUSES]
    statuses += tracker.setting("status.custom")
    menus = {"status": {name: name for name in statuses}, **filters.menus(tracker)}
    return {"rows": rows, "menus": menus}


def offset_of(given: Given, key: str, size: int, total: int | None = None) -> int:
    """Where the page begins whose number the address has as `key`, or else the last page."""
    typed = given.get(key, "")
    number = int(typed) if typed.isdecimal() and len(typed) < 10 else 1
    return size * max(min(number, number if total is None else math.ceil(total / size)) - 1, 0)


def _slices(
    keys: Iterable[str], given: Given, size: int, fetch: Callable[[dict[str, int]], Board]
) -> tuple[list[Slice], int]:
    """The page of each column that the address asks for, and how many issues match."""
    wanted = {key: offset_of(given, key, size) for key in keys}
    found = fetch(wanted)
    offsets = {key: offset_of(given, key, size, it.total) for key, it in found.columns.items()}
    if offsets != wanted:  # a column has shrunk since the link was made
        found = fetch(offsets)
    columns = found.columns.items()
    slices = [
        Slice(key, it.rows, it.total, offsets[key], size, key in found.at_least)
        for key, it in columns
    ]
    return slices, found.total


def _blocker_titles(tracker: Tracker, columns: list[Slice]) -> dict[str, str]:
    cards = [cast(Row, issue) for column in columns for issue in column.issues]
    in_peers = (it for card in cards for it in card.get("peer_blockers", ()))
    titles = {it["id"].lower(): f"{it['title']} ({it['peer']['news']})" for it in in_peers}
    ids = {name for card in cards for name in card.get("blocked_by", ())[:BLOCKERS_A_CARD]}
    # A blocker whose file cannot be read has no title, and cards then show ids.
    with suppress(BdError):
        if own := sorted(ids - titles.keys()):
            titles |= {issue["id"]: issue["title"] for issue in tracker.list(Filter(ids=own))}
    return titles
