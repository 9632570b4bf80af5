"""Reading the graph of unclosed issues, and each one's standing, from the index."""

from __future__ import annotations

import json
from collections.abc import Collection

from bd.model.graph import Node, Standing
from bd.model.issue import BLOCKING_EDGES, PARENT, WAITS_FOR
from bd.store.index.database import Index

GIVEN = "SELECT value FROM json_each(?)"
_LIVE = "SELECT key FROM issues WHERE live"

# Each query gives (issue, other) for unclosed issues among those selected. The CROSS JOINs fix
# the order of the joins, which SQLite would otherwise guess without statistics.
_DIRECT = """
SELECT e.source, e.target FROM edges e CROSS JOIN issues t ON t.key = e.target
WHERE e.source IN ({selected}) AND +e.kind IN {kinds} AND t.live
"""
_THROUGH_CHILDREN = f"""
SELECT w.source, c.source FROM edges w
CROSS JOIN edges c ON c.target = w.target AND c.kind = '{PARENT}'
CROSS JOIN issues child ON child.key = c.source
WHERE w.source IN ({{selected}}) AND +w.kind = '{WAITS_FOR}' AND child.live
AND c.source != w.source AND NOT (w.any_child AND EXISTS (
    SELECT 1 FROM edges o CROSS JOIN issues done ON done.key = o.source
    WHERE o.target = w.target AND o.kind = '{PARENT}' AND done.status = 'closed'
    AND NOT done.dropped))
"""
STANDING = "blocked, hidden_until, score, effective_priority"


def load_nodes(index: Index, keys: Collection[str] | None = None) -> dict[str, Node]:
    """The unclosed issues among `keys`, or all, with their unclosed blockers and parents."""
    selected, given = (_LIVE, ()) if keys is None else (GIVEN, (json.dumps(list(keys)),))
    nodes = {
        key: Node(priority, deferred_until, [], [], is_epic)
        for key, priority, deferred_until, is_epic in index.rows(
            "SELECT key, priority, deferred_until, type IS 'epic' FROM issues"
            f" WHERE key IN ({selected}) AND +live",
            given,
        )
    }
    blocking = _DIRECT.format(selected=selected, kinds=BLOCKING_EDGES)
    for sql in (blocking, _THROUGH_CHILDREN.format(selected=selected)):
        for key, blocker in index.rows(sql, given):
            if key in nodes and blocker not in nodes[key].blockers[-1:]:
                nodes[key].blockers.append(blocker)
    for key, parent in index.rows(_DIRECT.format(selected=selected, kinds=f"('{PARENT}')"), given):
        if key in nodes:
            nodes[key].parents.append(parent)
    return nodes


def standing_of(index: Index, key: str) -> Standing | None:
    sql = f"SELECT {STANDING} FROM issues WHERE key = ?"
    for blocked, hidden_until, score, priority in index.rows(sql, (key,)):
        return Standing(bool(blocked), hidden_until, score, priority)
    return None
