"""What has happened to an issue, as the fleet's page counts and lists it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile
from typing import Literal, NamedTuple, NotRequired, TypedDict, get_args

from bd.model import attempts, reviews
from bd.model.events import is_push, text_of, time_in
from bd.model.issue import Issue, OwnFields, Stamp
from bd.model.lifecycle import DEFAULT_CLOSE_REASON

# `closed` is a close as done, with no merge that bd knows of. `ran` is a run of an agent.
Closing = Literal["merged", "closed", "dropped"]
HappeningKind = Literal[Closing, "in_review", "sent_back", "failed", "asked", "claimed", "ran"]
KINDS: tuple[HappeningKind, ...] = get_args(HappeningKind)

_OF_EVENTS: dict[str, HappeningKind] = {
    "land": "in_review",
    "question": "asked",
    "plan": "asked",
    "claim": "claimed",
    "takeover": "claimed",
}


class Happening(NamedTuple):
    kind: HappeningKind
    at: int
    event: str  # its id. A close has none.


class HappeningRow(TypedDict):
    id: str
    title: str
    kind: HappeningKind
    at: Stamp
    event: str
    actor: str
    text: str
    failure: NotRequired[attempts.Failure]


def closing_of(issue: OwnFields) -> Closing | None:
    """How the issue is closed now, so one that was reopened counts as never closed."""
    if issue["status"] != "closed":
        return None
    if reviews.is_dropped(issue):
        return "dropped"
    for event in reversed(issue.get("events", ())):
        if event["type"] == "merged" or is_push(event):
            return "merged"
        if event["type"] in ("reopen", "reverted", "failure", "claim"):
            break
    return "closed"


def in_events(issue: OwnFields) -> Iterator[Happening]:
    for event in attempts.failures_in(issue.get("events", ())):
        yield Happening("failed", time_in(event, "at"), event["id"])
    for event in issue.get("events", ()):
        is_sent_back = event["type"] == "reject" and ("commit" in event or "feedback" in event)
        if kind := "sent_back" if is_sent_back else _OF_EVENTS.get(event["type"]):
            yield Happening(kind, time_in(event, "at"), event["id"])


def described(issue: Issue, kind: HappeningKind, event_id: str) -> HappeningRow:
    reason = issue.get("close_reason", "")
    row: HappeningRow = {
        "id": issue["id"],
        "title": issue["title"],
        "kind": kind,
        "at": issue.get("closed_at", issue["updated_at"]),
        "event": event_id,
        "actor": "",  # an issue does not say who closed it
        "text": "" if reason == DEFAULT_CLOSE_REASON else reason,
    }
    since = list(dropwhile(lambda it: it["id"] != event_id, issue.get("events", ())))
    if not since:
        return row
    event = since[0]
    # The reason for sending a change back is with the release that follows.
    texts = (text_of(issue, it) for it in since[: 2 if kind == "sent_back" else 1])
    row["text"] = "Submitted a plan." if event["type"] == "plan" else next(filter(None, texts), "")
    row["at"], row["actor"] = event.get("at", ""), event.get("actor", "")
    if kind == "failed":
        row["failure"] = failure = attempts.failure_of(issue, event)
        row["actor"] = failure["actor"]
    return row
