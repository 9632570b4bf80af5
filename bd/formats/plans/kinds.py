"""Telling which tool wrote a plan, and reading it as that."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from bd.errors import InvalidDocument
from bd.formats import decoding, interchange, markdown_lines, plan_file
from bd.formats.interchange import json_rows
from bd.formats.interchange.batch import at_line
from bd.formats.markdown_lines import SourceLine
from bd.formats.plans import (
    JSON_KINDS,
    MARKDOWN_KINDS,
    backlog,
    checklist,
    kiro,
    ralph,
    spec_kit,
    task_master,
    todo,
)
from bd.formats.plans.checklist import Item
from bd.formats.plans.tasks import Remarks, TaskTree, walk

_MAX_EDGES = 200_000  # each task of a step waits for each of the step before
_CHECKLISTS = {"spec-kit": spec_kit.read, "kiro": kiro.read, "checklist": todo.read}
_JSON_SIGNS = {"userStories", "passes", "master", "subtasks", "testStrategy"}
_TODO = re.compile(r"(?i)\bto.?dos?\b")
_JSON_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*\{.*\}[ \t\r]*\n\s*\{")
_TASK_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)?([ \t]*[-*+] \[[ xX]\] |##+ (Task |T)\d)")


class Reading(NamedTuple):
    kind: str
    plans: list[TaskTree]
    remarks: list[str]


def read(data: bytes, name: str, kind: str | None) -> Reading | None:
    """The plans in the file `name`, or None if it is a tracker's export. Raises InvalidDocument.

    `data` comes from `interchange.as_utf8`.
    """
    if kind not in (None, *JSON_KINDS, *MARKDOWN_KINDS):
        return None
    if kind in MARKDOWN_KINDS or (kind is None and _is_markdown(data, PurePath(name))):
        return _read_markdown(plan_file.text_of(_text(data)), name, kind)
    if kind := kind or _kind_of_json(data):
        with at_line(1):
            return _read_json(_text(data), kind)
    return None


def read_backlog(files: Mapping[str, bytes]) -> Reading:
    remarks = Remarks()
    return _reading("backlog", [backlog.read(files, remarks)], remarks)


def refuse_as_plan_file(source: plan_file.PlanText, name: str) -> None:
    """Send the plan of another tool to `bd import`, as a plan file would misread it."""
    text, hint = source.text, f"Run `bd import {name}`."
    if backlog.is_task(text):
        raise _one_task_of_backlog(name)
    if re.match(r'\s*(\{|\[\s*\{)\s*"', text):
        keys = set(re.findall(r'"(\w+)"\s*:', text))
        if keys & _JSON_SIGNS or {"status", "dependencies"} <= keys:
            raise InvalidDocument("this is a plan of task-master or ralph", hint)
    elif not plan_file.is_yaml(text) or re.search(r"(?m)^- \[[ xX]\] \S", text):  # never YAML
        lines = source.lines
        if (any(map(_is_box, lines)) or _is_spec_kit(lines)) and not _is_plan_file(lines):
            raise InvalidDocument(
                "this is a checklist, and not a plan file",
                f"{hint} In a plan file, put boxes under a field, as in `### Acceptance Criteria`.",
            )
        if _is_todo_of_bullets(lines, name):
            raise InvalidDocument(
                "this looks like a to-do list, whose bullets are the tasks",
                f"{hint} If each `## Title` is an issue, put `### Description` under one.",
            )


def _text(data: bytes) -> str:
    return decoding.decode(data, "utf-8", hint=decoding.NAME_THE_ENCODING)


def _is_markdown(data: bytes, path: PurePath) -> bool:
    suffix = path.suffix.lower()
    if suffix in (".md", ".markdown") or path.name.lower() in ("todo", "todo.txt"):
        return not data.lstrip().startswith(b"{")
    # In CSV, only a quoted cell can have a line that begins like a task.
    task = _TASK_LINE.search(data) if suffix not in (".csv", ".json", ".jsonl") else None
    return task is not None and data.count(b'"', 0, task.start()) % 2 == 0


def _kind_of_json(data: bytes) -> str | None:
    if not interchange.is_json(data) or _JSON_LINES.match(data):
        return None
    for _, first in json_rows.rows(data, lambda *_: None):
        if ralph.recognizes(first):
            return "ralph"
        return "task-master" if task_master.recognizes(first) else None
    return None


def _read_json(text: str, kind: str) -> Reading:
    document, remarks = json_rows.located(text.rstrip("\x1a")), Remarks()
    if isinstance(document, list):
        document = json_rows.Located({"stories" if kind == "ralph" else "tasks": document})
    if not isinstance(document, json_rows.Located):
        raise InvalidDocument(f"this is not a plan of {kind}", "Leave out --format.", line=1)
    if kind == "ralph":
        return _reading(kind, [ralph.read(document, remarks)], remarks)
    return _reading(kind, task_master.read(document, remarks), remarks)


def _read_markdown(text: str, name: str, given: str | None) -> Reading:
    if backlog.is_task(text):
        raise _one_task_of_backlog(name)
    lines, remarks = markdown_lines.read(text), Remarks()
    if not given and _is_plan_file(lines):
        raise InvalidDocument(
            "this is a plan file, in which each `## Title` is an issue",
            f"Run `bd create --file {name}`. If its boxes are the tasks, add --format checklist.",
        )
    top = checklist.read(lines, remarks)
    kind = given or _kind_of_checklist(top)
    # Plain bullets are prose, unless the file has no boxes and calls itself a to-do list.
    is_todo = given or _TODO.search(f"{PurePath(name).stem} {top.text}")
    if kind == "checklist" and is_todo and not any(map(_is_box, lines)):
        top = checklist.read(lines, Remarks(), has_boxes=False)
        remarks.add("line 1", "the file has no boxes, so each outer bullet is a task")
    plan = _CHECKLISTS[kind](top, remarks)
    if not plan.tasks:
        raise InvalidDocument(
            "the Markdown has no tasks such as `- [ ] Title`",
            "If its bullets are the tasks, add --format checklist. "
            f"If each `## Title` is an issue, run `bd create --file {name}`.",
        )
    return _reading(kind, [plan], remarks)


def _is_todo_of_bullets(lines: list[SourceLine], name: str) -> bool:
    """A plan file's title may well have the word, as in "Todo app", so it must stand alone."""
    top = checklist.read(lines, Remarks(), has_boxes=False)
    is_todo = any(_TODO.fullmatch(it) for it in (PurePath(name).stem, top.text))
    has_tasks = any(it.kind == "box" for it in checklist.items_in([top]))
    return is_todo and has_tasks and not _is_plan_file(lines)


