"""Keeping the table of stranded issues: those that cannot go on because another was dropped.

It is derived after every change, so the rule holds however the drop and the edge met.
"""

from __future__ import annotations

from bd.model.edges import SUCCESSOR_EDGES
from bd.model.issue import BLOCKS, PARENT
from bd.store.index.database import Index

# What waits for a duplicate waits for its successor instead. A `conditional-blocks` edge is for
# work that follows a failure, so a drop frees it.
_WANTED = f"""
WITH RECURSIVE wanted (key, waiter, dropped) AS (
    SELECT source, source, target FROM issues gone INDEXED BY issues_dropped
    CROSS JOIN edges ON target = gone.key CROSS JOIN issues own ON own.key = source
    WHERE gone.dropped AND own.live AND NOT EXISTS (
        SELECT 1 FROM edges WHERE source = gone.key AND +kind IN {SUCCESSOR_EDGES}
    ) AND +kind IN ('{BLOCKS}', '{PARENT}')
    UNION SELECT source, waiter, wanted.dropped FROM wanted
    CROSS JOIN edges ON target = wanted.key AND kind = '{PARENT}'
    CROSS JOIN issues child ON child.key = source WHERE child.live
) SELECT * FROM wanted
"""


def level(index: Index) -> None:
    wanted, present = set(index.rows(_WANTED)), set(index.rows("SELECT * FROM stranded"))
    sql = "DELETE FROM stranded WHERE (key, waiter, dropped) = (?, ?, ?)"
    index.run_many(sql, present - wanted)
    index.run_many("INSERT INTO stranded VALUES (?, ?, ?)", wanted - present)
