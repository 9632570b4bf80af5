"""The one answer to "what next": the ready work that `next` takes, and why it leaves the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bd.errors import Refused
from bd.model import attempts, config, questions, times
from bd.model.events import Identity, time_in
from bd.model.filters import Filter, many
from bd.model.issue import NEEDS_HUMAN, Key
from bd.model.scopes import Reserved, scope_of
from bd.model.states import waits_only_for_person
from bd.model.text import listed, one_line, same_name
from bd.store.index.selection import ORDERS, Selection, aged_order, returned_last
from bd.store.index.view import View
from bd.store.local.session import Session

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow, PassedOver


_FIRST_LOOK = 100


def claimable_for(
    view: View, where: Filter, actor: str, include_expired: bool = False
) -> Selection:
    selection = _offered(view, where, actor, include_expired)
    reserved = Reserved(view.scopes_under_way())
    if not reserved:
        return selection
    return selection.without_scopes(lambda scope: any(reserved.rivals(scope)))


def next_order(view: View, who: Identity) -> list[str]:
    step = config.setting(view.config, "next.lift_after")
    order = ORDERS["ready"] if step == "never" else aged_order(view.now, times.parse_duration(step))
    return [returned_last(who, view.now - attempts.JUST_RETURNED), *order]


def candidates(view: View, where: Filter, who: Identity, include_expired: bool) -> Iterator[Key]:
    """What `next` may take, the best first. None overlaps work under way, or an earlier one."""
    selection, order = _offered(view, where, who.actor, include_expired), next_order(view, who)
    reserved = Reserved(view.scopes_under_way())
    held_back: set[tuple[str, ...]] = set()
    # Sorting only the first few is much quicker, and they nearly always do.
    for limit, offset in ((_FIRST_LOOK, 0), (0, _FIRST_LOOK)):
        found = selection.new_scopes(order, limit, offset)
        for key, scope in found:
            if scope in held_back or any(reserved.rivals(scope)):
                held_back.add(scope)
            else:
                reserved.add(key, scope)
                yield key
        if len(found) < limit:
            return


def count_passed_over(view: View, where: Filter) -> dict[str, int]:
    """How many ready issues `next` leaves alone whoever asks, by the first reason that fits."""

    def unescalated() -> Selection:
        return Selection(view, _unescalated(where)).startable().without_proposals()

    reserved = Reserved(view.scopes_under_way())
    ready = Selection(view, where._replace(statuses=())).startable().count()
    offered, unpaused = unescalated().count(), unescalated().paused(False)
    due = unpaused.count()
    if reserved:
        unpaused.without_scopes(lambda scope: any(reserved.rivals(scope)))
    return {"needs_human": ready - offered, "retry": offered - due, "scope": due - unpaused.count()}


def mark_passed_over(session: Session, view: View, rows: Iterable[AnyRow]) -> None:
    """Give `passed_over` to each issue that could start, but that `next` would not take."""
    ready = [
        row
        for row in rows
        if row["state"] == "ready"
        or (row["state"] == "open" and waits_only_for_person(view.situation(row["id"])))
    ]
    reserved = Reserved(view.scopes_under_way() if any("scope" in row for row in ready) else ())
    for row in ready:
        if why := _passed_over(session, row, reserved, view.now):
            row["passed_over"] = why


def _passed_over(session: Session, row: AnyRow, reserved: Reserved, now: int) -> PassedOver | None:
    if questions.is_escalated(row):
        return {"reason": "needs_human", "message": f"it waits for a person ({NEEDS_HUMAN})"}
    if "proposal" in row:
        message = f"it waits for `bd approve {row['id']}`"
        return {"reason": "needs_human", "message": message}
    if "attempts" in row and (left := time_in(row["attempts"], "retry_at") - now) > 0:
        message = f"it failed, and is tried again in {times.spoken(left)}"
        return {"reason": "retry", "message": message, "until": row["attempts"]["retry_at"]}
    if rivals := sorted(set(reserved.rivals(scope_of(row)))):
        message = f"its scope overlaps that of {listed(rivals, 3)}"
        return {"reason": "scope", "message": message, "issues": rivals}
    if "assignee" in row and not same_name(row["assignee"], _actor(session)):
        return {"reason": "assigned", "message": f"it is assigned to {one_line(row['assignee'])}"}
    return None


def _actor(session: Session) -> str | None:
    try:
        return session.who.actor
    except Refused:  # reading needs no name
        return None


def _offered(view: View, where: Filter, actor: str, include_expired: bool) -> Selection:
    selection = Selection(view, _unescalated(where)).startable(include_expired=include_expired)
    return selection.without_proposals().free_for(actor).paused(False)


def _unescalated(where: Filter) -> Filter:
    passed_over = [] if NEEDS_HUMAN in many(where.labels) else [NEEDS_HUMAN]
    return where._replace(statuses=(), without_labels=[*many(where.without_labels), *passed_over])
