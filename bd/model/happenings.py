"""What has happened to an issue, as the fleet's page counts and lists it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, NotRequired, TypedDict, get_args

from bd.model import attempts, reviews
from bd.model.events import events_of, is_push, text_of, time_in
from bd.model.issue import Event, Issue, OwnFields, Stamp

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
    events = issue.get("events", [])
    place = next((at for at, it in enumerate(events) if it["id"] == event_id), None)
    names = issue["id"], issue["title"], kind
    if place is None:
        at, reason = issue.get("closed_at", issue["updated_at"]), issue.get("close_reason", "")
        return _row(*names, at, "", issue.get("assignee", ""), "" if reason == "Closed" else reason)
    event = events[place]
    # The reason for sending a change back is with the release that follows.
    said = events[place + 1 : place + 2] if kind == "sent_back" else []
    text = _words(issue, event) or "".join(text_of(issue, it) for it in said)
    row = _row(*names, event.get("at", ""), event["id"], event.get("actor", ""), text)
    if kind == "failed":
        row["failure"] = failure = attempts.failure_of(issue, event)
        row["actor"] = failure["actor"]
    return row


def _words(issue: Issue, event: Event) -> str:
    if event["type"] == "plan":
        return "A plan awaits approval." if event == events_of(issue, "plan")[-1] else "A plan."
    return text_of(issue, event)


def _row(
    name: str, title: str, kind: HappeningKind, at: Stamp, event: str, actor: str, text: str
) -> HappeningRow:
    return {
        "id": name,
        "title": title,
        "kind": kind,
        "at": at,
        "event": event,
        "actor": actor,
        "text": text,
    }
