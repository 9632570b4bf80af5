"""The board's columns and the plain list, as the filters in the address narrow them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bd import BdError, Filter, Page, Tracker
from bd.model.issue import BEADS_STATUSES, STATUSES
from bd.model.values import Record

if TYPE_CHECKING:
    from bd.tracker.rows import Row


CARDS_A_PAGE = 25
ROWS_A_PAGE = 100
BLOCKERS_A_CARD = 2
_MOST_CHOICES = 200

Given = Mapping[str, str]


class Slice(NamedTuple):
    """One page of a column. `key` is the parameter of the address that holds its number."""

    key: str
    issues: list[Row]
    total: int
    number: int
    size: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


def board(tracker: Tracker, given: Given) -> Record:
    where = _filter(given)

    def in_status(*statuses: str, blocked: bool | None = None) -> Filter:
        return where._replace(statuses=statuses, blocked=blocked)

    def fetch(key: str, limit: int, offset: int) -> Page:
        if key == "ready":
            return tracker.ready(where, limit=limit, offset=offset)
        if key == "blocked":
            return _blocked(tracker, where, limit, offset)
        wanted, sort = {
            "claimed": (in_status("in_progress", "hooked"), "priority"),
            "in_review": (in_status("in_review"), "priority"),
            "closed": (in_status("closed"), "closed"),
        }[key]
        return tracker.list(wanted, limit=limit, offset=offset, sort=sort)

    keys = ("blocked", "ready", "claimed", "in_review", "closed")
    columns = [_slice(key, given, CARDS_A_PAGE, partial(fetch, key)) for key in keys]
    shown = sum(column.total for column in columns)
    return {
        "columns": columns,
        "elsewhere": max(tracker.count(where)["count"] - shown, 0),
        "titles": _blocker_titles(tracker, columns),
        "choices": _choices(tracker),
    }


def listing(tracker: Tracker, given: Given) -> Record:
    where = _filter(given)._replace(statuses=_one(given, "status"))

    def fetch(limit: int, offset: int) -> Page:
        if where.text:
            return tracker.search(where.text, where, limit=limit, offset=offset)
        return tracker.list(where, limit=limit, offset=offset)

    statuses = ["all", *STATUSES, *BEADS_STATUSES, *tracker.setting("status.custom")]
    rows = _slice("page", given, ROWS_A_PAGE, fetch)
    return {"rows": rows, "choices": {"status": statuses, **_choices(tracker)}}


def _filter(given: Given) -> Filter:
    return Filter(
        text=given.get("q", "").strip() or None,
        under=given.get("project") or None,
        labels=_one(given, "label"),
        types=_one(given, "type"),
        assignee=given.get("assignee") or None,
    )


def _one(given: Given, name: str) -> list[str]:
    return [given[name]] if given.get(name) else []


def _slice(key: str, given: Given, size: int, fetch: Callable[[int, int], Page]) -> Slice:
    typed = given.get(key, "")
    number = max(int(typed), 1) if typed.isdecimal() and len(typed) < 10 else 1
    page = fetch(size, (number - 1) * size)
    last = max(math.ceil(page.total / size), 1)
    if number > last:  # the column has shrunk since the link was made
        number, page = last, fetch(size, (last - 1) * size)
    return Slice(key, page, page.total, number, size)


def _blocked(tracker: Tracker, where: Filter, limit: int, offset: int) -> Page:
    """Issues that someone marked as blocked, then open ones that wait for others."""
    marked = tracker.list(where._replace(statuses=["blocked"]), limit=limit, offset=offset)
    waiting = tracker.blocked(
        where._replace(statuses=["open"]), limit=limit, offset=max(offset - marked.total, 0)
    )
    return Page([*marked, *waiting][:limit], marked.by_status | waiting.by_status)


def _blocker_titles(tracker: Tracker, columns: list[Slice]) -> dict[str, str]:
    cards = (issue for column in columns for issue in column.issues)
    ids = sorted({name for card in cards for name in card.get("blocked_by", ())[:BLOCKERS_A_CARD]})
    # A blocker whose file cannot be read has no title, and cards then show ids.
    with suppress(BdError):
        if ids:
            return {issue["id"]: issue["title"] for issue in tracker.list(Filter(ids=ids))}
    return {}


def _choices(tracker: Tracker) -> Record:
    def in_use(field: str) -> list[str]:
        groups = tracker.count(by=field)["groups"]
        commonest = sorted(groups, key=lambda group: -group["count"])[:_MOST_CHOICES]
        return sorted({group["group"] for group in commonest} - {f"(no {field})"}, key=str.casefold)

    return {
        "project": projects(tracker),
        **{field: in_use(field) for field in ("label", "type", "assignee")},
    }


def projects(tracker: Tracker) -> dict[str, str]:
    """The titles of the unclosed epics that have children and no parent, by id."""
    epics = (entry["epic"] for entry in tracker.epics())
    return {epic["id"]: epic["title"] for epic in epics if "parent" not in epic}
