"""What `bd doctor` asks of the index."""

from __future__ import annotations

from bd.model.edges import EXTERNAL
from bd.store.index.view import AWAITED_ELSEWHERE, View

_DANGLING = """
SELECT issues.id, target FROM edges CROSS JOIN issues ON issues.key = source
WHERE status != 'deleted' AND target NOT IN (SELECT key FROM issues) AND target NOT LIKE ? || '%'
ORDER BY NOT live, 1, 2
"""


def dangling_edges(view: View) -> list[tuple[str, str]]:
    """(id, target) for each edge to an issue that does not exist, unclosed issues first."""
    return view._index.rows(_DANGLING, (EXTERNAL,))


def awaited_in_peers(view: View) -> list[str]:
    """The targets outside the ledger that unclosed issues wait for."""
    return view._index.column(AWAITED_ELSEWHERE)


def set_aside(view: View) -> list[tuple[str, str | None, str]]:
    """(path, kind, problem) for each committed file that is set aside. A stray has no kind."""
    return view._index.rows("SELECT path, kind, problem FROM files WHERE problem IS NOT NULL")
