"""What the plans in JSON and YAML have in common: a task is a mapping, with words for values."""

from __future__ import annotations

from bd.errors import InvalidInput
from bd.formats.interchange import vocabulary
from bd.formats.plans.tasks import Remarks, Task, status_of
from bd.model.readers import as_names, as_status
from bd.model.text import one_line, quoted
from bd.model.values import Record, as_text


def task_of(record: Record, line: int, remarks: Remarks, file: str = "") -> Task:
    """Takes the id, title and status out of `record`. Raises InvalidInput."""
    number, title = _number(record.pop("id", None)), _text(record.pop("title", None))
    if not title:
        name = f"the task {number}" if number else "a task"
        raise InvalidInput(f"{one_line(name, 60)} has no title", "Give it one.")
    task = Task(line, " ".join(title.split()), number, file=file)
    if word := as_text(record.pop("status", None) or "").strip():
        known = status_of(word)
        task.status = known or as_status("_".join(word.split()))
        if not known:
            remarks.add(task.place, f"kept the unknown status {quoted(task.status)} (not ready)")
    elif any(record.get(key) is True for key in ("done", "completed")):
        task.status = "closed"
    return task


def read_priority(task: Task, record: Record, remarks: Remarks) -> None:
    """A word that is not understood stays in `record`."""
    if word := as_text(record.get("priority") or ""):
        if (level := vocabulary.priority(word)) is None:
            remarks.add(task.place, f"ignored the unknown priority {quoted(word)}")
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
    items = as_names(value) if isinstance(value, str) else value
    return list(filter(None, map(_number, items if isinstance(items, list) else [items])))


def keep_the_rest(task: Task, record: Record, remarks: Remarks) -> None:
    """Keys that were not understood become metadata."""
    task.fields["metadata"] = {k: v for k, v in record.items() if v not in (None, "", [], {})}
    for key in filter(vocabulary.is_relation, task.fields["metadata"]):
        remarks.add(task.place, vocabulary.unread_relation(key))


def _number(value: object) -> str:
    return _text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {item}" for key, item in value.items())
    return "" if value is None else as_text(value).replace("\r\n", "\n").strip()
