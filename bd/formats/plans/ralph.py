"""A ralph loop's prd.json: user stories, in the order of their `priority`."""

from __future__ import annotations

import math
from itertools import groupby

from bd.errors import InvalidDocument
from bd.formats.interchange.batch import at_line
from bd.formats.interchange.json_rows import Located
from bd.formats.plans import records
from bd.formats.plans.tasks import (
    DROPPED,
    Remarks,
    Task,
    TaskTree,
    after_step,
    by_number,
    wait_for,
)
from bd.model.issue import LOWEST_PRIORITY
from bd.model.values import Record, as_flag

_STORIES = ("userStories", "user_stories", "stories")
_TITLES = ("title", "name", "story", "description")
_CRITERIA = ("acceptanceCriteria", "acceptance_criteria", "acceptance", "steps")
_NEEDS = ("dependsOn", "depends_on", "dependencies", "blockedBy")


def recognizes(row: Record) -> bool:
    """`row` is the whole file, or the first story of a bare list."""
    return "userStories" in row or _is_story(row) or bool(_lists(row))


def read(document: Located, remarks: Remarks) -> TaskTree:
    lists = _lists(document)
    entries = [it for stories in lists for it in stories if isinstance(it, Located)]
    if not lists or len(entries) < sum(map(len, lists)):
        raise InvalidDocument(
            "found no list of stories",
            'Write it as "userStories": [{"id": "US-001", "title": "..."}].',
            line=document.line,
        )
    is_linked = any(key in entry for entry in entries for key in _NEEDS)
    ranks: dict[Task, float] = {}
    needs: dict[Task, list[str]] = {}
    for entry in entries:
        with at_line(entry.line):
            task, rank = _story(entry, remarks)
            ranks[task] = rank
            needs[task] = [it for key in _NEEDS for it in records.numbers(entry.pop(key, None))]
            records.keep_the_rest(task, entry, remarks)
    tasks = sorted(ranks, key=ranks.__getitem__)
    if is_linked:
        _link(tasks, ranks, needs, remarks)
    else:
        _put_in_rank(tasks, ranks)
    with at_line(document.line):
        project, branch, description = map(
            records.prose,
            (
                document.get("project") or document.get("name"),
                document.get("branchName"),
                document.get("description"),
            ),
        )
    return TaskTree(tasks, ": ".join(filter(None, (project, branch))), description)


def _is_story(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("passes"), bool)


def _lists(document: Record) -> list[list[object]]:
    """Each loop has its own name for the list, but all mark a story with `passes`."""
    return [
        value
        for key, value in document.items()
        if isinstance(value, list) and (key in _STORIES or any(map(_is_story, value)))
    ]


def _take(entry: Record, keys: tuple[str, ...]) -> object:
    return next((entry.pop(key) for key in keys if entry.get(key)), None)


def _story(entry: Located, remarks: Remarks) -> tuple[Task, float]:
    entry["title"] = _take(entry, _TITLES)
    task = records.task_of(entry, entry.line, remarks)
    passes = entry.pop("passes", None)
    if passes is not None and task.status != DROPPED and as_flag(passes):
        task.status = "closed"
    elif passes is not None and task.status == "closed":
        task.status = "open"
    task.fields |= {
        "description": records.prose(entry.pop("description", None)),
        "acceptance_criteria": records.prose(_take(entry, _CRITERIA)),
        "notes": records.prose(entry.pop("notes", None)),
        "labels": entry.pop("labels", None),
    }
    if str(entry.get("priority")).strip().replace(".", "", 1).isdecimal():
        return task, float(entry.pop("priority"))
    records.read_priority(task, entry, remarks)
    return task, task.fields.get("priority", math.inf)


def _link(
    tasks: list[Task], ranks: dict[Task, float], needs: dict[Task, list[str]], remarks: Remarks
) -> None:
    """Where stories name their dependencies, the rank only says which of the ready goes first."""
    numbered = by_number(tasks, remarks)
    for task in tasks:
        if ranks[task] < math.inf:
            task.fields["priority"] = int(min(ranks[task], LOWEST_PRIORITY))
        for number in needs[task]:
            wait_for(task, number, numbered, remarks)


def _put_in_rank(tasks: list[Task], ranks: dict[Task, float]) -> None:
    """Stories of one rank go side by side, and those without a rank one after another."""
    before: list[Task] = []
    for _, equals in groupby(tasks, lambda it: ranks[it] if ranks[it] < math.inf else it):
        step = list(equals)
        for task in step:
            task.blockers += before
        before = after_step(step, before)
