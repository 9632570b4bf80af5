"""Notices: what someone has assigned to a person, sent back to them, or written about them.

They are derived from the issue, so they reach every clone. A notice ends when its person acts on
the issue. That they have only looked at it is known to their own clone alone.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bd.model.events import Act, add_event, added, events_of, for_agents, text_of, time_in
from bd.model.issue import Comment, Event, EventType, Issue, OwnFields, is_live
from bd.model.mentions import mentions_in, names_of
from bd.model.needs import NoticeKind
from bd.model.proposals import has_unapproved_text
from bd.model.text import folded, same_name

ASSIGN: EventType = "assign"
MENTION: EventType = "mention"


class Addressed(NamedTuple):
    kind: NoticeKind
    to: str  # as `names_of` spells it
    id: str
    actor: str
    at: int
    text: str
    # Several people may answer to one mention. These wrote it, or have acted on the issue since.
    not_for: tuple[str, ...] = ()

    def is_for(self, person: str) -> bool:
        return self.to in names_of(person) and folded(person) not in self.not_for


def notices_of(issue: OwnFields) -> list[Addressed]:
    return _notices(issue, issue.get("comments", ()))


def notices_brought(before: Issue | None, after: Issue) -> list[Addressed]:
    """Those that a change has added. It reads only the new comments."""
    known = {it.id for it in _notices(before, ())} if before else set()
    found = _notices(after, added(before or {}, after, "comments"))
    return [it for it in found if it.id not in known]


def _notices(issue: OwnFields, comments: Iterable[Comment]) -> list[Addressed]:
    if issue["status"] == "deleted":
        return []
    handed = filter(None, (_assignment(issue), _rejection(issue))) if is_live(issue) else ()
    found = [it for it in handed if it.to not in _acted_since(issue, it)]
    for it in _mentions(issue, comments):
        acted = _acted_since(issue, it)
        found.append(it._replace(not_for=tuple(sorted(n for n in acted if it.to in names_of(n)))))
    return found


def record(before: Issue, after: Issue, act: Act) -> None:
    """A field does not say who set it or when, so an event does."""
    name = after.get("assignee")
    is_told = "claim" in after or any(
        it["type"] == "release" for it in added(before, after, "events")
    )
    if name and not (same_name(name, before.get("assignee")) or is_told):
        add_event(after, act, ASSIGN, to=name)
    old, new = (mentions_in(it.get("description", "")) for it in (before, after))
    for name in sorted(new.keys() - old.keys()):
        add_event(after, act, MENTION, to=name)


def _assignment(issue: OwnFields) -> Addressed | None:
    if "assignee" not in issue or "claim" in issue:
        return None
    name = issue["assignee"]
    for event in reversed(events_of(issue, ASSIGN, "release", "claim", "takeover")):
        if same_name(event.get("to"), name):
            return _from_event("assigned", folded(name), event, text_of(issue, event))
        if event["type"] != "release":
            return None
    return _from_creation("assigned", folded(name), issue, "")


def _rejection(issue: OwnFields) -> Addressed | None:
    """It goes to the author of the change or the plan, until there is a new one or a new holder."""
    events = events_of(issue, "land", "plan", "reject", "approve", "claim", "takeover", "reopen")
    if not events or (verdict := events[-1])["type"] != "reject":
        return None
    made = events_of(issue, "land" if "commit" in verdict else "plan")
    author = made[-1].get("actor") if made else issue.get("assignee")
    if "commit" in verdict and not same_name(author, issue.get("assignee", author)):
        return None
    reason = text_of(issue, verdict)
    if "feedback" in verdict:  # its actor only ran the pass
        verdict = {**verdict, "actor": "its pull request"}
    return _from_event("sent_back", folded(author), verdict, reason) if author else None


def _mentions(issue: OwnFields, comments: Iterable[Comment]) -> Iterator[Addressed]:
    description = "" if has_unapproved_text(issue) else issue.get("description", "")
    for name, words in mentions_in(description).items():
        if edits := [it for it in events_of(issue, MENTION) if it.get("to") == name]:
            yield _from_event("mentions", name, edits[-1], words)
        elif first := _from_creation("mentions", name, issue, words):
            yield first
    for comment in for_agents(comments):  # agents see their owner's notices
        for name, words in mentions_in(comment["text"]).items():
            author, at = comment.get("author", ""), time_in(comment, "created_at")
            yield Addressed("mentions", name, comment["id"], author, at, words)


def _from_event(kind: NoticeKind, to: str, event: Event, text: object) -> Addressed:
    return Addressed(kind, to, event["id"], event.get("actor", ""), time_in(event, "at"), str(text))


def _from_creation(kind: NoticeKind, to: str, issue: OwnFields, text: str) -> Addressed | None:
    if "created_by" not in issue:
        return None
    return Addressed(kind, to, kind, issue["created_by"], time_in(issue, "created_at"), text)


def _acted_since(issue: OwnFields, notice: Addressed) -> set[str]:
    acts = [(it.get("actor", ""), time_in(it, "at")) for it in issue.get("events", ())]
    acts += [(it.get("author", ""), time_in(it, "created_at")) for it in issue.get("comments", ())]
    return {folded(notice.actor), *(folded(name) for name, at in acts if at > notice.at)}
