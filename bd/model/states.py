"""The one answer to "what state is this issue in?", for lists, the graph, totals and the board."""

from typing import Literal, NamedTuple

from bd.model.issue import SETTLED

State = Literal["ready", "blocked", "deferred", "claimed", "in_review", "closed", "open"]


class Situation(NamedTuple):
    """All that an issue's state depends on."""

    status: str
    is_blocked: bool = False  # by other issues, dropped ones too
    is_hidden: bool = False  # by its own deferral or an ancestor's
    is_workable: bool = True
    is_epic: bool = False
    is_in_cycle: bool = False
    is_held_for_person: bool = False  # by a question, or as a proposal


def waits_only_for_person(situation: Situation) -> bool:
    otherwise = state_of(situation._replace(is_held_for_person=False))
    return situation.is_held_for_person and otherwise == "ready"


def state_of(situation: Situation) -> State:
    """`open` is what no issue or date holds up, and yet is not offered as work, such as an epic."""
    status = situation.status
    if status in SETTLED:
        return "open" if status == "pinned" else "closed"
    if status in ("in_progress", "hooked"):
        return "claimed"
    if status == "in_review":
        return "in_review"
    if situation.is_hidden and status != "blocked":
        return "deferred"
    if situation.is_blocked or status == "blocked":
        return "blocked"
    # A deferral whose date has passed is over.
    is_offered = status in ("open", "deferred") and situation.is_workable and not situation.is_epic
    return "ready" if is_offered and not situation.is_held_for_person else "open"
