"""The labels, types and assignees that issues have, for the board's menus."""

from __future__ import annotations

from bd.store.index.view import View

_KEPT = "status != 'deleted'"
# Each reads only an index of its own. Most issues are tasks, so that of types leaves those out.
_COMMONEST = {
    "label": """SELECT label FROM labels GROUP BY label HAVING EXISTS (
        SELECT 1 FROM labels own CROSS JOIN issues USING (key)
        WHERE own.label = labels.label AND {0}) ORDER BY count(*) DESC""",
    "type": """SELECT 'task' UNION ALL
        SELECT DISTINCT type FROM issues INDEXED BY issues_by_type WHERE type != 'task' AND {0}""",
    "assignee": """SELECT assignee FROM issues INDEXED BY issues_assigned
        WHERE assignee IS NOT NULL AND {0} GROUP BY 1 ORDER BY count(*) DESC""",
}


def in_use(view: View, most: int) -> dict[str, list[str]]:
    """By field, the commonest values."""
    queries = {field: f"{sql.format(_KEPT)} LIMIT ?" for field, sql in _COMMONEST.items()}
    return {field: view._index.column(sql, (most,)) for field, sql in queries.items()}
