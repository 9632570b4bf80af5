"""Checking the value of a field, and putting it in its one stored form."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, cast

from bd.errors import InvalidDocument, InvalidInput
from bd.model import times, values
from bd.model.issue import BLOCKS, Edge, Key, edge_key
from bd.model.text import one_line, quoted
from bd.model.values import Record, as_count, as_flag, as_list, as_mapping, as_text

MAX_TITLE_LENGTH = 500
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


def as_status(value: object) -> str:
    word = as_word(value).lower()
    return _STATUS_ALIASES.get(word, word)


def as_type(value: object) -> str:
    word = as_word(value).lower()
    return _TYPE_ALIASES.get(word, word)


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


def as_word(value: object) -> str:
    word = as_text(value).strip()
    if not word or len(word) > 200 or not word.isprintable():
        raise InvalidInput(
            f"{quoted(value)} cannot be a name", "Use one line of 1 to 200 characters."
        )
    return word


def as_title(value: object) -> str:
    title = as_text(value)
    if not title.strip():
        raise InvalidInput("it cannot be empty", "Give the issue a short title.")
    if len(title) > MAX_TITLE_LENGTH:
        raise InvalidInput(
            f"it is {len(title):,} characters long, and the limit is {MAX_TITLE_LENGTH}",
            "Move the rest to the description.",
        )
    return title


def as_names(value: object) -> list[str]:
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
            if (value := mapping.get(key)) is None:
                if key in required:
                    raise InvalidInput("it is missing", f"Add `{key}`.")
            elif key in required:
                record[key] = read(value)
            elif not values.is_null(value) and value != "":
                value = read(value)
                if value or type(value) is int:
                    record[key] = value
        for key in sorted(mapping.keys() - readers.keys(), key=str):
            record[values.as_key(key)] = values.as_data(mapping[key], depth + 1)
    except InvalidInput as error:
        name = one_line(str(key), 60)
        raise InvalidDocument(f"{name}: {error.message}", error.hint, field=name) from None
    return record


_EDGE: Readers = {
    "depends_on_id": as_word,
    "type": as_word,
    "created_at": as_stamp,
    "created_by": as_text,
}

_COMMENT: Readers = {"id": as_text, "author": as_text, "created_at": as_stamp, "text": as_text}

_EVENT: Readers = {
    "id": as_text,
    "type": as_word,
    "at": as_stamp,
    "actor": as_text,
    "worker": as_text,
    "note": as_text,
}

_CLAIM: Readers = {
    "id": as_word,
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


def as_edges(value: object) -> list[Edge]:
    edges: dict[tuple[Key, str], Edge] = {}
    for item in [value] if isinstance(value, str) else as_list(value):
        raw = {"depends_on_id": item} if isinstance(item, str) else as_mapping(item)
        edge = cast(Edge, read_fields({"type": BLOCKS, **raw}, _EDGE, ("depends_on_id", "type"), 3))
        edges.setdefault(edge_key(edge), edge)
    return list(edges.values())


def _as_entries(readers: Readers, required: tuple[str, ...]) -> Callable[[object], list[Record]]:
    return lambda value: [read_fields(item, readers, required, 3) for item in as_list(value)]


def as_free_mapping(value: object) -> Record:
    checked: Record = values.as_data(as_mapping(value))
    return checked


as_conflicts = _as_entries({"field": as_text}, ("field",))
as_comments = _as_entries(_COMMENT, ("id", "text"))
as_events = _as_entries(_EVENT, ("id", "type"))


def as_claim(value: object) -> Record:
    return read_fields(value, _CLAIM, _CLAIM_REQUIRED, 2)
