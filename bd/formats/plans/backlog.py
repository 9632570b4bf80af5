"""A Backlog.md folder: one Markdown file for each task, with its fields as front matter."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import PurePosixPath

from bd.errors import InvalidDocument, locating
from bd.formats import decoding, documents, markdown_lines
from bd.formats.interchange import csv_dates, vocabulary
from bd.formats.interchange.batch import at_line
from bd.formats.plans import records
from bd.formats.plans.tasks import DROPPED, Remarks, Task, TaskTree, by_number, wait_for
from bd.model import ids
from bd.model.readers import as_names
from bd.model.text import quoted
from bd.model.values import MAX_DEPTH, Record, as_text

CONFIG = "config.yml"
# Of two tasks with one id, links go to that in the earlier folder.
FOLDERS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
_SECTIONS = vocabulary.table(
    acceptance_criteria="acceptancecriteria definitionofdone",
    design="implementationplan",
    notes="implementationnotes notes finalsummary",
    description="description",
)
_MARKER = re.compile(r"(?m)^<!-- [A-Z_:]+:(BEGIN|END) -->[^\S\n]*\n?")


def is_task(text: str) -> bool:
    front = markdown_lines.FRONT_MATTER.match(text)
    keys = set(re.findall(r"(?m)^(\w+):", front[1])) if front else set()
    return {"id", "title", "status"} <= keys


def read(files: Mapping[str, bytes], remarks: Remarks) -> TaskTree:
    """`files` has the content of the config and of each task, by its path within the folder."""
    with locating(CONFIG), at_line(1):
        statuses = _statuses(_text(files.get(CONFIG, b"")))
    parents: dict[Task, str] = {}
    needs: dict[Task, list[str]] = {}
    for name in sorted(files.keys() - {CONFIG}, key=_file_order):
        with locating(name), at_line(1):
            text = _text(files[name])
            if record := _front_matter(text):
                parent = as_text(record.pop("parent_task_id", None) or "")
                numbers = records.numbers(record.pop("dependencies", None))
                task = _task(record, name, statuses, remarks)
                task.fields |= _sections(text)
                parents[task], needs[task] = parent, numbers
            elif PurePosixPath(name).name.lower() != "readme.md":
                remarks.add(name, "skipped a file without front matter")
    numbered = by_number(parents, remarks)
    # A project that changed its prefix still has links with the old one.
    bare = {_bare(key): it for key, it in reversed(numbered.items()) if not key.startswith("draft")}
    for link in (*parents.values(), *chain(*needs.values())):
        if link and _bare(link) in bare:
            numbered.setdefault(link.lower(), bare[_bare(link)])
    tasks = _as_tree(parents, numbered, remarks)
    for task, numbers in needs.items():
        for number in numbers:
            wait_for(task, number, numbered, remarks)
    return TaskTree(tasks, has_lasting_numbers=True)


def _as_tree(parents: dict[Task, str], numbered: dict[str, Task], remarks: Remarks) -> list[Task]:
    """Put each task under its parent, and return those that have none."""
    tops = []
    for task in sorted(parents, key=lambda it: ids.in_order(it.number)):
        ancestors = [task]
        while len(ancestors) <= MAX_DEPTH and (it := numbered.get(parents[ancestors[-1]].lower())):
            ancestors.append(it)
        if 1 < len(ancestors) <= MAX_DEPTH:  # a ring has no end
            ancestors[1].children.append(task)
            continue
        tops.append(task)
        if parents[task]:
            why = "is in a ring" if len(ancestors) > 1 else "the plan lacks"
            remarks.add(task.place, f"left out the parent {quoted(parents[task])}, which {why}")
    return tops


def _text(data: bytes) -> str:
    return decoding.unix_lines(decoding.decode(data))


def _file_order(name: str) -> tuple[int, str]:
    return next(place for place, it in enumerate(FOLDERS) if name.startswith(it)), name


def _bare(number: str) -> str:
    """`7.1` for `task-007.01` and `BACK-7.1`."""
    return re.sub(r"\b0+(?=\d)", "", re.sub(r"^[A-Za-z]+-", "", number)).lower()


def _statuses(config: str) -> dict[str, str]:
    """A board begins with what is to do and ends with what is done, in any language."""
    names = as_names(documents.parse_typed(config).get("statuses") or []) if config.strip() else []
    ends = {names[-1]: "done", names[0]: "open"} if names else {}
    return {name.lower(): word for name, word in ends.items() if not vocabulary.status(name)}


def _front_matter(file: str) -> Record:
    front = markdown_lines.FRONT_MATTER.match(file)
    if not front:
        if re.match(r"\s*---\s*\n\w+:", file):
            raise InvalidDocument("the front matter is never closed", "End it with ---.")
        return {}
    # Backlog.md accepts `assignee: @name`, which is not YAML.
    text = re.sub(r"(?m)^(\w+: *|\s*- +)(@[^\n']*?) *$", r"\1'\2'", front[1])
    text = re.sub(r"(?m)^\w+: *\[.*", lambda it: re.sub(r"(?<=[\[ ,])@", "", it[0]), text)
    return documents.parse_typed(f"\n{text}")


def _task(record: Record, name: str, statuses: Mapping[str, str], remarks: Remarks) -> Task:
    record["status"] = statuses.get(str(record.get("status")).lower(), record.get("status"))
    task = records.task_of(record, 1, remarks, name)
    if name.startswith("completed") and not task.is_closed:
        task.status = "closed"
    elif name.startswith("archive") and not task.is_closed:
        task.status = DROPPED
    elif name.startswith("drafts") and not task.is_closed:
        task.status = "deferred"
    records.read_priority(task, record, remarks)
    people = [it.lstrip("@") for it in as_names(record.pop("assignee", None) or [])]
    created = as_text(record.pop("created_date", None) or "")
    task.fields |= {
        "assignee": people[0] if people else None,
        "labels": record.pop("labels", None),
        "created_at": csv_dates.to_stamp(created, None) if created else None,
        "created_by": as_text(record.pop("reporter", None) or "").lstrip("@"),
    }
    if kind := vocabulary.issue_type(str(record.get("type"))):
        task.fields["issue_type"] = kind
        del record["type"]
    record |= {"assignees": people if len(people) > 1 else None, "updated_date": None}
    records.keep_the_rest(task, record, remarks)
    return task


def _sections(text: str) -> dict[str, str]:
    """The prose fields. A heading that names none belongs to the field above it."""
    parts: dict[str, list[str]] = {}
    field = "description"
    for section in markdown_lines.sections(markdown_lines.read(text), 2):
        known = _SECTIONS.get(vocabulary.squeezed(section.head.heading).removesuffix("optional"))
        field = known or (field if field != "acceptance_criteria" else "description")
        heading = section.head.text if parts.get(field) or not known else ""
        if body := _MARKER.sub("", section.body).strip():
            parts.setdefault(field, []).append(f"{heading}\n\n{body}".strip())
    return {field: "\n\n".join(texts) for field, texts in parts.items()}
