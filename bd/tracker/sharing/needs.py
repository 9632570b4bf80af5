"""The one list of what needs a person."""

from __future__ import annotations

from collections.abc import Iterator

from bd.model import pools
from bd.model.filters import EVERYTHING
from bd.model.issue import Key
from bd.model.needs import LISTED_BY_ISSUE, NOTICE_KINDS, NeedKind, needs_of
from bd.model.values import canonical
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker import shapes
from bd.tracker.rows import NeedsYou, Row
from bd.tracker.sharing.conflicts import conflicts_of

# Each thing that a person must look at: its kind, its issue, and what tells it from others.
Snapshot = set[tuple[str, Key, str]]


def needs_you(ledger: Ledger, view: View, limit: int, since: Snapshot | None = None) -> NeedsYou:
    """With `since`, only what that snapshot lacks."""

    def first(kind: NeedKind) -> list[Row]:
        rows = shapes.rows(ledger, view, selections[kind].keys(ORDERS["priority"], limit))
        for row in rows:
            shapes.add_needs(view, row, [kind])
        return rows

    selections = {kind: Selection(view, EVERYTHING).needing(kind) for kind in LISTED_BY_ISSUE}
    conflicts, cycles = conflicts_of(view), view.all_cycles()
    troubled = pools.in_trouble(view.documents("pool"), view.now)
    if since is not None:
        new = snapshot(view) - since
        for kind, selection in selections.items():
            selection.among([key for own, key, _ in new if own == kind])
        conflicts = [it for it in conflicts if _thing("conflicts", "", it) in new]
        cycles = [it for it in cycles if _thing("cycles", "", sorted(it)) in new]
        troubled = [it for it in troubled if _thing("pools", "", _trouble(it)) in new]
    totals = {kind: selection.count() for kind, selection in selections.items()}
    return {
        "reviews": first("reviews"),
        "staged": first("staged"),
        "assigned": first("assigned"),
        "sent_back": first("sent_back"),
        "mentions": first("mentions"),
        "stranded": first("stranded"),
        "exhausted": first("exhausted"),
        "escalations": first("escalations"),
        "plans": first("plans"),
        "proposals": first("proposals"),
        "expired": first("expired"),
        "returning": first("returning"),
        "reverted": first("reverted"),
        "conflicts": conflicts[: limit or None],
        "cycles": [shapes.rows(ledger, view, cycle) for cycle in cycles[: limit or None]],
        "pools": troubled[: limit or None],
        "totals": {
            **totals,
            "conflicts": len(conflicts),
            "cycles": len(cycles),
            "pools": len(troubled),
        },
    }


def snapshot(view: View) -> Snapshot:
    return {_thing(*it) for it in _things(view)}


def _thing(kind: str, key: Key, mark: object) -> tuple[str, Key, str]:
    return kind, key, canonical(mark)


def _things(view: View) -> Iterator[tuple[str, Key, object]]:
    for key, told in view.unseen_notices.items():
        yield from ((it["kind"], key, it["id"]) for it in told)
    for kind in (it for it in LISTED_BY_ISSUE if it not in NOTICE_KINDS):
        for key in Selection(view, EVERYTHING).needing(kind).keys(ORDERS["id"]):
            issue = view.find(key)
            marks = (needs_of(issue).get(kind) if issue else None) or [view.strandings(key)]
            yield from ((kind, key, mark) for mark in marks)
    yield from (("conflicts", "", it) for it in conflicts_of(view))
    yield from (("cycles", "", sorted(it)) for it in view.all_cycles())
    troubled = pools.in_trouble(view.documents("pool"), view.now)
    yield from (("pools", "", _trouble(it)) for it in troubled)


def _trouble(pool: pools.PoolRow) -> object:
    return [pool["run"], pool.get("cause"), pool.get("refusal")]
