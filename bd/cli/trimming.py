"""--fields: JSON rows with only the keys that were asked for."""

from __future__ import annotations

from typing import Any

from bd.model.issue import FIELDS

# In a result that is no row itself, these keys hold the rows.
_HOLDERS = ("issues", "closed", "claimed", "unblocked", "held", "ready")
# Like an issue's own fields, these are left out when they are empty.
_OPTIONAL = ("parent", "dependents", "blocked_by", "blocked_by_count", "linked_commits", "handoff")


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
        if holders and "id" not in value and value.keys().isdisjoint(names):
            return value | {key: trim(value[key]) for key in holders}
        seen.update(value)
        return {name: value[name] for name in names if name in value}

    result = trim(result)
    known = seen.union(FIELDS, _OPTIONAL)
    return result, [name for name in names if seen and name not in known]
