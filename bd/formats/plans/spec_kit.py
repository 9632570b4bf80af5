"""spec-kit's tasks.md: phases of tasks such as `- [ ] T001 [P] [US1] Text`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bd.formats.plans import checklist
from bd.formats.plans.checklist import Item
from bd.formats.plans.tasks import (
    Remarks,
    Task,
    TaskTree,
    by_number,
    leaves,
    put_in_order,
    status_of,
    wait_for,
    walk,
)
from bd.model.issue import LOWEST_PRIORITY

_NUMBER = r"T(?:ASK)?-?\d+[a-z]?(?:[.-]\d+[a-z]?|-[A-Z]+\b)*"
# `Task 1.1` is for plans that have a heading for each task, with its criteria as boxes.
_NUMBERED = re.compile(
    r"(?P<lead>(?:\[\w+\] ?){0,4}\W{0,4}?)(?P<wrap>[\[`])?(?:Task )?"
    rf"(?P<number>{_NUMBER}|(?<=Task )\d+(?:\.\d+)*)(?![A-Za-z\d_])(?(wrap)[\]`])"
    r"[:.：]? ?(?:[-–—](?!-) ?)?(?P<rest>.*)"
)
_TAG = re.compile(r"(?:^|\s|(?<=\]))\[(P|US ?\d+(?:[,+/ ]+(?:US)?\d+)*)\](?=\s|\[|$)")
_DONE = re.compile(r"✅|✓|\[[xX]\]|\b(DONE|COMPLETED?)\W*$")
_STORY = r"(?:US ?|(?:User )?Story )(\d+)"
_PHASE = r"Phase (\d+(?:\.\d+)?)"
# The clause after these words, up to an aside such as "but can start in parallel with US2".
_DEPENDS = re.compile(
    r"(?i)(?<!not )(?<!may )\b"
    r"(?:depends on|blocked by|requires|(?:start |(?<=\())after|dep(?:s|ends|endencies):)"
    r"(.*?)(?=\.\s| - |\b(?:but|can|may)\b|[;()\n]|$)"
)
_REFERENCE = re.compile(r"\b(?:Task (?=\d)|(?=T\d))(T?[\d.]*\d[a-z]?)(?:[-–](T\d+))?")


def recognizes(top: Item) -> bool:
    items = list(checklist.items_in(top.children))
    boxes = [item for item in items if item.kind == "box"]
    numbered = sum(bool(_t_number(item.text)) for item in boxes)
    return 3 * numbered > len(boxes) or any(map(_heads_a_task, items))


def read(top: Item, remarks: Remarks) -> TaskTree:
    sections = checklist.without_wrappers(top.children)
    phases = checklist.numbered_sections(_tasks(sections, remarks), remarks)
    for phase in phases:
        phase.is_parallel = phase.is_parallel or (phase.is_group and bool(_stories(phase)))
    put_in_order(phases)
    _link_tasks(phases, remarks)
    _link_stories(phases, sections)
    _note_unboxed(phases, top, remarks)
    return TaskTree(phases, top.text, top.prose)


def _t_number(text: str) -> str:
    found = _NUMBERED.match(text)
    return found["number"] if found and found["number"].startswith("T") else ""


def _heads_a_task(item: Item) -> bool:
    """Whether this is a task's heading, and not one over tasks with numbers of their own."""
    if item.kind != "heading" or not _NUMBERED.match(item.text):
        return False
    below = checklist.items_in(item.children)
    return not any(_NUMBERED.match(it.text) or re.match(r"\d+\.\d", it.text) for it in below)


def _tasks(items: list[Item], remarks: Remarks) -> list[Task]:
    return checklist.with_work(_task(item, remarks) for item in items)


