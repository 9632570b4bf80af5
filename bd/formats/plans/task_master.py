"""task-master's tasks.json: for each tag, tasks with subtasks and dependencies."""

from __future__ import annotations

from bd.errors import InvalidDocument
from bd.formats.interchange.batch import at_line
from bd.formats.interchange.json_rows import Located
from bd.formats.plans import records
from bd.formats.plans.tasks import DROPPED, Remarks, Task, TaskTree, by_number, wait_for, walk
from bd.model.text import quoted
from bd.model.values import Record, as_list

_MAIN_TAG = "master"
_OFFERS_NO_SUBTASK = ("closed", DROPPED, "blocked")
_BOOKKEEPING = ("parentId", "parentTaskId", "updatedAt")


def recognizes(row: Record) -> bool:
    """`row` is the whole file, or the first task of a bare list."""
    if "title" in row and "tasks" not in row:
        return ("subtasks" in row or "testStrategy" in row) and str(row.get("id")).isdecimal()
    return "id" not in row and bool(_tags(row))


def read(document: Located, remarks: Remarks) -> list[TaskTree]:
    """A plan for each tag. Those other than the main one get an epic."""
    plans = []
    for tag, entries in _tags(document).items():
        needs: dict[Task, list[str]] = {}
        tasks = [_task(entry, None, needs, remarks) for entry in entries]
        numbered = by_number(walk(tasks), remarks)
        for task, numbers in needs.items():
            family = task.number.rpartition(".")[0]
            for number in numbers:
                sibling = f"{family}.{number}"
                is_sibling = family and "." not in number and sibling in numbered
                wait_for(task, sibling if is_sibling else number, numbered, remarks)
        plans.append(TaskTree(tasks, "" if tag == _MAIN_TAG else tag))
    return plans


def _tags(document: Record) -> dict[str, list[object]]:
    """A file from before tags has only `tasks`, and some have each tag's list without that key."""
    has_bare_tags = isinstance(document.get(_MAIN_TAG), list)
    tags = {}
    for tag, content in document.items():
        if isinstance(content, dict) and isinstance(content.get("tasks"), list):
            tags[tag] = content["tasks"]
        elif isinstance(content, list) and (has_bare_tags or tag == "tasks"):
            tags[_MAIN_TAG if tag == "tasks" and _MAIN_TAG not in document else tag] = content
    return tags


def _task(
    entry: object, parent: Task | None, needs: dict[Task, list[str]], remarks: Remarks
) -> Task:
    if not isinstance(entry, Located):
        raise InvalidDocument(
            f"{quoted(entry)} is no task",
            'Write it as {"id": 1, "title": "..."}.',
            line=parent.line if parent else 1,
        )
    with at_line(entry.line):
        task = records.task_of(entry, entry.line, remarks)
        records.read_priority(task, entry, remarks)
        criteria = (entry.pop(key, None) for key in ("acceptanceCriteria", "testStrategy"))
        task.fields |= {
            "description": records.prose(entry.pop("description", None)),
            "design": records.prose(entry.pop("details", None)),
            "acceptance_criteria": "\n\n".join(filter(None, map(records.prose, criteria))),
        }
        needs[task] = records.numbers(entry.pop("dependencies", None))
        subtasks = as_list(entry.pop("subtasks", None) or [])
    if parent and task.number and "." not in task.number:
        task.number = f"{parent.number}.{task.number}"
    if parent and parent.status in _OFFERS_NO_SUBTASK and not task.is_closed:
        task.status = DROPPED if parent.status == DROPPED else "deferred"
        remarks.add(task.place, f"{task.status} an unfinished subtask of a {parent.status} task")
    task.children = [_task(subtask, task, needs, remarks) for subtask in subtasks]
    records.keep_the_rest(task, {k: v for k, v in entry.items() if k not in _BOOKKEEPING}, remarks)
    return task
