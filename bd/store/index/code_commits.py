"""What the ledger records of code commits, for matching it against the code's history."""

from __future__ import annotations

import json
from collections.abc import Iterable

from bd.model.issue import Issue
from bd.store.index.view import View

_CLOSED_WITH_COMMITS = """
SELECT body FROM issues CROSS JOIN files ON kind = 'issue' AND files.key = issues.key
WHERE status = 'closed' AND instr(body, '"commits"') ORDER BY issues.key
"""
_RECORDING = """
SELECT key FROM commits CROSS JOIN issues USING (key)
WHERE sha BETWEEN substr(?1, 1, 7) AND ?1 AND instr(?1, sha) = 1 AND status != 'deleted'
"""


def closed_with_commits(view: View) -> list[Issue]:
    issues = map(json.loads, view._index.column(_CLOSED_WITH_COMMITS))
    return [issue for issue in issues if "commits" in issue]


def recording(view: View, shas: Iterable[str]) -> list[str]:
    """The keys of the issues that have one of these code commits, whole or shortened."""
    return [key for sha in shas for key in view._index.column(_RECORDING, (sha,))]


def recorded_commits(view: View) -> list[str]:
    """The code commits that closed issues record."""
    sql = "SELECT DISTINCT sha FROM commits CROSS JOIN issues USING (key) WHERE closed >= 0"
    return view._index.column(sql)


def oldest_unclosed(view: View) -> int:
    """When the oldest unclosed issue was created, and now at the latest."""
    sql = "SELECT min(coalesce(min(created), ?1), ?1) FROM issues WHERE live"
    instant: int = view._index.value(sql, (view.now,))
    return instant
