"""Keeping each issue's standing (blocked, score, effective priority) current in the index."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from typing import Any

from bd.model.graph import Node, Standing, standings
from bd.model.issue import BLOCKING_EDGES, PARENT, SHAPING_EDGES, WAITS_FOR
from bd.store.index.database import Index

# Past this many changes, finding what they affect costs more than doing everything.
_MOST_CHANGES_TRACED = 1000
_GIVEN = "SELECT value FROM json_each(?)"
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
    WHERE o.target = w.target AND o.kind = '{PARENT}' AND done.status = 'closed'))
"""
# The unclosed issues that are connected to the given ones. A waits-for edge ties its source to the
# children of its target, even a closed target, so the walk also passes through such targets.
_PASSABLE = f"""
(o.live OR EXISTS (SELECT 1 FROM edges w WHERE w.target = o.key AND w.kind = '{WAITS_FOR}'))
"""
_CONNECTED = f"""
WITH RECURSIVE near (key) AS (
    {_GIVEN}
    UNION SELECT o.key FROM near CROSS JOIN edges e ON e.source = near.key
    CROSS JOIN issues o ON o.key = e.target WHERE +e.kind IN {SHAPING_EDGES} AND {_PASSABLE}
    UNION SELECT o.key FROM near CROSS JOIN edges e ON e.target = near.key
    CROSS JOIN issues o ON o.key = e.source WHERE +e.kind IN {SHAPING_EDGES} AND {_PASSABLE}
)
SELECT key FROM near
"""
_PASSABLE_AMONG = f"SELECT key FROM issues o WHERE key IN ({_GIVEN}) AND {_PASSABLE}"
_STANDING = "blocked, hidden_until, score, effective_priority, in_cycle"

# All of an issue that any standing depends on: its own columns, and its edges.
_Inputs = tuple[list[Any], list[Any]]
Earlier = dict[str, tuple[_Inputs, Standing | None]]


def remember(index: Index, keys: Collection[str]) -> Earlier | None:
    """Note what `update` needs, before these issues change. None means: recompute everything."""
    if len(keys) > _MOST_CHANGES_TRACED:
        return None
    return {key: (_inputs(index, key), standing_of(index, key)) for key in keys if key.isascii()}


def update(index: Index, earlier: Earlier | None) -> None:
    """Recompute the standing of every issue that the changes can have affected."""
    if earlier is None:
        _store(index, standings(load_nodes(index)))
        return
    seeds = []
    for key, (inputs, standing) in earlier.items():
        if standing and inputs == _inputs(index, key):
            _store(index, [(key, standing)])  # a comment or a claim moves nothing in the graph
        else:
            former_targets = json.dumps([target for target, _, _ in inputs[1]])
            seeds += [key, *index.column(_PASSABLE_AMONG, (former_targets,))]
    if seeds:
        _store(index, standings(load_nodes(index, index.column(_CONNECTED, (json.dumps(seeds),)))))


def are_current(index: Index) -> bool:
    return all(standing_of(index, key) == found for key, found in standings(load_nodes(index)))


def _inputs(index: Index, key: str) -> _Inputs:
    own = "SELECT live, status = 'closed', priority, deferred_until FROM issues WHERE key = ?"
    edges = index.rows("SELECT target, kind, any_child FROM edges WHERE source = ?", (key,))
    return index.rows(own, (key,)), edges


def _store(index: Index, found: Iterable[tuple[str, Standing]]) -> None:
    index.run_many(
        f"UPDATE issues SET ({_STANDING}) = (?2, ?3, ?4, ?5, ?6)"
        f" WHERE key = ?1 AND ({_STANDING}) IS NOT (?2, ?3, ?4, ?5, ?6)",
        ((key, *standing) for key, standing in found),
    )


def load_nodes(index: Index, keys: Collection[str] | None = None) -> dict[str, Node]:
    """The unclosed issues among `keys`, or all, with their unclosed blockers and parents."""
    selected, given = (_LIVE, ()) if keys is None else (_GIVEN, (json.dumps(list(keys)),))
    nodes = {
        key: Node(priority, deferred_until, [], [])
        for key, priority, deferred_until in index.rows(
            f"SELECT key, priority, deferred_until FROM issues WHERE key IN ({selected}) AND +live",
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
    sql = f"SELECT {_STANDING} FROM issues WHERE key = ?"
    for blocked, hidden_until, score, priority, in_cycle in index.rows(sql, (key,)):
        return Standing(bool(blocked), hidden_until, score, priority, bool(in_cycle))
    return None
