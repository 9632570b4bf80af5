"""Setting fields from what a person or a program typed."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from bd.errors import InvalidInput
from bd.model import times
from bd.model.events import Act
from bd.model.fields import SETTABLE
from bd.model.filters import ME
from bd.model.issue import Issue, by_name
from bd.model.text import quoted
from bd.model.values import as_mapping, too_deep


class IssueFields(TypedDict, total=False):
    """None leaves a field as it is, and an empty value clears it."""

    description: str | None
    design: str | None
    acceptance_criteria: str | None
    notes: str | None
    priority: int | str | None
    issue_type: str | None
    assignee: str | None
    owner: str | None
    labels: Sequence[str] | None
    estimated_minutes: int | str | None  # or a length of time, such as `2h`
    due_at: str | None
    defer_until: str | None
    external_ref: str | None
    spec_id: str | None
    metadata: Mapping[str, Any] | str | None  # merged key by key; a None value removes its key
    gated: bool | None
    pinned: bool | None
    ephemeral: bool | None
    scope: Sequence[str] | None  # globs of the paths that the work will change


def set_fields(issue: Issue, fields: Mapping[str, Any], act: Act) -> None:
    for name, value in fields.items():
        if name not in SETTABLE:
            raise InvalidInput(
                f"{quoted(name)} is not a field that can be set", f"Use {', '.join(SETTABLE)}."
            )
        if value is None:
            continue
        if name in ("due_at", "defer_until") and value:
            value = times.parse_date(str(value), act.now)
        elif name == "assignee" and value == ME:
            value = act.who.actor
        elif name == "estimated_minutes" and isinstance(value, str) and value[-1:].isalpha():
            value = math.ceil(times.parse_duration(value) / times.MINUTE)
        elif name == "metadata" and value:
            merged = {**issue.get("metadata", {}), **_as_object(value)}
            value = {key: inner for key, inner in merged.items() if inner is not None}
        by_name(issue)[name] = value
    if fields.get("defer_until") is not None:
        _follow_deferral(issue, act.now)


def append_note(issue: Issue, text: str) -> None:
    if not text.strip():
        raise InvalidInput("A note cannot be empty", "Give its text.")
    notes = issue.get("notes", "")
    issue["notes"] = f"{notes}\n{text}" if notes else text


def _follow_deferral(issue: Issue, now: int) -> None:
    is_ahead = issue["defer_until"] and times.begins(issue["defer_until"]) > now
    if is_ahead and issue.get("status", "open") in ("open", "in_progress", "blocked"):
        issue["status"] = "deferred"
    elif not is_ahead and issue.get("status") == "deferred":
        issue["status"] = "open"


def _as_object(value: object) -> dict[str, Any]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise InvalidInput(
            f"The metadata is not valid JSON ({error})", 'Give an object, as in {"team": "api"}.'
        ) from None
    except RecursionError:
        raise too_deep() from None
    return as_mapping(dict(parsed) if isinstance(parsed, Mapping) else parsed)
