"""Results cut down to what an agent needs. Whatever is cut says so."""

from __future__ import annotations

from collections.abc import Sequence

from bd import Page
from bd.model.events import for_agents
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import by_name
from bd.model.values import Record
from bd.tracker.rows import AnyRow, Detail

_ROW = (
    "id",
    "title",
    "status",
    "priority",
    "issue_type",
    "assignee",
    "labels",
    "blocked_by",
    "due_at",
)
_DETAIL = (
    *PROSE_FIELDS,
    "parent",
    "defer_until",
    "close_reason",
    "external_ref",
    "scope",
    "last_branch",
    "attempts",
    "questions",
    "answers",
    "gated",
    "plan",
    "approval",
    "revision",
)
_MOST_CHARACTERS = 2000
_MOST_COMMENTS = 5
_MOST_ROWS = 20


def row(issue: AnyRow, *extra: str) -> Record:
    result = {key: by_name(issue)[key] for key in (*_ROW, *extra) if key in issue}
    if "peer" in issue:
        result["peer"] = issue["peer"]["news"]
    if "peer_blockers" in issue:
        result["peer_blockers"] = list(map(row, issue["peer_blockers"]))
    if "passed_over" in issue:
        result["passed_over"] = issue["passed_over"]["message"]
    return result


def page(found: Page, offset: int) -> Record:
    result: Record = {"issues": [row(it, "match") for it in found], "total": found.total}
    if (end := offset + len(found)) < found.total:
        result["cut"] = f"Showing {len(found)} of {found.total}. Pass offset={end} for more."
    return result


def first_few(name: str, items: Sequence[object]) -> Record:
    """`{name: items}`, and how many there are in all if that is more."""
    total = {f"{name}_total": len(items)} if len(items) > _MOST_ROWS else {}
    return {name: items[:_MOST_ROWS], **total}


def detail(issue: Detail) -> Record:
    fields = by_name(issue)
    cut: list[str] = []

    def shortened(name: str, value: object) -> object:
        if isinstance(value, dict):
            return {key: shortened(name, inner) for key, inner in value.items()}
        if isinstance(value, list) and name in ("attempts", "answers"):
            cut.extend([name] if len(value) > _MOST_COMMENTS else [])
            value = value[-_MOST_COMMENTS:]
        if isinstance(value, list):
            return [shortened(name, inner) for inner in value]
        if not isinstance(value, str) or len(value) <= _MOST_CHARACTERS:
            return value
        cut.append(name)
        return value[:_MOST_CHARACTERS] + "…"

    result = row(issue) | {key: shortened(key, fields[key]) for key in _DETAIL if key in issue}
    if "claim" in issue:
        result["claim"] = claim(issue)
    for name in ("dependencies", "dependents"):
        if name in issue:
            result |= first_few(name, [row(other, "dependency_type") for other in fields[name]])
    if comments := for_agents(issue.get("comments", ())):
        cut += ["comments"] if len(comments) > _MOST_COMMENTS else []
        result["comments"] = [
            shortened("comments", {key: entry.get(key) for key in ("author", "created_at", "text")})
            for entry in comments[-_MOST_COMMENTS:]
        ]
    if "conflicts" in issue:
        result["conflicts"] = [conflict["field"] for conflict in issue["conflicts"]]
    if cut:
        result["cut"] = f"Shortened: {', '.join(dict.fromkeys(cut))}. Call show with full=true."
    return result


def claim(issue: AnyRow) -> Record:
    wanted = ("actor", "worker", "expires_at", "branch", "provisional", "lock")
    return {key: value for key in wanted if (value := issue["claim"].get(key))}
