"""What an issue is: its fields, their order, and the vocabulary of statuses, types and edges.

An issue is a plain dict whose keys are those of its file and of the JSON output, so fields that
this version does not know pass through untouched.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from bd.errors import InvalidDocument, InvalidInput
from bd.model import times, values
from bd.model.ids import check_id
from bd.model.text import one_line, quoted
from bd.model.values import Record, as_count, as_flag, as_list, as_mapping, as_text

Issue = Record

MAX_TITLE_LENGTH = 500
DEFAULT_PRIORITY = 2

STATUSES = ("open", "in_progress", "in_review", "blocked", "deferred", "closed", "deleted")
BEADS_STATUSES = ("pinned", "hooked")
# Issues in these statuses block nothing and are not work.
SETTLED = ("closed", "deleted", "pinned")
TYPES = ("task", "bug", "feature", "epic", "chore", "decision", "spike", "story", "milestone")
PLUMBING_TYPES = ("gate", "molecule", "message", "merge-request", "agent", "role", "rig")

BLOCKS = "blocks"
PARENT = "parent-child"
WAITS_FOR = "waits-for"
BLOCKING_EDGES = (BLOCKS, "conditional-blocks")
SHAPING_EDGES = (*BLOCKING_EDGES, PARENT, WAITS_FOR)

NEEDS_HUMAN = "needs-human"
PROSE_FIELDS = ("description", "design", "acceptance_criteria", "notes")
APPEND_ONLY_FIELDS = ("comments", "events")

_STATUS_ALIASES = {
    "todo": "open",
    "backlog": "open",
    "in-progress": "in_progress",
    "in progress": "in_progress",
    "in-review": "in_review",
    "in review": "in_review",
    "done": "closed",
    "archive": "closed",
    "tombstone": "deleted",
}
_TYPE_ALIASES = {"feat": "feature", "enhancement": "feature", "dec": "decision", "adr": "decision"}
_EDGE_ALIASES = {"parent_child": PARENT, "parent": PARENT}
_EDGE_ALIASES |= dict.fromkeys(("blocked-by", "blocked_by", "depends-on", "depends_on"), BLOCKS)


def as_status(value: object) -> str:
    word = _as_word(value).lower()
    return _STATUS_ALIASES.get(word, word)


def as_type(value: object) -> str:
    word = _as_word(value).lower()
    return _TYPE_ALIASES.get(word, word)


def edge_kind(edge_type: str) -> str:
    """What an edge type means. Other writers spell two of them in several ways."""
    word = edge_type.lower()
    return _EDGE_ALIASES.get(word, word)


def as_priority(value: object) -> int:
    match = re.fullmatch(r"[Pp]?([0-4])", str(value).strip())
    if not match:
        raise InvalidInput(
            f"{quoted(value)} is not a priority", "Use 0 (most urgent) to 4, or P0 to P4."
        )
    return int(match[1])


def as_stamp(value: object) -> str:
    text = as_text(value).strip()
    try:
        instant = times.to_instant(text)
    except ValueError:
        raise InvalidInput(
            f"{quoted(text)} is not a time", "Write it as 2027-01-31 or 2027-01-31T09:00:00Z."
        ) from None
    is_rfc_3339 = re.fullmatch(r".{10}T.{8}(\.\d+)?(Z|[+-]\d\d:\d\d)", text)
    return text if is_rfc_3339 else times.to_stamp(instant)


def _as_word(value: object) -> str:
    word = as_text(value).strip()
    if not word or len(word) > 200 or not word.isprintable():
        raise InvalidInput(
            f"{quoted(value)} cannot be a name", "Use one line of 1 to 200 characters."
        )
    return word


def _as_title(value: object) -> str:
    title = as_text(value)
    if not title.strip():
        raise InvalidInput("it cannot be empty", "Give the issue a short title.")
    if len(title) > MAX_TITLE_LENGTH:
        raise InvalidInput(
            f"it is {len(title):,} characters long, and the limit is {MAX_TITLE_LENGTH}",
            "Move the rest to the description.",
        )
    return title


def _as_names(value: object) -> list[str]:
    items = re.split(r"\s*,\s*", value.strip()) if isinstance(value, str) else as_list(value)
    names = (_as_name(item) for item in items if item is not None)
    return list(dict.fromkeys(name for name in names if name.strip()))


def _as_name(item: object) -> str:
    # YAML reads an unquoted `- area: api` as a mapping; whoever typed it meant a label.
    if isinstance(item, dict) and len(item) == 1:
        [(key, rest)] = item.items()
        return f"{key}:" if rest is None else f"{key}: {as_text(rest)}"
    return as_text(item)


Readers = Mapping[str, Callable[[Any], Any]]


def read_fields(raw: object, readers: Readers, required: tuple[str, ...], depth: int) -> Record:
    """Check a mapping: known keys first, in order and without empty ones, then the others."""
    mapping = as_mapping(raw)
    record: Record = {}
    key = ""
    try:
        for key, read in readers.items():
            if key in required and mapping.get(key) is None:
                raise InvalidInput("it is missing", f"Add `{key}`.")
            if key not in mapping:
                continue
            value = mapping[key]
            if key in required:
                record[key] = read(value)
            elif not values.is_null(value) and value != "":
                value = read(value)
                if value or type(value) is int:
                    record[key] = value
        for key in sorted(mapping.keys() - readers.keys(), key=str):
            record[values.as_key(key)] = values.as_data(mapping[key], depth + 1)
    except InvalidInput as fault:
        name = one_line(str(key), 60)
        raise InvalidDocument(f"{name}: {fault.message}", fault.hint, field=name) from None
    return record


_EDGE: Readers = {
    "depends_on_id": _as_word,
    "type": _as_word,
    "created_at": as_stamp,
    "created_by": as_text,
}
_COMMENT: Readers = {"id": as_text, "author": as_text, "created_at": as_stamp, "text": as_text}
_EVENT: Readers = {
    "id": as_text,
    "type": _as_word,
    "at": as_stamp,
    "actor": as_text,
    "worker": as_text,
    "note": as_text,
}
_CLAIM: Readers = {
    "id": _as_word,
    "actor": as_text,
    "worker": as_text,
    "explicit_worker": as_flag,
    "token": as_count,
    "claimed_at": as_stamp,
    "expires_at": as_stamp,
    "lease_seconds": as_count,
    "base_commit": as_text,
}
_CLAIM_REQUIRED = ("id", "actor", "worker", "token", "claimed_at", "expires_at", "lease_seconds")


def _as_edges(value: object) -> list[Record]:
    edges: dict[tuple[str, str], Record] = {}
    for item in [value] if isinstance(value, str) else as_list(value):
        raw = {"depends_on_id": item} if isinstance(item, str) else as_mapping(item)
        edge = read_fields({"type": BLOCKS, **raw}, _EDGE, ("depends_on_id", "type"), 3)
        edges.setdefault(edge_key(edge), edge)
    return list(edges.values())


def _as_entries(readers: Readers, required: tuple[str, ...]) -> Callable[[object], list[Record]]:
    return lambda value: [read_fields(item, readers, required, 3) for item in as_list(value)]


def _as_free_mapping(value: object) -> Record:
    checked: Record = values.as_data(as_mapping(value))
    return checked


as_conflicts = _as_entries({"field": as_text}, ("field",))

# In the order of the file.
FIELDS: Readers = {
    "id": lambda value: check_id(as_text(value)),
    "title": _as_title,
    "status": as_status,
    "priority": as_priority,
    "issue_type": as_type,
    "assignee": as_text,
    "owner": as_text,
    "labels": _as_names,
    "estimated_minutes": as_count,
    "due_at": as_stamp,
    "defer_until": as_stamp,
    "external_ref": as_text,
    "spec_id": as_text,
    "pinned": as_flag,
    "ephemeral": as_flag,
    "is_template": as_flag,
    "gated": as_flag,
    **dict.fromkeys(PROSE_FIELDS, as_text),
    "dependencies": _as_edges,
    "metadata": _as_free_mapping,
    "created_at": as_stamp,
    "created_by": as_text,
    "updated_at": as_stamp,
    "started_at": as_stamp,
    "closed_at": as_stamp,
    "close_reason": as_text,
    "deleted_at": as_stamp,
    "deleted_by": as_text,
    "delete_reason": as_text,
    "commits": _as_names,
    "claim": lambda value: read_fields(value, _CLAIM, _CLAIM_REQUIRED, 2),
    "claim_token": as_count,
    "plan": _as_free_mapping,
    "approval": _as_free_mapping,
    "landing": _as_free_mapping,
    "comments": _as_entries(_COMMENT, ("id", "text")),
    "events": _as_entries(_EVENT, ("id", "type")),
    "conflicts": as_conflicts,
}
# What people write in a plan or in a file of their own.
FIELD_SYNONYMS = {
    "type": "issue_type",
    "body": "description",
    "acceptance": "acceptance_criteria",
    "estimate": "estimated_minutes",
    "due": "due_at",
    "defer": "defer_until",
    "gate": "gated",
    "tags": "labels",
}
CORE_FIELDS = ("id", "title", "status", "priority", "issue_type", "created_at", "updated_at")


def normalize(raw: object) -> Issue:
    """A checked copy of an issue in its one stored form. Raises InvalidDocument."""
    return read_fields(raw, FIELDS, CORE_FIELDS, 1)


def with_defaults(fields: Record, stamp: str) -> Record:
    """`fields` with what a new issue gets where nothing is said."""
    defaults = {"status": "open", "priority": DEFAULT_PRIORITY, "issue_type": "task"}
    given = {key: value for key, value in fields.items() if value is not None}
    return {**defaults, "created_at": stamp, "updated_at": stamp, **given}


def is_live(issue: Issue) -> bool:
    return issue["status"] not in SETTLED


def edge_key(edge: Record) -> tuple[str, str]:
    return edge["depends_on_id"].lower(), edge_kind(edge["type"])


def targets(issue: Issue, *kinds: str) -> list[str]:
    """The ids that the issue's edges of these kinds point to."""
    edges = issue.get("dependencies", ())
    return [edge["depends_on_id"] for edge in edges if edge_kind(edge["type"]) in kinds]


def same_birth(one: Issue, other: Issue) -> bool:
    """Whether two issues with one id are the same issue."""
    return times.to_instant(one["created_at"]) == times.to_instant(other["created_at"])


def differences(before: Record, after: Record) -> Record:
    """`{field: {from, to}}` for each field that differs, apart from the time of the change."""
    return {
        field: {"from": before.get(field), "to": after.get(field)}
        for field in {**before, **after}
        if field != "updated_at"
        and values.canonical(before.get(field)) != values.canonical(after.get(field))
    }
