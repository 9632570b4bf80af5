"""The story of an issue."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bd.cli.render.details import brief
from bd.cli.render.style import paint, person
from bd.model import times
from bd.model.fields import IMPLIED_FIELDS
from bd.model.forge_links import change_in_words
from bd.model.issue import Event
from bd.model.text import listed, one_line
from bd.model.values import Record
from bd.tracker.rows import ChangeRow, HistoryRow

_NEEDS = {
    "reviews": "a change to review",
    "staged": "a side branch to merge",
    "assigned": "assigned to you",
    "sent_back": "sent back to you",
    "mentions": "mentions you",
    "stranded": "leaves work stranded",
    "exhausted": "out of attempts",
    "escalations": "a question",
    "plans": "a plan to approve",
    "proposals": "an issue to approve",
    "returning": "keeps coming back",
    "reverted": "closed, but reverted",
    "conflicts": "a conflict",
    "cycles": "a cycle",
}
_TOLD_AT_FIRST = ("title", "status", "forge_link")  # of the entry that makes the issue
_EVENT_BASICS = (
    "id",
    "type",
    "at",
    "actor",
    "worker",
    "claim",
    "comment",
    "from_actor",
    "from_worker",
    "questions",
    "closed_at",
    "generation",
)


def heading(entry: HistoryRow, text: str) -> str:
    when, commit = paint(times.shown(entry["at"]), "dim"), paint(entry["commit"][:10], "cyan")
    who = person(entry["actor"], entry.get("worker"))
    if "code_commit" in entry:
        who += (
            f" (commit {one_line(listed([sha[:10] for sha in entry['code_commit'].split()], 3))})"
        )
    return f"{when}  {commit}  {who}  {one_line(text)}"


def change(row: ChangeRow) -> list[str]:
    """One line, which ends with what was said."""
    if "id" not in row:
        return [heading(row, row["subject"])]
    is_failure = any(event["type"] == "failure" for event in row["events"])
    marks = ["a failed attempt"] if is_failure else []
    marks += [_NEEDS[row["needs_you"]]] if "needs_you" in row else []
    said = [
        *(str(it.get("stage") or it.get("note") or "") for it in row["events"]),
        str(row["changes"]["close_reason"]["to"] or "") if "close_reason" in row["changes"] else "",
        *(comment["text"] for comment in row["comments"]),
    ]
    text = f"{row['action']} {row['id']}: {one_line(row['title'], 60)}"
    text += f" [{', '.join(marks)}]" if marks else ""
    last = next(filter(None, reversed(said)), None)
    return [heading(row, f"{text} — {one_line(last, 200)}" if last else text)]


def story(entries: list[HistoryRow]) -> Iterator[str]:
    for entry in entries:
        action = entry["action"]
        if "undoes" in entry:
            action += f" of {entry['undoes'][:10]} ({''.join(entry['subject'].split()[1:2])})"
        yield heading(entry, action)
        yield from changed(entry["changes"])
        for event in entry["events"]:
            yield f"    {paint(one_line(event['type']), 'yellow')}{_particulars(event)}"
        for comment in entry["comments"]:
            yield f"    comment: {one_line(comment['text'], 100)}"


def changed(changes: Record) -> Iterator[str]:
    if "id" in changes:
        changes = {field: changes[field] for field in _TOLD_AT_FIRST if field in changes}
    for field, change in changes.items():
        if field == "forge_link":
            yield f"    forge: {one_line(change_in_words(change['from'], change['to']))}"
        elif field not in IMPLIED_FIELDS:
            yield f"    {one_line(field)}: {_change(field, change['from'], change['to'])}"


def _change(field: str, old: Any, new: Any) -> str:
    if isinstance(old or new, list) and isinstance(new or old, list):
        before, after = ([_name(field, item) for item in side or ()] for side in (old, new))
        added = [f"+{name}" for name in after if name not in before]
        return one_line(
            ", ".join(added + [f"-{name}" for name in before if name not in after]), 200
        )
    return brief(new, 100) if old is None else f"{brief(old, 50)} → {brief(new, 50)}"


def _name(field: str, item: object) -> str:
    if field == "dependencies" and isinstance(item, dict):
        return f"{item['depends_on_id']} ({item['type']})"
    if field == "commits":
        return _short(item)
    return item["field"] if field == "conflicts" and isinstance(item, dict) else brief(item, 40)


def _particulars(event: Event) -> str:
    parts = [
        f"{_label(event, key)} {_short(value)}".lstrip()
        for key, value in event.items()
        if key not in _EVENT_BASICS and key != "note"
    ]
    if "from_actor" in event:
        parts.append(f"from {person(str(event['from_actor']), str(event.get('from_worker', '')))}")
    parts += [one_line(note, 200)] if (note := event.get("note")) else []
    return f": {', '.join(parts)}" if parts else ""


def _label(event: Event, key: str) -> str:
    """A key in words, without repeating the event's own name."""
    return " ".join(word for word in one_line(key).split("_") if word != event["type"])


def _short(value: object) -> str:
    if isinstance(value, list):
        return one_line(" ".join(map(str, value)), 100)
    is_hash = isinstance(value, str) and len(value) in (40, 64) and value.isalnum()
    return str(value)[:10] if is_hash else brief(value, 100)
