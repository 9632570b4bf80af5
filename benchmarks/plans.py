"""Importing a plan of 10,000 tasks in each format, and again after it was edited."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import milliseconds, peak_megabytes, table
from benchmarks.workshop import BD, Workshop, run

_GROUPS, _SIZE = 1000, 10
_DETAIL = "Keep the old behaviour for callers that pass no options, and cover it with a test."

# For each group, its tasks: (title, whether it is done).
Groups = list[list[tuple[str, bool]]]


def import_and_again(workshop: Workshop) -> list[str]:
    rows = []
    for kind, write in _WRITERS.items():
        folder = workshop.repository()
        run(folder, BD, "init", "--prefix", "bd")
        first = _import(folder, write(folder, _groups(is_edited=False)))
        again = _import(folder, write(folder, _groups(is_edited=True)))
        rows.append([kind, *first, *again])
    return table(["Plan", "Import, ms", "Import, MB", "Again, ms", "Again, MB"], rows)


def _import(folder: Path, source: Path) -> tuple[float, float]:
    os.sync()
    peak = []
    time = milliseconds(lambda: peak.append(peak_megabytes(folder, BD, "import", source)))
    return time, peak[0]


def _groups(is_edited: bool) -> Groups:
    """The edit ticks a tenth of the tasks, and rewords one in a hundred."""
    groups = []
    for group in range(_GROUPS):
        titles = [f"Write part {place} of module {group}" for place in range(_SIZE)]
        if is_edited and group % 10 == 0:
            titles[-1] += " with care"
        groups.append([(title, is_edited and group < _GROUPS // 10) for title in titles])
    return groups


def _saved(path: Path, lines: list[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    return path


def _checklist(folder: Path, groups: Groups, name: Callable[[int, int], str]) -> Path:
    lines = ["# Modules"]
    for group, tasks in enumerate(groups, 1):
        lines += ["", f"## Phase {group}", ""]
        for place, (title, is_done) in enumerate(tasks, 1):
            lines += [f"- [{' x'[is_done]}] {name(group, place)}{title}", f"  - {_DETAIL}"]
    return _saved(folder / "tasks.md", lines)


def _spec_kit_name(group: int, place: int) -> str:
    return f"T{group * _SIZE + place} {'[P] ' * (place > 5)}"


def _task_master(folder: Path, groups: Groups) -> Path:
    def task(number: int, title: str, is_done: bool) -> dict[str, object]:
        state = {"status": "done" if is_done else "pending", "details": _DETAIL}
        return {"id": number, "title": title, "dependencies": [number - 1] * (number > 1), **state}

    tasks = [
        task(group, *first) | {"subtasks": [task(place, *it) for place, it in enumerate(rest, 1)]}
        for group, (first, *rest) in enumerate(groups, 1)
    ]
    return _saved(folder / "tasks.json", [json.dumps({"master": {"tasks": tasks}}, indent=2)])


def _ralph(folder: Path, groups: Groups) -> Path:
    stories = [
        {"id": f"US-{rank}", "title": title, "priority": rank, "passes": is_done, "notes": _DETAIL}
        for rank, (title, is_done) in enumerate((it for tasks in groups for it in tasks), 1)
    ]
    return _saved(folder / "prd.json", [json.dumps({"userStories": stories}, indent=2)])


def _backlog(folder: Path, groups: Groups) -> Path:
    for number, (title, is_done) in enumerate((it for tasks in groups for it in tasks), 1):
        status = "Done" if is_done else "To Do"
        front = ["---", f"id: task-{number}", f"title: {title}", f"status: {status}", "---"]
        _saved(folder / f"backlog/tasks/task-{number}.md", [*front, "## Description", _DETAIL])
    return folder / "backlog"


_WRITERS: dict[str, Callable[[Path, Groups], Path]] = {
    "spec-kit": lambda folder, groups: _checklist(folder, groups, _spec_kit_name),
    "Kiro": lambda folder, groups: _checklist(folder, groups, "{}.{} ".format),
    "checklist": lambda folder, groups: _checklist(folder, groups, lambda *_: ""),
    "task-master": _task_master,
    "ralph": _ralph,
    "Backlog.md": _backlog,
}
