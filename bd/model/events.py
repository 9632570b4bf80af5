"""The append-only parts of an issue: comments and events, and who makes them."""

from typing import Any, NamedTuple

from bd.errors import InvalidInput
from bd.model import ids, times
from bd.model.issue import Issue
from bd.model.values import Record


class Identity(NamedTuple):
    """Who acts. The worker tells apart agents that share a name."""

    actor: str
    worker: str
    explicit_worker: bool = False


class Act(NamedTuple):
    """The circumstances of one change."""

    who: Identity
    now: int
    operation: str
    force: bool = False

    @property
    def stamp(self) -> str:
        return times.to_stamp(self.now)


def add_event(issue: Issue, act: Act, kind: str, **details: Any) -> Record:
    event = {
        "id": ids.random_token(),
        "type": kind,
        "at": act.stamp,
        "actor": act.who.actor,
        "worker": act.who.worker,
        **{key: value for key, value in details.items() if value is not None},
    }
    issue["events"] = [*issue.get("events", ()), event]
    return event


def add_comment(issue: Issue, act: Act, text: str, author: str | None = None) -> Record:
    if not text.strip():
        raise InvalidInput("A comment cannot be empty", "Give its text.")
    comment = {
        "id": ids.random_token(),
        "author": author or act.who.actor,
        "created_at": act.stamp,
        "text": text,
    }
    issue["comments"] = [*issue.get("comments", ()), comment]
    return comment


def events_of(issue: Issue, *kinds: str) -> list[Record]:
    return [event for event in issue.get("events", ()) if event["type"] in kinds]


def added(before: Issue, after: Issue, field: str) -> list[Record]:
    """The comments or events that `after` has and `before` lacks."""
    known = {entry["id"] for entry in before.get(field, ())}
    return [entry for entry in after.get(field, ()) if entry["id"] not in known]
