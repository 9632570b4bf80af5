"""Finding the issues that may have a pull request to follow."""

from __future__ import annotations

from bd.model.issue import Issue
from bd.store.index.view import View

_MENTIONING = """
SELECT issues.key FROM issues CROSS JOIN files ON kind = 'issue' AND files.key = issues.key
WHERE live AND instr(body, '"pull_request"') ORDER BY effective_priority, created, place
"""


def unclosed_with_pull_requests(view: View) -> list[Issue]:
    """It may also give a few that only have the word in a field."""
    return view.issues(view._index.column(_MENTIONING))
