"""Any other checklist, such as a TODO.md. Its tasks may be done in any order."""

from __future__ import annotations

import re

from bd.formats.interchange import csv_cells, vocabulary
from bd.formats.interchange.batch import at_line
from bd.formats.plans import checklist
from bd.formats.plans.checklist import Item
from bd.formats.plans.tasks import Remarks, Task, TaskTree, status_of, walk

# What the todo.md convention puts at the end of a line: ~3d #tag @name 2020-03-20
_SUFFIX = re.compile(
    r"~(?P<estimate>\d{1,4}(?:\.\d)?[mhdw])|#(?P<label>[^\W\d][\w/-]*)|@(?P<assignee>\w[\w.-]*)"
    r"|(?P<due>20\d\d-[01]\d-[0-3]\d)"
)
# As a heading, these are topics more often than statuses.
_TOPICS = ("review", "codereview", "new", "active", "draft")


def read(top: Item, remarks: Remarks) -> TaskTree:
    for item in checklist.items_in([top]):
        if item.kind != "box" and any(line.startswith("- ") for line in item.lines):
            remarks.add(f"line {item.line}", "the bullets without a box below it are no tasks")
    return TaskTree(_tasks(top.children, remarks))


def _tasks(items: list[Item], remarks: Remarks) -> list[Task]:
    tasks = []
    for item in checklist.without_wrappers(items):
        task = checklist.task_of(item, item.text, remarks)
        task.children = _tasks(item.children, remarks)
        if item.mark == "-":
            remarks.add(task.place, "read [-] as in progress")
        if not task.is_group:
            _read_suffixes(task, remarks)
        tasks += task.children if task.is_group and _is_column(task) else [task]
    return checklist.with_work(tasks)


def _is_column(group: Task) -> bool:
    """Whether a heading is a status or a priority, and not a topic. If so, its tasks get that."""
    words = re.sub(r"(?i)\[x\]|\(.*\)|\b(tasks|items)\b", "", group.title)
    status, priority = status_of(words), vocabulary.priority(words)
    if words.strip().isdecimal() or vocabulary.squeezed(words) in _TOPICS:
        return False
    for task in walk(group.children):
        if status and task.status == "open" and not task.is_group:
            task.status = status
    for task in group.children if priority is not None else ():
        task.fields.setdefault("priority", priority)
    return status is not None or priority is not None


def _read_suffixes(task: Task, remarks: Remarks) -> None:
    words = task.title.split(" ")
    found: list[re.Match[str]] = []
    while len(words) > 1 and (suffix := _SUFFIX.fullmatch(words[-1])):
        found.insert(0, suffix)
        words.pop()
    if all(suffix["due"] for suffix in found):
        return  # a date alone is part of a sentence more often
    if len(found) == 1 and found[0]["assignee"]:  # or the object, as in "Remove @deprecated"
        remarks.add(task.place, "read the last word as the assignee, and kept it in the title")
    else:
        task.title = " ".join(words)
    labels = [suffix["label"] for suffix in found if suffix["label"]]
    task.fields |= {"labels": labels, "issue_type": vocabulary.type_in_labels(labels)}
    if (priority := vocabulary.priority_in_labels(labels)) is not None:
        task.fields["priority"] = priority
    for suffix in found:
        if suffix["estimate"]:
            with at_line(task.line):
                task.fields["estimated_minutes"] = csv_cells.minutes(suffix["estimate"], "m")
        elif suffix["due"]:
            task.fields["due_at"] = suffix["due"]
        elif suffix["assignee"] and "assignee" in task.fields:
            task.title += f" {suffix[0]}"
        elif suffix["assignee"]:
            task.fields["assignee"] = suffix["assignee"]
