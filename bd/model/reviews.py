"""Where a change stands: in review, accepted or sent back, and then merged or dropped.

All of it is derived from the issue's `landing` and events.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal, NotRequired, TypedDict

from bd.errors import InvalidInput, Refused
from bd.model.events import Act, add_event, added, events_of
from bd.model.issue import Event, EventType, Issue, OwnFields, is_live
from bd.model.text import one_line

DEFAULT_DROP_REASON = "Not planned"
# On an issue or an ancestor, this label sends a change to review even under `bd work --merge`.
NEEDS_REVIEW = "needs-review"

_ENDS_ACCEPTANCE: tuple[EventType, ...] = ("land", "reject", "failure", "void", "reopen", "merged")


class ReviewState(TypedDict):
    # `staged` is merged into a side branch, and waits for that to reach the default branch.
    state: Literal["waiting", "accepted", "staged"]
    into: NotRequired[str]  # that side branch
    reviewer: NotRequired[str]  # who has accepted it, or last decided on an earlier version
    is_stalled: NotRequired[bool]  # its pull request was closed or refused, so it cannot be merged


class LineNote(TypedDict):
    path: str
    line: int  # in the new version of the file or, if `is_old`, in the old one
    text: str
    is_old: NotRequired[bool]


def acceptance(issue: OwnFields) -> Event | None:
    """The verdict that lets the change be merged, for as long as it stands."""
    events = (
        list(filter(_bears_on_acceptance, issue.get("events", ()))) if "landing" in issue else []
    )
    is_last = events and events[-1]["type"] == "accept"
    return events[-1] if is_last and issue["status"] in ("in_review", "in_progress") else None


def state_of_review(issue: OwnFields) -> ReviewState | None:
    """None unless the issue is in review, or a pool is merging its accepted change."""
    if issue["status"] != "in_review" and not acceptance(issue):
        return None
    if isinstance(into := issue.get("landing", {}).get("into"), str):
        return {"state": "staged", "into": into}
    found: ReviewState = {"state": "accepted" if acceptance(issue) else "waiting"}
    if verdicts := _verdicts(issue):
        found["reviewer"] = verdicts[-1].get("actor", "")
    if is_asked_about(issue):
        found["is_stalled"] = True
    return found


def is_asked_about(issue: OwnFields) -> bool:
    """Whether bd has asked a person about the pull request, as it now is."""
    events = events_of(issue, "land", "pull_request", "question")
    own = [it for it in events if it["type"] != "question" or "feedback" in it]
    return bool(own) and own[-1]["type"] == "question"


def ways_out_of_stall(name: str) -> str:
    return (
        f"Reopen the pull request, read `bd show {name}` and answer to have the work redone, "
        f"or run `bd close {name} --not-planned`."
    )


def refuse_if_stalled(issue: OwnFields) -> None:
    if is_asked_about(issue):
        message = f"{issue['id']} has no open pull request, so its change cannot be merged"
        raise Refused(message, ways_out_of_stall(issue["id"]))


def reviewer_behind(issue: OwnFields, comment: str | None) -> str | None:
    """Who sent the change back with this comment, unless its pull request did."""
    for verdict, release in pairwise(events_of(issue, "reject", "release")):
        is_persons = verdict["type"] == "reject" and "feedback" not in verdict
        if is_persons and (release.get("cause"), release.get("comment")) == ("rejected", comment):
            return verdict.get("actor")
    return None


def wants_review(issue: OwnFields, ancestors: Iterable[OwnFields]) -> bool:
    """Whether a pool may merge the issue's next change only once a person has accepted it."""
    is_asked = any(NEEDS_REVIEW in it.get("labels", ()) for it in (issue, *ancestors))
    return is_asked or bool(_verdicts(issue))


def accept(issue: Issue, act: Act, commit: str, edits: str, note: str | None) -> None:
    """`edits` is a hash of the change that a clean rebase does not alter."""
    if act.job:
        raise Refused(f"Only a person can accept {issue['id']}", "Go on with your own issue.")
    refuse_if_stalled(issue)
    earlier = acceptance(issue)
    if not earlier or (earlier.get("commit"), earlier.get("edits")) != (commit, edits):
        add_event(issue, act, "accept", commit=commit, edits=edits, note=note or None)