def _task(item: Item, remarks: Remarks) -> Task:
    is_headed = _heads_a_task(item)
    found = _NUMBERED.match(item.text) if is_headed or item.kind == "box" else None
    text = found["lead"] + found["rest"] if found else item.text
    tags = _TAG.findall(text)
    task = checklist.task_of(item, _TAG.sub("", text), remarks)
    task.number = found["number"] if found else ""
    task.is_parallel = "P" in tags
    task.fields["labels"] = [f"US{number}" for number in re.findall(r"\d+", " ".join(tags))]
    if is_headed:
        _read_section(task, item)
        if task.fields["acceptance_criteria"]:
            remarks.add(task.place, "the boxes below a task's heading are its acceptance criteria")
    else:
        task.children = _tasks(item.children, remarks)
    if task.is_group and (rank := re.search(r"[(（][^()]*\bP(\d+)\b[^()]*[)）]", item.text)):
        task.fields["priority"] = min(int(rank[1][:2]), LOWEST_PRIORITY)
    return task


def _read_section(task: Task, item: Item) -> None:
    below = list(checklist.items_in(item.children))
    boxes = [it for it in below if it.kind == "box"]
    parts = [f"{it.text}:\n\n{it.prose}" for it in below if it.kind != "box" and it.prose]
    task.is_group = False
    task.fields["description"] = text = "\n\n".join([item.prose, *parts]).strip()
    task.fields["acceptance_criteria"] = "\n".join(
        f"- [{it.mark or ' '}] " + "\n  ".join([it.text, *it.prose.splitlines()]) for it in boxes
    )
    said = re.search(r"(?im)^\W*status\W+(\w+(?: progress)?)", text)
    if _DONE.search(item.text) or (boxes and all(it.mark in ("x", "X") for it in boxes)):
        task.status, task.title = "closed", _DONE.sub("", task.title).strip(" [(-") or task.title
    elif said:
        task.status = status_of(said[1]) or task.status


def _note_unboxed(phases: list[Task], top: Item, remarks: Remarks) -> None:
    numbers = {task.number for task in walk(phases)}
    for item in checklist.items_in([top]):
        for number in (_t_number(line.strip()) for line in item.lines):
            if number and number not in numbers:
                remarks.add(f"below line {item.line}", "skipped a numbered line that has no box")


def _stories(phase: Task) -> set[str]:
    """The numbers of the user stories that a phase is for."""
    if named := set(re.findall(_STORY, phase.title)):
        return named
    labels = [task.fields["labels"] for task in walk(phase.children) if not task.is_group]
    return {label[2:] for label in labels[0]} if labels and all(labels) else set()


def _link_tasks(phases: list[Task], remarks: Remarks) -> None:
    """Add what a task's own text says, as in "depends on T004, T007-T009"."""
    tasks = [task for task in walk(phases) if task.number]
    numbered = by_number(tasks, remarks)
    places = {task.number: place for place, task in enumerate(tasks)}
    for place, task in enumerate(tasks):
        for clause in _DEPENDS.findall(f"{task.title}\n{task.fields['description']}"):
            for number in _numbers_in(clause, tasks, places):
                if places.get(number, -1) > place:
                    remarks.add(task.place, "left out a dependency on a later task")
                else:
                    wait_for(task, number, numbered, remarks)


def _numbers_in(clause: str, tasks: list[Task], places: dict[str, int]) -> Iterator[str]:
    for first, last in _REFERENCE.findall(clause):
        if first in places and last in places:
            yield from (task.number for task in tasks[places[first] : places[last] + 1])
        else:
            yield from filter(None, (first, last))


def _link_stories(phases: list[Task], sections: list[Item]) -> None:
    """Add what prose says of stories, as in "User Story 2: Depends on US1"."""
    named: dict[str, Task] = {}
    for phase in (it for it in phases if it.is_group and it.is_parallel):
        for name in (*_names(phase.title), *(f"story {it}" for it in sorted(_stories(phase)))):
            named.setdefault(name, phase)
    for item in checklist.items_in(sections):
        for line in item.lines if item.kind == "heading" else ():
            if clause := _DEPENDS.search(line):
                subject = _names(line[: clause.start()]) or _names(item.text)
                waiter = named.get(subject[0]) if subject else None
                for blocker in filter(
                    None, map(named.get, _names(" ".join(_DEPENDS.findall(line))))
                ):
                    if waiter and blocker.line < waiter.line:
                        waiter.blockers += leaves([blocker])


def _names(text: str) -> list[str]:
    found = re.findall(rf"\b(?:{_STORY}|{_PHASE})", text)
    return [f"story {story}" if story else f"phase {phase}" for story, phase in found]
