"""An issue's comments, events and changes as one story, oldest first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bd.model import pull_request_rows, times
from bd.model.fields import IMPLIED_FIELDS, PROSE_FIELDS
from bd.model.issue import BLOCKS, NEEDS_HUMAN, PARENT, as_issue, edge_kind
from bd.model.values import Document, Record

_PLAIN_FIELDS = {
    "title": "title",
    "priority": "priority",
    "issue_type": "type",
    "assignee": "assignee",
    "estimated_minutes": "estimate",
    "due_at": "due date",
}
# These fields change with the status, so they get no words of their own.
_UNSPOKEN = (*IMPLIED_FIELDS, "status", "close_reason", "delete_reason", "commits")
# The words for these events already cover the change of status, or of the label `needs-human`.
_TELL_OF_STATUS = ("claim", "takeover", "release", "land")
_TELL_OF_LABEL = ("question", "answer", "dismiss")
_TOLD_BY_FIELDS = ("drop", "assign", "mention")
_EVENT_WORDS = {
    "claim": "claimed it",
    "takeover": "took over the claim",
    "release": "released it",
    "claim_lost": "lost a claim in a merge",
    "forced": "used force",
    "plan": "submitted a plan",
    "approve": "approved the plan",
    "reject": "rejected the plan",
    "land": "put its change in review",
    "accept": "accepted the change",
    "void": "voided the acceptance",
    "dispatch": "dispatched it",
    "take": "took the ticket",
    "launch_failed": "could not launch its worker",
    "launch_ended": "saw its worker end",
    "stage": "reached a stage",
    "checkpoint": "recorded a checkpoint",
    "finished": "kept a finished change for later delivery",
    "push": "began to push its change",
    "run": "ran its agent",
    "filed": "left it for a person to approve",
    "admit": "approved it",
    "merged": "saw its work merged",
    "import": "merged an imported row with the changes made here",
    "failure": "recorded a failed attempt",
    "question": "asked a question",
    "wait": "waits for the answer",
    "answer": "answered",
    "dismiss": "dismissed the questions",
    "prioritize": "chose a priority that stays after the answer",
    "reopen": "started the attempts afresh",
    "reverted": "saw its work reverted",
    "revert_settled": "settled the revert",
}


def of(issue: Document, history: Sequence[Document]) -> list[Record]:
    """Entries of `{actor, at}`, each with a `comment` or with a `deed` in words."""
    born, events = issue["created_at"], issue.get("events", ())
    sightings = [it for it in events if it["type"] == "pull_request"]
    firsts = {str(it.get("number")): it for it in reversed(sightings)}.values()
    entries = [
        {
            "actor": event.get("actor", ""),
            "at": event.get("at", born),
            "deed": _event_in_words(event, is_first=event in firsts),
        }
        for event in _worth_telling(events)
    ]
    entries += [
        {
            "actor": comment["author"],
            "at": comment["created_at"],
            "comment": comment["text"],
            "is_outside": comment.get("is_outside"),
        }
        for comment in issue.get("comments", ())
    ]
    latest = 0
    for step in history:
        # A commit's time is in whole seconds. The finer times of its events and comments, and of
        # earlier steps, put it in order within the second.
        added = (*step["events"], *step["comments"])
        stamps = [step["at"], *(item.get("at") or item.get("created_at") or born for item in added)]
        latest = max(latest, *map(times.to_instant, stamps))
        if "id" not in step["changes"] and (deeds := ", ".join(_deeds(step))):
            entries.append({"actor": step["actor"], "at": times.to_stamp(latest), "deed": deeds})
    entries.sort(key=lambda entry: times.to_instant(entry["at"]))
    return [{"actor": issue.get("created_by", ""), "at": born, "deed": "created it"}, *entries]


def _worth_telling(events: Sequence[Document]) -> Iterator[Document]:
    """Leave out what a changed field or a failure tells, and the repeats of a long wait."""
    previous = None
    for event in events:
        kind = event["type"]
        is_told = kind in _TOLD_BY_FIELDS or (kind, event.get("cause")) == ("release", "failed")
        if not (is_told or kind == previous == "wait"):
            yield event
        previous = kind


def _event_in_words(event: Document, *, is_first: bool = False) -> str:
    if event["type"] == "pull_request":
        return _pull_request_in_words(event, is_first)
    words = _EVENT_WORDS.get(event["type"], f"recorded a {event['type'].replace('_', ' ')}")
    if event["type"] == "reject" and event.get("feedback"):
        words = "passed on feedback from the pull request"
    elif event["type"] == "reject" and "feedback" in event:  # it was closed, or never opened
        words = "passed on the trouble with the pull request"
    elif event["type"] == "reject" and "commit" in event:
        words = "sent the change back"
    if event["type"] == "release" and event.get("to"):
        words = f"handed it to {event['to']}"
    if event["type"] == "plan":  # its note repeats the plan, which the page shows in full
        return words
    told = ("stage", "verdict", "note", "reason", "message")
    details = [str(event[key]) for key in told if event.get(key)]
    return ": ".join([words, *details])


def _pull_request_in_words(event: Document, is_first: bool) -> str:
    row = pull_request_rows.pull_request_of(as_issue({"events": [event]}))
    if row is None:
        return "saw a pull request"
    name, news = f"pull request #{row['number']}", pull_request_rows.in_words(row)
    if row["state"] != "open":
        return f"saw {name} {news}"
    return f"{'opened' if is_first else 'looked at'} {name}: {news}"


def _deeds(step: Document) -> Iterator[str]:
    changes = step["changes"]
    is_told = any(event["type"] in _TELL_OF_STATUS for event in step["events"])
    if "status" in changes and not is_told:
        yield _status_in_words(changes, step["events"])
    for field, change in changes.items():
        if field in _UNSPOKEN or (field == "assignee" and (is_told or "status" in changes)):
            continue
        if field in ("labels", "dependencies"):
            yield from _items_in_words(change, step["events"])
        elif field == "priority" and (lent := _lending_in_words(change, step["events"])):
            yield lent
        else:
            yield _field_in_words(field, change)


def _lending_in_words(change: Record, events: Sequence[Document]) -> str | None:
    """A question raises the priority and its answer puts it back, without anyone's setting it."""
    if any("raised_from" in event for event in events):
        return f"raised the priority to P{change['to']} for the question"
    if any(event["type"] == "answer" for event in events):
        return f"put the priority back to P{change['to']}"
    return None


