"""Why no work is ready, and what to do about it."""

from __future__ import annotations

from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import PARENT
from bd.model.text import counted
from bd.model.values import Record
from bd.store.selection import Selection
from bd.store.view import View

_CAUSES = {
    "blocked": "blocked",
    "claimed": "claimed",
    "deferred": "deferred",
    "in_cycle": "in a cycle",
    "in_review": "in review",
    "other": "set aside or assigned to others",
}
# It is null for an epic without children.
_CHILDREN_ARE_CLOSED = f"""(
SELECT NOT max(child.live) FROM edges CROSS JOIN issues child ON child.key = source
WHERE target = issues.key AND kind = '{PARENT}' AND child.status != 'deleted'
)"""


def explain_idleness(view: View, where: Filter) -> Record:
    def unclosed(condition: str, *parameters: object) -> Selection:
        selection = Selection(view, where._replace(statuses=())).listed(include_closed=False)
        return selection.where(condition, *parameters)

    cause = f"""CASE
        WHEN NOT workable THEN 'not_work'
        WHEN type = 'epic' AND {int(not where.types)} THEN 'epic'
        WHEN in_cycle THEN 'in_cycle'
        WHEN status = 'in_progress' THEN 'claimed'
        WHEN blocked OR status = 'blocked' THEN 'blocked'
        WHEN hidden_until > {view.now} THEN 'deferred'
        WHEN status = 'in_review' THEN 'in_review'
        ELSE 'other' END"""
    totals = unclosed("1").totals(cause)
    epics, not_work = totals.pop("epic", 0), totals.pop("not_work", 0)
    expired = unclosed("claim IS NOT NULL AND takeover_at <= ?", view.now).count()
    finished = unclosed(f"type = 'epic' AND NOT blocked AND {_CHILDREN_ARE_CLOSED}").count()

    scope = "" if where == EVERYTHING else " that match"
    if totals:
        parts = [f"{totals[key]:,} {word}" for key, word in _CAUSES.items() if key in totals]
        whole = counted(sum(totals.values()), "unclosed issue")
        message = f"Nothing is ready. Of {whole}{scope}: {', '.join(parts)}."
    else:
        rest = [counted(epics, "epic")] if epics else []
        rest += [f"{not_work:,} that `ready` never lists, such as ephemeral ones"] * bool(not_work)
        apart = f", apart from {' and '.join(rest)}" if rest else ""
        message = f"Nothing is ready: there are no unclosed issues{scope}{apart}."
    return {
        **dict.fromkeys(_CAUSES, 0),
        **totals,
        "expired": expired,
        "message": message,
        "hint": _next_step(totals, expired, finished, is_filtered=bool(scope)),
    }


def _next_step(totals: dict[str, int], expired: int, finished: int, *, is_filtered: bool) -> str:
    steps = []
    if expired:
        steps.append(
            f"{counted(expired, 'lease has', 'leases have')} run out: "
            "take over with `bd reclaim` or `bd next --include-expired`."
        )
    if finished:
        steps.append(
            f"{counted(finished, 'epic has', 'epics have')} only closed children: "
            "run `bd epic close-eligible`."
        )
    if steps:
        return " ".join(steps)
    if "blocked" in totals or "in_cycle" in totals:
        return "Run `bd blocked` to see what holds work up, or `bd next --wait` to wait for it."
    if totals:
        return "Run `bd list` to see them, or `bd next --wait` to wait for work."
    first = "Use fewer filters" if is_filtered else "Add work with `bd create`"
    return f"{first}, or run `bd next --wait` to wait for some."
