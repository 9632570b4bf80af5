"""What an issue's events say about the changes that jobs have made for it.

A *change* is the difference from a base commit to a tip. Two events let a later pool, in any
clone, go on where an earlier one ended:

- `finished`: the change is complete, and a fault outside the work kept it from being delivered.
- `push`: a push of the change to the target was begun. It may or may not have arrived.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, NotRequired, TypedDict

from bd.model import proposals, questions
from bd.model.events import events_of, is_push
from bd.model.issue import Event, EventType, Issue, OwnFields
from bd.model.text import listed

# After one of these, an agent must look at the work again before it is delivered.
_JUDGEMENTS = ("failure", "reject", "reopen", "reverted", "land", *questions.CLOSING)
_FRESH_STARTS: tuple[EventType, ...] = ("reopen", "reverted")


class Obstacle(NamedTuple):
    """Why a change may not be delivered now."""

    message: str
    is_fault: bool = False  # of the work, so that it counts as an attempt


class ChangedFile(TypedDict):
    path: str
    status: str  # added, deleted, renamed or modified
    added: int  # lines
    removed: int
    old_path: NotRequired[str]
    mode: NotRequired[str]  # as in "100644 → 100755", unless it is that of a plain file
    patch: NotRequired[str]  # its hunks, from the first `@@` line on
    left_out: NotRequired[Literal["binary", "huge"]]  # why it has no patch


def last_judgement(issue: OwnFields) -> str:
    """The id of the latest event that judged the issue's work, or "" if there is none."""
    judged = (it["id"] for it in reversed(issue.get("events", ())) if _is_judgement(it))
    return next(judged, "")


def last_fresh_start(issue: OwnFields) -> str:
    """The id of the event by which the issue was last reopened, or "" if there is none."""
    return next((it["id"] for it in reversed(events_of(issue, *_FRESH_STARTS))), "")


def finished(issue: OwnFields) -> Event | None:
    """The event of a finished change that nobody has judged since."""
    for event in reversed(issue.get("events", ())):
        if event["type"] == "finished" or _is_judgement(event):
            return event if event["type"] == "finished" and commits_in([event]) else None
    return None


def pushes_begun(issue: OwnFields) -> list[str]:
    """The commits that a pool began to push since the issue was last closed or landed."""
    begun = commits_in(filter(is_push, _since(issue, (*_FRESH_STARTS, "land"))))
    return [sha for sha in begun if sha not in issue.get("commits", ())]


def pushed_as(issue: OwnFields, tip: str) -> list[str]:
    """The commits as which a pool has ever begun to push the change that ends in `tip`."""
    return commits_in(it for it in events_of(issue, "push") if it.get("tip") == tip)


def merged_tips(issue: OwnFields) -> list[str]:
    """The tips of the changes that were merged before the issue was reopened, by a squash too."""
    events = issue.get("events", [])
    end = max((at for at, it in enumerate(events) if it["type"] == "merged"), default=0)
    # A forge merges only what was pushed to the pull request.
    heads = commits_in(it for it in events[:end] if it["type"] == "pull_request")
    return heads or commits_in(it for it in events[:end] if it["type"] in ("land", "accept"))


def rejected(issue: OwnFields) -> list[str]:
    """The tips that a reviewer has sent back since the issue was last closed."""
    return commits_in(it for it in _since(issue, _FRESH_STARTS) if it["type"] == "reject")


def is_just_rejected(issue: OwnFields) -> bool:
    """Whether the present claim is the first since a reviewer sent the work back."""
    since = _since(issue, ("reject",))
    return bool(rejected(issue)) and sum(it["type"] in ("claim", "takeover") for it in since) == 1


def sent_back(issue: OwnFields) -> list[str]:
    """The tips of failed attempts, since a person last answered or reopened the issue."""
    recent = _since(issue, (*_FRESH_STARTS, *questions.CLOSING))
    return commits_in(it for it in recent if it["type"] == "failure")


def bases(issue: OwnFields) -> list[str]:
    """Commits that the target once had, as jobs on this issue saw it in any clone."""
    lists = (event.get("bases") for event in _since(issue, _FRESH_STARTS))
    return hashes(sha for named in lists if isinstance(named, list) for sha in named)


def earlier_branches(issue: OwnFields) -> list[str]:
    """The branches that claims other than the present one have named, the latest first."""
    present = issue["claim"]["id"] if "claim" in issue else None
    earlier = (it for it in events_of(issue, "claim", "takeover") if it.get("claim") != present)
    names = (event.get("branch") for event in reversed(list(earlier)))
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


def obstacle_to(issue: Issue, blockers: list[str], is_deferred: bool) -> Obstacle | None:
    """Why the change of a claimed issue is not wanted now, if it is not."""
    if blockers:
        return Obstacle(f"It now waits for {listed(blockers)}")
    if questions.is_escalated(issue):
        return Obstacle("It now has an open question")
    if proposals.is_held_by_forge(issue):
        return Obstacle("It has changed on the forge, and waits for a person")
    return Obstacle("It is now deferred") if is_deferred else None


def commits_in(events: Iterable[Event]) -> list[str]:
    return hashes(event.get("commit") for event in events)


def hashes(details: Iterable[object]) -> list[str]:
    """An event's details are stored unchecked, so they may hold anything."""
    return [sha for sha in map(str, details) if re.fullmatch("[0-9a-f]{40,64}", sha)]


def _is_judgement(event: Event) -> bool:
    return event["type"] in _JUDGEMENTS and event.get("cause") != "expired"


def _since(issue: OwnFields, kinds: tuple[str, ...]) -> list[Event]:
    events = issue.get("events", [])
    starts = (place for place, it in enumerate(events, 1) if it["type"] in kinds)
    return events[max(starts, default=0) :]