def with_notes(reason: str, notes: Sequence[LineNote]) -> str:
    """One text for the next attempt, of a reason and notes on lines."""
    lines = [
        f"{one_line(it['path'])}:{it['line']}{' (before the change)' * it.get('is_old', False)}: "
        + it["text"].strip()
        for it in notes
        if it["text"].strip()
    ]
    if not (reason.strip() or lines):
        raise InvalidInput("A rejection needs a reason", "Say what should change.")
    return "\n\n".join(filter(None, [reason.strip(), *lines])) if lines else reason


def return_to_review(before: Issue, after: Issue) -> None:
    """If a pool lets go of an accepted change that it has found no fault in, it is in review."""
    if (before["status"], after["status"]) != ("in_progress", "open") or not acceptance(before):
        return
    if not any(it["type"] in ("failure", "reject") for it in added(before, after, "events")):
        after.update({"status": "in_review", "assignee": before["landing"].get("actor", "")})


def keep_through_deferral(before: Issue, after: Issue) -> None:
    """A deferral puts off a change's review or its merge. It must not have the work done again."""
    if "landing" not in before or after.get("landing") != before["landing"]:
        return
    if (before["status"], after["status"]) == ("deferred", "open"):
        after["status"] = "in_review"
    elif after["status"] == "deferred" and after.get("defer_until") and is_live(before):
        after["status"] = "in_review"  # a deferred issue would be ready once the date has come


def unmerged_commit(issue: OwnFields) -> str | None:
    """The last commit of finished work that waits for review, for a pool or for a retry."""
    is_set_aside = is_live(issue) and issue["status"] not in ("open", "in_progress")
    if "landing" in issue and (is_set_aside or state_of_review(issue)):
        return str(issue["landing"].get("commit")) if issue["landing"].get("commits") else None
    if "claim" in issue or not is_live(issue):
        return None
    events = _since_reopened(issue)
    is_pools = any("pool" in it for it in events)
    works = [it for it in events if it["type"] in ("land", "finished") and "commit" in it]
    return str(works[-1]["commit"]) if works and is_pools else None


def close_as_merged(issue: Issue, branch: str, commits: Sequence[str], how: str = "") -> None:
    """Close the issue, since these commits of its work are on `branch`. `how` ends the reason."""
    reason = f"Merged into {branch} as {commits[-1][:10]}"
    issue.update({"status": "closed", "close_reason": f"{reason}, {how}" if how else reason})
    issue["commits"] = [*issue.get("commits", ()), *commits]


def drop(issue: Issue, act: Act, reason: str | None) -> None:
    """Close the issue as not planned."""
    issue.update({"status": "closed", "close_reason": reason or DEFAULT_DROP_REASON})
    issue["closed_at"] = act.stamp
    add_event(issue, act, "drop", closed_at=act.stamp)


def is_dropped(issue: OwnFields) -> bool:
    drops = events_of(issue, "drop") if issue["status"] == "closed" else ()
    return any(it.get("closed_at") == issue.get("closed_at") for it in drops)


def _verdicts(issue: OwnFields) -> list[Event]:
    """People's decisions on the issue's changes. The rejection of a plan names no commit."""
    events = (it for it in _since_reopened(issue) if "feedback" not in it)  # from a pull request
    return [it for it in events if it["type"] in ("accept", "reject") and "commit" in it]


def _bears_on_acceptance(event: Event) -> bool:
    """A claim that names a branch is for new work. One that only merges names none."""
    is_new_work = event["type"] in ("claim", "takeover") and "branch" in event
    return is_new_work or event["type"] in ("accept", *_ENDS_ACCEPTANCE)


def _since_reopened(issue: OwnFields) -> list[Event]:
    """A dropped issue that is reopened goes on where it was, since its branch is still there."""
    events, start, dropped = issue.get("events", []), 0, False
    for at, event in enumerate(events, 1):
        if event["type"] in ("reverted", "merged") or (event["type"] == "reopen" and not dropped):
            start = at
        dropped = event["type"] == "drop" or (dropped and event["type"] != "reopen")
    return events[start:]
