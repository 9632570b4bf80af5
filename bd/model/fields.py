"""The one table of an issue's fields. Checks, file order, merges, imports and edits follow it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, cast

from bd.model.events import for_agents
from bd.model.ids import check_id
from bd.model.issue import DEFAULT_PRIORITY, Issue, OwnFields, by_name
from bd.model.readers import (
    as_claim,
    as_comments,
    as_conflicts,
    as_edges,
    as_events,
    as_free_mapping,
    as_names,
    as_priority,
    as_stamp,
    as_status,
    as_title,
    as_type,
    as_word,
    read_fields,
)
from bd.model.scopes import as_scope
from bd.model.values import Document, Record, as_count, as_flag, as_text


class Field(NamedTuple):
    read: Callable[[Any], Any]  # checks a value, and returns it in stored form
    is_required: bool = False
    is_settable: bool = False  # by `create`, `update` and plan files
    # `entries` are append-only, `status` fields go together, and `own` has a rule in merge.py.
    merge: Literal["value", "set", "prose", "entries", "status", "own"] = "value"
    set_by: str = ""  # if a hand edit may not change it: what to do instead
    is_ours: bool = False  # only bd records it, so an import cannot take it away
    is_granted: bool = False  # only the ledger that gave it can vouch for it, so imports drop it
    is_implied: bool = False  # events or the status tell of it, so histories leave it out
    # Stored among the unknown keys, where older ledgers may have any value under its name.
    is_added: bool = False
    synonyms: tuple[str, ...] = ()  # what people write in a plan or a file of their own


# In the order of the file, which is part of format 1.
FIELDS = {
    "id": Field(lambda value: check_id(as_text(value)), is_required=True, is_ours=True),
    "title": Field(as_title, is_required=True, is_settable=True),
    "status": Field(as_status, is_required=True, merge="status"),
    "priority": Field(as_priority, is_required=True, is_settable=True),
    "issue_type": Field(as_type, is_required=True, is_settable=True, synonyms=("type",)),
    "assignee": Field(as_text, is_settable=True, merge="status"),
    "owner": Field(as_text, is_settable=True),
    "labels": Field(as_names, is_settable=True, merge="set", synonyms=("tags",)),
    "estimated_minutes": Field(as_count, is_settable=True, synonyms=("estimate",)),
    "due_at": Field(as_stamp, is_settable=True, synonyms=("due",)),
    "defer_until": Field(as_stamp, is_settable=True, synonyms=("defer",)),
    "external_ref": Field(as_text, is_settable=True),
    "spec_id": Field(as_text, is_settable=True),
    "pinned": Field(as_flag, is_settable=True),
    "ephemeral": Field(as_flag, is_settable=True),
    "is_template": Field(as_flag),
    "gated": Field(as_flag, is_settable=True, is_ours=True, synonyms=("gate",)),
    "description": Field(as_text, is_settable=True, merge="prose", synonyms=("body",)),
    "design": Field(as_text, is_settable=True, merge="prose"),
    "acceptance_criteria": Field(
        as_text, is_settable=True, merge="prose", synonyms=("acceptance",)
    ),
    "notes": Field(as_text, is_settable=True, merge="prose"),
    "dependencies": Field(as_edges, merge="own"),
    "metadata": Field(as_free_mapping, is_settable=True, merge="own"),
    "created_at": Field(as_stamp, is_required=True, set_by="Put the old time back.", is_ours=True),
    "created_by": Field(as_text),
    "updated_at": Field(as_stamp, is_required=True, merge="own"),
    "started_at": Field(as_stamp, merge="status", is_implied=True),
    "closed_at": Field(as_stamp, merge="status", is_implied=True),
    "close_reason": Field(as_text, merge="status"),
    "deleted_at": Field(as_stamp, merge="status", is_implied=True),
    "deleted_by": Field(as_text, merge="status", is_implied=True),
    "delete_reason": Field(as_text, merge="status"),
    "commits": Field(as_names, merge="set", is_ours=True),
    "claim": Field(
        as_claim,
        merge="status",
        set_by="Use `bd claim`, `bd renew` or `bd release`.",
        is_ours=True,
        is_granted=True,
        is_implied=True,
    ),
    "claim_token": Field(
        as_count, merge="own", set_by="Use `bd claim`.", is_ours=True, is_implied=True
    ),
    "plan": Field(as_free_mapping, set_by="Use `bd plan`.", is_ours=True, is_implied=True),
    "approval": Field(
        as_free_mapping,
        set_by="Use `bd approve` or `bd reject`.",
        is_ours=True,
        is_granted=True,
        is_implied=True,
    ),
    "landing": Field(
        as_free_mapping, merge="status", set_by="Use `bd land`.", is_ours=True, is_implied=True
    ),
    "comments": Field(as_comments, merge="entries"),
    "events": Field(as_events, merge="entries", set_by="Put the events back as they were."),
    "conflicts": Field(as_conflicts, merge="own"),
    "scope": Field(as_scope, is_settable=True, is_added=True),
    "idempotency_key": Field(as_word, set_by="Put the old key back.", is_ours=True, is_added=True),
    "forge_link": Field(
        as_free_mapping,
        set_by="Use `bd forge sync`.",
        is_ours=True,
        is_granted=True,
        is_implied=True,
        is_added=True,
    ),
}


def fields_where(holds: Callable[[Field], object]) -> tuple[str, ...]:
    return tuple(name for name, field in FIELDS.items() if holds(field))


SETTABLE = fields_where(lambda field: field.is_settable)
PROSE_FIELDS = fields_where(lambda field: field.merge == "prose")
APPEND_ONLY_FIELDS = fields_where(lambda field: field.merge == "entries")
SET_FIELDS = fields_where(lambda field: field.merge == "set")
# These change together, and merge as one value.
UNIT = fields_where(lambda field: field.merge == "status")
IMPLIED_FIELDS = fields_where(lambda field: field.is_implied)
FIELD_SYNONYMS = {word: name for name, field in FIELDS.items() for word in field.synonyms}

_REQUIRED = fields_where(lambda field: field.is_required)
_READERS = {name: field.read for name, field in FIELDS.items() if not field.is_added}
_ADDED_READERS = {name: field.read for name, field in FIELDS.items() if field.is_added}


def normalize(raw: object) -> Issue:
    """A checked copy of an issue in its one stored form. Raises InvalidDocument."""
    return cast(Issue, read_fields(raw, _READERS, _REQUIRED, 1))


def check_added_fields(before: Document, after: Record) -> None:
    """Check the added fields that a change sets.

    A stored value is never refused, because it may date from when the key was free for any use.
    """
    for name, read in _ADDED_READERS.items():
        if after.get(name) != before.get(name):
            after.update(read_fields({name: after.pop(name, None)}, {name: read}, (), 1))


def with_defaults(fields: Document, stamp: str) -> Record:
    """`fields` with what a new issue gets where nothing is said."""
    defaults = {"status": "open", "priority": DEFAULT_PRIORITY, "issue_type": "task"}
    given = {key: value for key, value in fields.items() if value is not None}
    return {**defaults, "created_at": stamp, "updated_at": stamp, **given}


def prose_of(issue: OwnFields) -> dict[str, str]:
    return {name: by_name(issue)[name] for name in PROSE_FIELDS if name in issue}


def searched_texts(issue: Issue) -> Iterator[tuple[str, str]]:
    """Each text that a search reads, after the name of its field."""
    for field in ("id", "title", *PROSE_FIELDS, "close_reason", "external_ref"):
        if field in issue:
            yield field, by_name(issue)[field]
    for comment in for_agents(issue.get("comments", ())):  # a match quotes its surroundings
        yield "comments", comment["text"]
