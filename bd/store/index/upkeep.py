"""Keeping each issue's standing (blocked, score, effective priority) current in the index."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable

from bd.model.graph import Standing, standings
from bd.model.issue import SHAPING_EDGES, WAITS_FOR
from bd.store.index import cycle_members
from bd.store.index.adjusting import Changed, Inputs, adjust, inputs_of
from bd.store.index.database import Index
from bd.store.index.standings import GIVEN, STANDING, load_nodes, standing_of

# Past this many changes, finding what they affect costs more than doing everything.
_MOST_CHANGES_TRACED = 1000

# The unclosed issues that are connected to the given ones. A waits-for edge ties its source to the
# children of its target, even a closed or missing one, so the walk passes through those too.
_PASSABLE = f"""(
EXISTS (SELECT 1 FROM issues o WHERE o.key = {{0}} AND o.live)
OR EXISTS (SELECT 1 FROM edges w WHERE w.target = {{0}} AND w.kind = '{WAITS_FOR}'))
"""
_CONNECTED = f"""
WITH RECURSIVE near (key) AS (
    {GIVEN}
    UNION SELECT e.target FROM near CROSS JOIN edges e ON e.source = near.key
    WHERE +e.kind IN {SHAPING_EDGES} AND {_PASSABLE.format("e.target")}
    UNION SELECT e.source FROM near CROSS JOIN edges e ON e.target = near.key
    WHERE +e.kind IN {SHAPING_EDGES} AND {_PASSABLE.format("e.source")}
)
SELECT key FROM near
"""
_PASSABLE_AMONG = f"{GIVEN} AS given WHERE {_PASSABLE.format('given.value')}"

Earlier = dict[str, tuple[Inputs | None, Standing | None]]


def remember(index: Index, keys: Collection[str]) -> Earlier | None:
    """Note what `update` needs, before these issues change. None means: recompute everything."""
    if len(keys) > _MOST_CHANGES_TRACED:
        return None
    return {key: (inputs_of(index, key), standing_of(index, key)) for key in keys if key.isascii()}


def update(index: Index, earlier: Earlier | None) -> None:
    """Recompute the standing of every issue that the changes can have affected."""
    if earlier is None:
        nodes = load_nodes(index)
        _store(index, standings(nodes))
        cycle_members.store(index, cycle_members.members_among(nodes))
        return
    changed: dict[str, Inputs | None] = {}
    linked = []
    for key, (inputs, standing) in earlier.items():
        now = inputs_of(index, key)
        if standing and now and (inputs == now or (inputs and inputs.is_live and now.is_live)):
            _store(index, [(key, standing)])
        if inputs != now:  # a comment or a claim moves nothing in the graph
            changed[key] = inputs
            linked += [key] if now and _may_add_waits(inputs, now) else []
    if changed:
        cycle_members.update(index, linked)
        if not adjust(index, changed):
            _recompute_connected(index, changed)


def _recompute_connected(index: Index, changed: Changed) -> None:
    former = [edge for inputs in changed.values() if inputs for edge in inputs.edges]
    targets = json.dumps([target for target, _, _ in former])
    seeds = [*changed, *index.column(_PASSABLE_AMONG, (targets,))]
    # The children of a closed issue that was waited for are reached only through it.
    seeds += [target for target, kind, _ in former if kind == WAITS_FOR]
    _store(index, standings(load_nodes(index, index.column(_CONNECTED, (json.dumps(seeds),)))))


def are_current(index: Index) -> bool:
    nodes = load_nodes(index)
    return set(index.column(cycle_members.MEMBERS)) == cycle_members.members_among(nodes) and all(
        standing_of(index, key) == found for key, found in standings(nodes)
    )


def _may_add_waits(before: Inputs | None, after: Inputs) -> bool:
    if before is None or not before.is_live:
        return after.is_live and bool(after.edges or after.is_epic)
    return after.is_live and (after.is_epic > before.is_epic or after.edges != before.edges)


def _store(index: Index, found: Iterable[tuple[str, Standing]]) -> None:
    index.run_many(
        f"UPDATE issues SET ({STANDING}) = (?2, ?3, ?4, ?5)"
        f" WHERE key = ?1 AND ({STANDING}) IS NOT (?2, ?3, ?4, ?5)",
        ((key, *standing) for key, standing in found),
    )
