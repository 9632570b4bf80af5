"""Kiro's tasks.md: tasks such as `- [ ] 2.1 Title`, whose numbers give their parents."""

from __future__ import annotations

import re

from bd.errors import InvalidDocument, InvalidInput
from bd.formats.interchange import json_rows
from bd.formats.plans import checklist
from bd.formats.plans.checklist import Item
from bd.formats.plans.tasks import (
    Remarks,
    Task,
    TaskTree,
    after_step,
    by_number,
    put_in_order,
    walk,
)
from bd.model.text import quoted
from bd.model.values import MAX_DEPTH, as_list, as_mapping, as_text

_PART = r"\d+[a-z]?"
_NUMBERED = re.compile(
    rf"({_PART}(?:\.{_PART}){{1,{MAX_DEPTH}}}|[A-Z]?{_PART}(?=\.))\.?(\*?)\s+(.*)"
)


def recognizes(top: Item) -> bool:
    """Most outer boxes have numbers. Those within a task may be its steps."""
    boxes = _outer_boxes(top)
    return 2 * sum(bool(_NUMBERED.match(box.text)) for box in boxes) > len(boxes)


def read(top: Item, remarks: Remarks) -> TaskTree:
    sections = checklist.without_wrappers(top.children)
    tasks = checklist.numbered_sections(_tasks(sections, {}, remarks), remarks)
    for task in walk(tasks):
        for child in task.children:
            child.is_optional |= task.is_optional
        if task.is_optional:
            task.fields["labels"] = ["optional"]
            task.status = "deferred" if task.status == "open" else task.status
    if waves := _waves(top):
        _put_in_waves(tasks, *waves, remarks)
    else:
        put_in_order(tasks)
    return TaskTree(tasks, top.text, top.prose)


def _outer_boxes(item: Item) -> list[Item]:
    return [box for it in item.children for box in ([it] if it.kind == "box" else _outer_boxes(it))]


def _tasks(items: list[Item], latest: dict[str, Task], remarks: Remarks) -> list[Task]:
    """The tasks that stay at this level. `latest` has the last task of each number so far."""
    tasks: list[Task] = []
    for item in items:
        found = _NUMBERED.match(item.text) if item.kind == "box" else None
        number, star, title = found.groups() if found else ("", "", item.text)
        task = checklist.task_of(item, title.removeprefix("(P) ").removesuffix(" (P)"), remarks)
        task.number, task.is_optional = number, item.is_starred or bool(star)
        task.is_parallel = title.startswith("(P) ") or title.endswith(" (P)")
        parent = latest.get(number.rpartition(".")[0])
        (parent.children if parent else tasks).append(task)
        if number:
            latest[number] = task
        unnumbered = _tasks(item.children, latest, remarks)
        task.children = sorted(task.children + unnumbered, key=lambda child: child.line)
    return checklist.with_work(tasks)


def _waves(top: Item) -> tuple[int, list[list[str]]] | None:
    """The numbers in each wave of the dependency graph, after the line of its heading."""
    for item in checklist.items_in([top]):
        graph = re.search(r'(?s)```\w*\s*(\{\s*"waves".*?)```', item.prose)
        if graph and item.kind == "heading":
            try:
                waves = map(as_mapping, as_list(json_rows.parse(graph[1])["waves"]))
                return item.line, [list(map(as_text, as_list(it.get("tasks")))) for it in waves]
            except InvalidInput as error:
                raise InvalidDocument(
                    f"the dependency graph: {error.message}", "Mend or remove it.", line=item.line
                ) from None
    return None


def _put_in_waves(tasks: list[Task], line: int, waves: list[list[str]], remarks: Remarks) -> None:
    numbered = by_number(walk(tasks), remarks)
    placed: set[Task] = set()
    before: list[Task] = []
    for wave in waves:
        for number in (it for it in wave if it.lower() not in numbered):
            remarks.add(f"line {line}", f"the graph names {quoted(number)}, which the plan lacks")
        named = walk(filter(None, (numbered.get(number.lower()) for number in wave)))
        step = [task for task in dict.fromkeys(named) if not task.is_epic and task not in placed]
        for task in step:
            task.blockers += before
        placed.update(step)
        before = after_step([task for task in step if not task.is_optional], before)
    _put_checkpoints_in_order(tasks, placed)


def _put_checkpoints_in_order(tasks: list[Task], placed: set[Task]) -> None:
    """The graph leaves out checkpoints. Each waits for the tasks above it."""
    before: list[Task] = []
    for task in (it for it in walk(tasks) if not it.is_epic):
        if task not in placed:
            task.blockers += [it for it in before if task not in walk([it])]
            before = before if task.is_optional else after_step([task], before)
        elif not task.is_optional:
            before.append(task)
