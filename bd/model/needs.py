"""The one answer to "why does this issue need a person?"."""

from __future__ import annotations

from typing import Literal, TypedDict, get_args

from bd.model import attempts, plans, proposals, questions, reviews, times
from bd.model.events import events_of, unsettled_revert
from bd.model.issue import Issue, Stamp, is_live
from bd.model.text import same_name

# These are for one person; see `notices`.
NoticeKind = Literal["sent_back", "assigned", "mentions"]
NOTICE_KINDS = get_args(NoticeKind)
# Older notices are not listed, so that a fresh clone or an import brings no flood.
OLDEST_NOTICE = 30 * times.DAY

# `needs_of` gives those that an issue's own fields tell, whoever asks. The index adds the notices,
# `expired`, which depends on the time, and `stranded` and `cycles`, which depend on other issues.
NeedKind = Literal[
    "reverted", "exhausted", "escalations", "plans", "proposals", "reviews", "staged", NoticeKind,
    "stranded", "expired", "conflicts", "returning", "cycles",
]  # fmt: skip
# Conflicts and cycles are listed as such, and not as the issues that have them.
LISTED_BY_ISSUE = [kind for kind in get_args(NeedKind) if kind not in ("conflicts", "cycles")]


class NoticeRow(TypedDict):
    """Who assigned an issue to you, sent it back or mentioned you, and in what words."""

    id: str
    kind: NoticeKind
    actor: str
    at: Stamp
    text: str  # it is empty for an assignment without a note


class Stranding(TypedDict):
    """An edge to a dropped issue. `bd dep remove WAITER DROPPED` removes it."""

    waiter: str  # the stranded issue, or an ancestor
    dropped: str


def needs_of(issue: Issue) -> dict[NeedKind, list[object]]:
    """Each kind of need that the issue has, with the things that a person must look at."""
    found: dict[NeedKind, list[object]] = {
        "conflicts": list(issue.get("conflicts", ())),
        "reverted": [revert] if (revert := unsettled_revert(issue)) else [],
        "proposals": [filed["id"]] if (filed := proposals.proposal_of(issue)) else [],
        **(_stops(issue) if is_live(issue) else {}),
        **_review(issue),
    }
    return {kind: things for kind, things in found.items() if things}


def brought_about(before: Issue | None, after: Issue, person: str | None) -> NeedKind | None:
    """The first kind of need in which a change has given the person something new to look at."""
    known = [thing for things in (needs_of(before) if before else {}).values() for thing in things]
    found = needs_of(after)
    if same_name(author_of(after), person):
        found.pop("reviews", None)
    new = (kind for kind, things in found.items() if any(it not in known for it in things))
    return next(new, None)


def author_of(issue: Issue) -> str | None:
    """Who landed the change in person, and so is not asked to review it."""
    if "landing" not in issue:
        return None
    taken = events_of(issue, "claim", "takeover", "take")[-1:]
    is_agents = any("pool" in it or it["type"] == "take" for it in taken)
    name = issue["landing"].get("actor")
    return name if isinstance(name, str) and not is_agents else None


def is_held_for_person(issue: Issue) -> bool:
    """Whether nobody is offered the issue until a person has answered or approved."""
    return questions.is_escalated(issue) or bool(proposals.proposal_of(issue))


def ways_on(stranding: Stranding) -> str:
    waiter, dropped = stranding["waiter"], stranding["dropped"]
    return (
        f"{dropped} was dropped. Go on without it (`bd dep remove {waiter} {dropped}`), "
        f"drop this too (`bd close {waiter} --not-planned`), or run `bd reopen {dropped}`"
    )


def _review(issue: Issue) -> dict[NeedKind, list[object]]:
    review = reviews.state_of_review(issue)
    if review is None or review["state"] == "accepted" or "is_stalled" in review:
        return {}
    version = [review["state"], issue.get("landing", {}).get("commit")]
    return {"staged" if review["state"] == "staged" else "reviews": [version]}


def _stops(issue: Issue) -> dict[NeedKind, list[object]]:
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
