"""--fields and --brief: JSON rows with fewer keys."""

from __future__ import annotations

from typing import Any

from bd.model.fields import FIELDS

# In a result that is no row itself, these keys hold the rows.
_HOLDERS = ("issues", "closed", "claimed", "unblocked", "held", "ready", "nodes", "epic")
# Like an issue's own fields, these are left out when they are empty.
_OPTIONAL = (
    *("parent", "dependents", "blocked_by", "blocked_by_count", "linked_commits", "handoff"),
    *("questions", "answers", "attempts", "last_branch", "passed_over", "reverted"),
    *("match", "proposal", "review", "pull_request", "is_dropped", "runs", "spent"),
)
_BRIEF = (
    *("id", "title", "status", "priority", "issue_type", "assignee", "labels", "parent"),
    *("due_at", "defer_until", "is_overdue", "blocked_by", "passed_over", "reverted", "claim"),
    *("dependency_type", "stale_reason", "wave", "depth", "name", "revision", "ticket"),
    *("is_repeat", "look_alikes", "match", "proposal", "review", "pull_request", "is_dropped"),
)


def briefly(result: Any) -> Any:
    """The result with each issue in it cut down to what tells it from others."""
    if isinstance(result, list):
        return [briefly(row) for row in result]
    if not isinstance(result, dict):
        return result
    if {"id", "title", "created_at"} <= result.keys():
        return {key: result[key] for key in _BRIEF if key in result}
    return {key: briefly(value) for key, value in result.items()}


def trimmed(result: Any, fields: str) -> tuple[Any, list[str]]:
    """The result cut down to the comma-separated `fields`, and those that look misspelt."""
    names = [name.strip() for name in fields.split(",") if name.strip()]
    seen: set[str] = set()

    def trim(value: Any) -> Any:
        if isinstance(value, list):
            return [trim(row) for row in value]
        if not isinstance(value, dict):
            return value
        holders = [key for key in _HOLDERS if isinstance(value.get(key), list | dict)]
        own = {name: value[name] for name in names if name in value}
        if holders and "id" not in value and len(own) < len(names):
            seen.update(own)
            return (own or value) | {key: trim(value[key]) for key in holders if key not in own}
        seen.update(value)
        if "id" in value and "created_at" in value:
            seen.update(FIELDS, _OPTIONAL)
        return own

    result = trim(result)
    return result, [name for name in names if seen and name not in seen]
