"""What the plans in JSON and YAML have in common: a task is a mapping, with words for values."""

from __future__ import annotations

from bd.errors import InvalidInput
from bd.formats.interchange import vocabulary
from bd.formats.plans.tasks import DROPPED, Notes, Task
from bd.model.readers import as_names, as_status
from bd.model.text import quoted
from bd.model.values import Record, as_text

_DROPPED = ("cancelled", "canceled", "wontdo", "wontfix", "skipped", "rejected", "obsolete")
_STATUSES = {"pending": "open", "draft": "deferred", **dict.fromkeys(_DROPPED, DROPPED)}


def task_of(record: Record, line: int, notes: Notes, file: str = "") -> Task:
    """Takes the id, title and status out of `record`. Raises InvalidInput."""
    number, title = (as_text(record.pop(key, None) or "").strip() for key in ("id", "title"))
    if not title:
        raise InvalidInput(f"the task {number} has no title".replace("  ", " "), "Give it one.")
    task = Task(line, " ".join(title.split()), number, file=file)
    if word := as_text(record.pop("status", None) or "").strip():
        known = _STATUSES.get(vocabulary.squeezed(word)) or vocabulary.status(word)
        task.status = known or as_status("_".join(word.split()))
        if not known:
            notes.add(task.place, f"kept the unknown status {quoted(task.status)} (not ready)")
    return task


def read_priority(task: Task, record: Record, notes: Notes) -> None:
    """A word that is not understood stays in `record`."""
    if word := as_text(record.get("priority") or ""):
        if (level := vocabulary.priority(word)) is None:
            notes.add(task.place, f"ignored the unknown priority {quoted(word)}")
        else:
            task.fields["priority"] = level
            del record["priority"]


def prose(value: object) -> str:
    """A text, or a list of texts as bullets."""
    if isinstance(value, list):
        return "\n".join(f"- {_text(item)}" for item in value)
    return _text(value)


def numbers(value: object) -> list[str]:
    """The tasks that a list of dependencies names."""
    names = as_names(value if isinstance(value, list | str) else [value])
    return [name.strip() for name in names]


def keep_the_rest(task: Task, record: Record, notes: Notes) -> None:
    """Keys that were not understood become metadata."""
    task.fields["metadata"] = {k: v for k, v in record.items() if v not in (None, "", [], {})}
    for key in filter(vocabulary.is_relation, task.fields["metadata"]):
        notes.add(task.place, vocabulary.unread_relation(key))


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {item}" for key, item in value.items())
    return "" if value is None else as_text(value).replace("\r\n", "\n").strip()
