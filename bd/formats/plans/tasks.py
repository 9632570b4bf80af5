"""The tasks of a plan, which every reader of another tool's plan yields, and their order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from bd.formats.interchange import vocabulary
from bd.model.text import listed, quoted
from bd.model.values import Record

DROPPED = "dropped"  # closed as not planned
_STATUSES = vocabulary.table(
    open="pending",
    deferred="draft",
    dropped="cancelled canceled wontdo wontfix skip skipped rejected obsolete",
)


@dataclass(eq=False, slots=True)
class Task:
    line: int
    title: str
    number: str = ""  # what the plan calls it, such as T001 or 2.1
    status: str = "open"
    fields: Record = field(default_factory=dict)  # any other fields of its issue
    children: list[Task] = field(default_factory=list)
    blockers: list[Task] = field(default_factory=list)
    is_group: bool = False  # a heading over tasks, and no work of its own
    is_parallel: bool = False  # with the neighbours that are so too
    is_optional: bool = False
    file: str = ""  # in a plan that is a folder

    @property
    def place(self) -> str:
        return self.file.partition(" - ")[0] or f"line {self.line}"

    @property
    def is_closed(self) -> bool:
        if self.is_group:
            return all(child.is_closed for child in self.children)
        return self.status in ("closed", DROPPED)

    @property
    def is_epic(self) -> bool:
        """An open task whose subtasks are all done is no epic, as its own work comes next."""
        if self.is_group or self.is_closed:
            return bool(self.children)
        return any(not (child.is_closed or child.is_optional) for child in self.children)


@dataclass
class TaskTree:
    tasks: list[Task]
    title: str = ""  # of an epic over all the tasks
    description: str = ""
    has_lasting_numbers: bool = False  # its tool never renumbers


class Remarks:
    """What a reader left out or had to decide. Places with the same note share one sentence."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, place: str, text: str) -> None:
        self._places.setdefault(text, {})[place] = None

    def sentences(self) -> list[str]:
        return [f"{listed(list(places), 3)}: {text}" for text, places in self._places.items()]


def status_of(word: str) -> str | None:
    return _STATUSES.get(vocabulary.squeezed(word)) or vocabulary.status(word)


def walk(tasks: Iterable[Task]) -> Iterator[Task]:
    """The tasks and all below them, each parent before its children."""
    for task in tasks:
        yield task
        yield from walk(task.children)


def leaves(tasks: Iterable[Task]) -> list[Task]:
    """The work that the tasks need. Nothing closes an epic by itself, so others wait for this."""
    return [task for task in walk(tasks) if not (task.is_epic or task.is_optional)]


def put_in_order(tasks: list[Task]) -> list[Task]:
    """Make each task wait for the step before it. Returns what the next step would wait for."""
    steps: list[list[Task]] = []
    for task in tasks:
        if task.is_parallel and steps and steps[-1][-1].is_parallel:
            steps[-1].append(task)
        else:
            steps.append([task])
    before: list[Task] = []
    for step in steps:
        ends = []
        for task in step:
            task.blockers += before
            inner = put_in_order(task.children)
            if not task.is_optional:
                ends += inner if task.is_epic else [task]
        before = after_step(ends, before)
    return before


def after_step(step: list[Task], before: list[Task]) -> list[Task]:
    """What the next step waits for. A step that was ticked out of turn holds nothing back."""
    if all(task.is_closed for task in step):
        return step + [task for task in before if not (step and task.is_closed)]
    return step


def by_number(tasks: Iterable[Task], remarks: Remarks) -> dict[str, Task]:
    """The first task of each number, which is in lower case."""
    found: dict[str, Task] = {}
    for task in tasks:
        if task.number and found.setdefault(task.number.lower(), task) is not task:
            remarks.add(task.place, "the number is repeated; kept both, and links go to the first")
    return found


def wait_for(task: Task, number: str, numbered: Mapping[str, Task], remarks: Remarks) -> None:
    if blocker := numbered.get(number.lower()):
        if blocker in walk([task]) or task in walk([blocker]):
            remarks.add(task.place, "left out a dependency on itself, its parent or its child")
        else:
            task.blockers.append(blocker)
    else:
        remarks.add(task.place, f"left out a dependency on {quoted(number)}, which the plan lacks")
