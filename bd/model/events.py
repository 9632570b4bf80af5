"""The append-only parts of an issue: comments and events, and who makes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Unpack

from bd.errors import InvalidInput
from bd.model import ids, times
from bd.model.issue import Comment, Event, EventDetails, EventType, Issue, OwnFields
from bd.model.values import Document, without_none


class _Names(NamedTuple):
    actor: str
    worker: str
    explicit_worker: bool = False


class Identity(_Names):
    """Who acts. The worker tells apart agents that share a name."""

    # In a worktree that was moved: the claims that it held then, each with its former worker id.
    inherited: Mapping[str, str] = {}
    # Whether a worker id is that of a worktree of the same clone.
    shares_clone_with: Callable[[str], bool] = staticmethod(lambda worker: False)


class Act(NamedTuple):
    """The circumstances of one change."""

    who: Identity
    now: int
    operation: str
    force: bool = False
    job: str | None = None  # in a job of `bd work`, the id of that job's issue

    @property
    def stamp(self) -> str:
        return times.to_stamp(self.now)


def add_event(issue: Issue, act: Act, kind: EventType, **details: Unpack[EventDetails]) -> Event:
    event: Event = {
        "id": ids.random_token(),
        "type": kind,
        "at": act.stamp,
        "actor": act.who.actor,
        "worker": act.who.worker,
        **without_none(details),
    }
    issue["events"] = [*issue.get("events", ()), event]
    return event


def add_comment(issue: Issue, act: Act, text: str, author: str | None = None) -> Comment:
    if not text.strip():
        raise InvalidInput("A comment cannot be empty", "Give its text.")
    comment: Comment = {
        "id": ids.random_token(),
        "author": author or act.who.actor,
        "created_at": act.stamp,
        "text": text,
    }
    issue["comments"] = [*issue.get("comments", ()), comment]
    return comment


def for_agents(comments: Iterable[Comment]) -> list[Comment]:
    """Without those by outsiders on a forge, which are only for people to read."""
    return [comment for comment in comments if not comment.get("is_outside")]


def is_push(event: Event) -> bool:
    # Ledgers of format 2 and earlier also record a begun push as a checkpoint with this note.
    is_marked = event["type"] == "checkpoint" and event.get("note") == "merging"
    return event["type"] == "push" or is_marked


def events_of(issue: OwnFields, *kinds: EventType) -> list[Event]:
    return [event for event in issue.get("events", ()) if event["type"] in kinds]


def unsettled_revert(issue: OwnFields) -> Event | None:
    """The event that says that a closed issue's work was reverted, until someone decides on it."""
    events = events_of(issue, "reverted", "revert_settled") if issue["status"] == "closed" else []
    is_last = events and events[-1]["type"] == "reverted"
    return events[-1] if is_last and events[-1].get("closed_at") == issue.get("closed_at") else None


def text_of(issue: OwnFields, event: Event) -> str:
    """The comment that the event points to, or else its note."""
    texts = (it["text"] for it in issue.get("comments", ()) if it["id"] == event.get("comment"))
    return next(texts, event.get("note") or "")


def time_in(event: Document, detail: str) -> int:
    """A time among an event's details, or 0. Those are stored unchecked, so may be anything."""
    try:
        return times.to_instant(str(event.get(detail)))
    except ValueError:
        return 0


def added(before: Document, after: Document, field: str) -> list[Any]:
    """The comments or events that `after` has and `before` lacks."""
    known = {entry["id"] for entry in before.get(field, ())}
    return [entry for entry in after.get(field, ()) if entry["id"] not in known]
