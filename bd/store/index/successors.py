"""Waiting for an issue that was closed as a duplicate means waiting for its successor.

The index gives the waiter an `inherited` edge to that successor. So the rule holds however the two
facts met: by a command, a merge or an import.
"""

from __future__ import annotations

from bd.model.edges import SUCCESSOR_EDGES
from bd.model.issue import BLOCKING_EDGES, BLOCKS
from bd.store.index import upkeep
from bd.store.index.database import Index

# (closed issue, each issue that follows it, directly or through further duplicates)
_SUCCESSORS = f"""
WITH RECURSIVE successors (old, new) AS (
    SELECT source, target FROM edges {{which}} AND kind IN {SUCCESSOR_EDGES}
    AND (SELECT status FROM issues WHERE key = source) = 'closed'
    UNION SELECT old, target FROM successors CROSS JOIN issues ON key = new
    CROSS JOIN edges ON source = new WHERE status = 'closed' AND +kind IN {SUCCESSOR_EDGES}
)"""
_WANTED = f"""{_SUCCESSORS.format(which="INDEXED BY edges_to_successors WHERE 1")}
SELECT waiter.key, new FROM successors CROSS JOIN edges wait ON wait.target = old
CROSS JOIN issues waiter ON waiter.key = wait.source CROSS JOIN issues heir ON heir.key = new
WHERE wait.kind IN {BLOCKING_EDGES} AND wait.inherited IS NULL
AND waiter.live AND heir.live AND waiter.key != new AND NOT EXISTS (
    SELECT 1 FROM edges WHERE source = waiter.key AND target = new AND kind = '{BLOCKS}'
    AND inherited IS NULL)
"""
_PRESENT = "SELECT source, target FROM edges INDEXED BY edges_inherited WHERE inherited"
# The unclosed issues that stand for the given key.
UNCLOSED_SUCCESSORS = f"""{_SUCCESSORS.format(which="WHERE source = ?")}
SELECT key FROM successors CROSS JOIN issues ON key = new WHERE live ORDER BY key
"""


def level(index: Index) -> None:
    """Add and remove inherited edges. The standings must be current, and stay so."""
    wanted = set(index.rows(_WANTED))
    present = set(index.rows(_PRESENT))
    if changed := wanted ^ present:
        before = upkeep.remember(index, {source for source, _ in changed})
        sql = "DELETE FROM edges WHERE source = ? AND target = ? AND inherited"
        index.run_many(sql, present - wanted)
        index.run_many(f"INSERT INTO edges VALUES (?, ?, '{BLOCKS}', 0, 1)", wanted - present)
        upkeep.update(index, before)