def _items_in_words(change: Record, events: Sequence[Document]) -> Iterator[str]:
    old, new = ([_item(item) for item in change[side] or ()] for side in ("from", "to"))
    if any(event["type"] in _TELL_OF_LABEL for event in events):
        old, new = ([*names, _item(NEEDS_HUMAN)] for names in (old, new))
    yield from (f"added {name}" for name in new if name not in old)
    yield from (f"removed {name}" for name in old if name not in new)


def _field_in_words(field: str, change: Record) -> str:
    if field == "conflicts":
        has_grown = len(change["to"] or ()) > len(change["from"] or ())
        return "merged changes that conflict" if has_grown else "resolved a conflict"
    if field not in _PLAIN_FIELDS:
        return f"{'edited' if field in PROSE_FIELDS else 'changed'} the {field.replace('_', ' ')}"
    if change["to"] is None:
        return f"cleared the {_PLAIN_FIELDS[field]}"
    value = f"P{change['to']}" if field == "priority" else f"“{change['to']}”"
    return f"set the {_PLAIN_FIELDS[field]} to {value}"


def _status_in_words(changes: Record, events: Sequence[Document]) -> str:
    status = changes["status"]["to"]
    if status == "closed":
        reason = changes.get("close_reason", {}).get("to")
        deed = "dropped it" if any(it["type"] == "drop" for it in events) else "closed it"
        return f"{deed}: {reason}" if reason else deed
    words = {"open": "reopened it", "deferred": "deferred it", "deleted": "deleted it", None: ""}
    return words.get(status, f"set the status to {status}")


def _item(item: object) -> str:
    if not isinstance(item, dict):
        return f"the label {item}"
    kind = edge_kind(item["type"])
    role = {BLOCKS: "blocker", PARENT: "parent"}.get(kind, f"{kind} link to")
    return f"the {role} {item['depends_on_id']}"