def _kind_of_checklist(top: Item) -> str:
    if spec_kit.recognizes(top):
        return "spec-kit"
    return "kiro" if kiro.recognizes(top) else "checklist"


def _is_plan_file(lines: list[SourceLine]) -> bool:
    """Whether some `##` section has a field as a `###` heading, and each with boxes has."""
    has_fields = False
    for _, below in markdown_lines.sections(lines, 2):
        if any(line.level == 3 and plan_file.section_key(line.heading) for line in below):
            has_fields = True
        elif any(map(_is_box, below)):
            return False
    return has_fields and not _is_spec_kit(lines)


def _is_spec_kit(lines: list[SourceLine]) -> bool:
    """Without regard to `##` headings, since a plan file may call an issue "Task 1"."""
    return spec_kit.recognizes(checklist.read([it for it in lines if it.level != 2], Remarks()))


def _is_box(line: SourceLine) -> bool:
    return not line.is_literal and bool(checklist.BOX.match(line.heading or line.text))


def _one_task_of_backlog(name: str) -> InvalidDocument:
    return InvalidDocument(
        "this is one task of Backlog.md, whose links need the others",
        f"Import their folder: `bd import {PurePath(name).parent}`.",
    )


def _reading(kind: str, plans: list[TaskTree], remarks: Remarks) -> Reading:
    plans = [plan for plan in plans if plan.tasks]
    if not plans:
        raise InvalidDocument(f"this plan of {kind} has no tasks", "Check the path.")
    if sum(len(task.blockers) for plan in plans for task in walk(plan.tasks)) > _MAX_EDGES:
        raise InvalidDocument(
            f"the order of the tasks needs more than the limit of {_MAX_EDGES:,} dependencies",
            "Split the plan.",
        )
    return Reading(kind, plans, remarks.sentences())
