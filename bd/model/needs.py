"""The one answer to "why does this issue need a person?"."""

from __future__ import annotations

from typing import Literal

from bd.model import attempts, plans, proposals, questions
from bd.model.events import events_of, unsettled_revert
from bd.model.issue import Issue, is_live

# An issue's own fields tell all of these but two. `expired` depends on the time, and `cycles` on
# other issues, so the index adds those.
Need = Literal[
    "exhausted", "escalations", "plans", "proposals", "expired", "returning", "reverted",
    "conflicts", "cycles",
]  # fmt: skip


def needs_of(issue: Issue) -> dict[Need, list[object]]:
    """Each kind of need that the issue has, with the things that a person must look at."""
    found: dict[Need, list[object]] = {
        "conflicts": list(issue.get("conflicts", ())),
        "reverted": [revert] if (revert := unsettled_revert(issue)) else [],
        "proposals": [filed["id"]] if (filed := proposals.proposal_of(issue)) else [],
        **(_stops(issue) if is_live(issue) else {}),
    }
    return {kind: things for kind, things in found.items() if things}


def brought_about(before: Issue | None, after: Issue) -> Need | None:
    """The first kind of need in which a change has given a person something new to look at."""
    known = [thing for things in (needs_of(before) if before else {}).values() for thing in things]
    new = (
        kind for kind, things in needs_of(after).items() if any(it not in known for it in things)
    )
    return next(new, None)


def _stops(issue: Issue) -> dict[Need, list[object]]:
    """Why unclosed work cannot go on. A graver reason stands for the lesser ones."""
    asked = questions.open_questions(issue)
    question_ids: list[object] = [question["id"] for question in asked]
    if attempts.is_out_of_attempts(asked):
        return {"exhausted": question_ids}
    plan: list[object] = []
    if plans.awaits_approval(issue):
        plan = [[issue["plan"].get("hash"), len(events_of(issue, "plan"))]]
    if asked or plan:
        return {"escalations": question_ids, "plans": plan}
    is_returning = attempts.keeps_coming_back(issue) and issue["status"] != "in_review"
    return {"returning": [issue["id"]] if is_returning else []}
