"""A plan file: an epic, its children and their edges, which refer to each other by local names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import decoding, documents, markdown_lines, markdown_plan, plan_variables
from bd.model.fields import FIELD_SYNONYMS, SETTABLE
from bd.model.readers import as_names
from bd.model.text import listed, quoted
from bd.model.values import Record, as_list, as_mapping, as_text

_SYNONYMS = {
    **FIELD_SYNONYMS,
    "key": "name",
    "issues": "children",
    "tasks": "children",
    "depends_on": "blocked_by",
    "needs": "blocked_by",
    "dependencies": "deps",
}
_STRUCTURE = ("name", "id", "parent", "blocked_by", "blocks", "deps", "children")
# Every YAML plan has one of these.
_TOP_KEY = re.compile(r"""(?i)\b(title|epic|children|issues|tasks)["']? *:""")


class PlannedIssue(NamedTuple):
    name: str  # the local name, or else the title
    fields: Record
    issue_id: str | None
    parent: int | str | None  # a position in the plan, or a name or id
    blocked_by: list[str]
    blocks: list[str]
    deps: list[str]


class PlanText:
    """A plan file's content, with its variables marked. Its Markdown is parsed at most once."""

    def __init__(self, data: bytes | str) -> None:
        self.text = plan_variables.marked(text_of(data))

    @cached_property
    def lines(self) -> list[markdown_lines.SourceLine]:
        return markdown_lines.read(self.text)


def read_plan(source: PlanText, values: Mapping[str, str] | None = None) -> list[PlannedIssue]:
    """The issues of a YAML or Markdown plan, parents first. Raises InvalidDocument."""
    text = source.text
    roots: list[object]
    if not text.strip():
        raise InvalidDocument("the plan is empty", "Give it a `title:` and `children:`.")
    if markdown_plan.ISSUE_HEADING.search(text) and not is_yaml(text):
        roots = list(markdown_plan.read(source.lines, section_key))
    else:
        roots = _yaml_roots(text)
    plan: list[PlannedIssue] = []
    pending: list[tuple[object, int | None]] = [(entry, None) for entry in reversed(roots)]
    while pending:
        raw, parent = pending.pop()
        entry = _entry(raw)
        try:
            children = _entries(entry.get("children"))
            plan.append(_planned(entry, parent, is_epic=bool(children)))
        except InvalidInput as error:
            name = quoted(entry.get("name") or entry.get("title") or f"issue {len(plan) + 1}")
            raise InvalidDocument(f"{name}: {error.message}", error.hint) from None
        pending += [(child, len(plan) - 1) for child in reversed(children)]
    if not plan:
        raise InvalidDocument("the plan has no issues", "List them under `children:`.")
    variables = plan_variables.Variables(values or {})
    plan = [PlannedIssue._make(variables.filled(list(entry))) for entry in plan]
    variables.check()
    return plan


def text_of(data: bytes | str) -> str:
    """A plan as text, however it was saved or pasted."""
    documents.check_size(len(data))
    text = decoding.decode(data) if isinstance(data, bytes) else data.lstrip("\ufeff")
    return decoding.unwrapped(decoding.unix_lines(text))


def is_yaml(text: str) -> bool:
    """To YAML a heading is a comment, so the other lines must tell it from Markdown."""
    heading = markdown_plan.ISSUE_HEADING.search(text)
    if heading and markdown_lines.FRONT_MATTER.match(text[: heading.start()]):
        return False
    content = re.sub(r"(?m)^[^\S\n]*(#|%|---).*", "", text).lstrip()
    begins_with_key = re.match(r"""\{|["']?[\w -]+["']? *:""", content)
    return bool(begins_with_key and _TOP_KEY.search(content))


def _yaml_roots(text: str) -> list[object]:
    top = _spelled(_parsed(text))
    if "epic" in top:
        epic = _entry(top.pop("epic"))
        if twice := listed([key for key in epic if key in top]):
            raise InvalidDocument(
                f"both `epic` and the plan itself give {twice}",
                "Keep one of the two. To add to an epic that exists, write `parent: ID`.",
            )
        top |= epic
    return _entries(top["children"]) if top.keys() == {"children"} else [top]


def _parsed(text: str) -> object:
    try:
        return documents.parse_typed(text)
    except InvalidDocument:
        from bd.formats.interchange import json_rows

        if text.lstrip().startswith("{"):
            with suppress(InvalidInput):  # JSON may spell an emoji as two escapes, and YAML not
                return json_rows.parse(text)
        raise


def section_key(heading: str) -> str | None:
    """The key that a `###` heading of a Markdown plan stands for, if any."""
    key = _key(heading.rstrip(":"))
    return key if key in (*SETTABLE, *_STRUCTURE) and key not in ("title", "children") else None


def _key(word: str) -> str:
    spelling = word.strip().lower().replace("-", "_").replace(" ", "_")
    return _SYNONYMS.get(spelling, spelling)


def _entry(raw: object) -> Record:
    return {"title": raw} if isinstance(raw, str) else _spelled(raw)


def _spelled(raw: object) -> Record:
    try:
        mapping = as_mapping(raw)
    except InvalidInput as error:
        raise InvalidDocument(f"an issue of the plan: {error.message}", error.hint) from None
    entry: Record = {}
    for key, value in mapping.items():
        name = _key(key)
        if name in entry:
            raise InvalidDocument(f"the key {quoted(key)} is repeated", "Keep one of the two.")
        entry[name] = value
    return entry


def _entries(children: object) -> list[object]:
    """Children are a list, or a mapping from local names to issues."""
    if not isinstance(children, dict):
        return [child for child in as_list(children or []) if child is not None]
    return [{"name": name, **_entry(body)} for name, body in children.items()]


def _planned(entry: Record, parent: int | None, is_epic: bool) -> PlannedIssue:
    for key in entry:
        if key not in SETTABLE and key not in _STRUCTURE:
            known = ", ".join((*_STRUCTURE, *SETTABLE))
            raise InvalidInput(f"{quoted(key)} is not a key of a plan", f"Use {known}.")
    if entry.get("title") is None:
        raise InvalidInput("it has no title", "Add `title:`.")

    def names(key: str) -> list[str]:
        return [name.strip() for name in as_names(entry.get(key) or [])]

    fields = {key: value for key, value in entry.items() if key in SETTABLE}
    if isinstance(fields.get("labels"), str):
        fields["labels"] = names("labels")  # before a variable can bring a comma
    return PlannedIssue(
        name=as_text(entry.get("name") or entry.get("id") or entry["title"]).strip(),
        fields={"issue_type": "epic", **fields} if is_epic else fields,
        issue_id=as_text(entry["id"]) if entry.get("id") and entry.get("name") else None,
        parent=as_text(entry["parent"]) if entry.get("parent") else parent,
        blocked_by=names("blocked_by"),
        blocks=names("blocks"),
        deps=names("deps"),
    )
