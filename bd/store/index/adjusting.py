"""Updating standings by the difference that a few changes make, whatever the size of the graph.

*Upstream* of an issue is what it waits for or belongs to, and *downstream* is the reverse. Cycles
and `waits-for` edges are rare, so wherever one is met, the caller recomputes the connected issues.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

from bd.model import graph
from bd.model.graph import Node
from bd.model.issue import BLOCKING_EDGES, PARENT, WAITS_FOR, Key
from bd.store.index.database import Index
from bd.store.index.standings import GIVEN

_ORDERING = (*BLOCKING_EDGES, PARENT)
# The given issues, and the unclosed ones that edges of some kinds lead to from there.
_WALK = f"""
WITH RECURSIVE near (key) AS (
    {GIVEN} UNION SELECT o.key FROM near CROSS JOIN edges e ON e.{{here}} = near.key
    CROSS JOIN issues o ON o.key = e.{{there}} WHERE +e.kind IN {{kinds}} AND o.live
) SELECT key FROM near
"""
_UPSTREAM = _WALK.format(here="source", there="target", kinds=_ORDERING)
_DOWNSTREAM = _WALK.format(here="target", there="source", kinds=_ORDERING)
_ANCESTORS = _WALK.format(here="source", there="target", kinds=f"('{PARENT}')")
_DESCENDANTS = _WALK.format(here="target", there="source", kinds=f"('{PARENT}')")
_WAITERS = f"""
SELECT source FROM edges CROSS JOIN issues ON key = source
WHERE target IN ({GIVEN}) AND +kind IN {BLOCKING_EDGES} AND live
"""
_BLOCKERS = f"""
SELECT source, target FROM edges CROSS JOIN issues ON key = target
WHERE source IN ({GIVEN}) AND +kind IN {BLOCKING_EDGES} AND live
"""
_AWAITING = f"SELECT source, target FROM edges WHERE kind = '{WAITS_FOR}'"


class Inputs(NamedTuple):
    """All of an issue that any standing depends on."""

    is_live: bool
    is_done: bool
    is_epic: bool
    priority: int
    deferred_until: int
    edges: list[tuple[Key, str, bool]]  # target, kind, and whether any child is enough


# What each changed issue was before, or None if it is new.
Changed = Mapping[Key, Inputs | None]


def inputs_of(index: Index, key: Key) -> Inputs | None:
    own = "live, status = 'closed' AND NOT dropped, type IS 'epic', priority, deferred_until"
    for facts in index.rows(f"SELECT {own} FROM issues WHERE key = ?", (key,)):
        edges = index.rows("SELECT target, kind, any_child FROM edges WHERE source = ?", (key,))
        return Inputs._make([*facts, edges])
    return None


def adjust(index: Index, changed: Changed) -> bool:
    """False if it met a cycle or a `waits-for` edge. Then the standings are not to be trusted."""
    if not _adjust_scores(index, changed):
        return False
    _adjust_priorities(index, changed)
    return _adjust_obstacles(index, changed)


def _adjust_scores(index: Index, changed: Changed) -> bool:
    """An issue's waiters change only if a changed issue begins or ceases to be among them."""
    keys = list(changed)
    if (waiters := _waiters_before_and_after(index, changed, keys)) is None:
        return False
    before, after = waiters
    moved = reduce(or_, (before[key] ^ after[key] for key in {*before, *after}), 0)
    movers = [
        key
        for place, (key, was) in enumerate(changed.items())
        if moved >> place & 1 or not (was and was.is_live)
    ]
    if movers:
        downstream = _walk(index, _DOWNSTREAM, movers)
        if (waiters := _waiters_before_and_after(index, changed, downstream)) is None:
            return False
        before, after = waiters
        gains = (
            (after[key].bit_count() - before[key].bit_count(), key) for key in {*before, *after}
        )
        sql = "UPDATE issues SET score = score + ? WHERE key = ? AND live"
        index.run_many(sql, [gain for gain in gains if gain[0]])
    return True


def _waiters_before_and_after(
    index: Index, changed: Changed, counted: list[Key]
) -> tuple[dict[Key, int], dict[Key, int]] | None:
    region = _walk(index, _UPSTREAM, [*counted, *changed, *_former_targets(changed)])
    live, edges = _load(index, region)
    was_live = (live.keys() - changed.keys()) | {
        key for key, was in changed.items() if was and was.is_live
    }
    old_edges = edges | {key: was.edges if was else [] for key, was in changed.items()}
    if _meets_waits_for(index, [edges, old_edges]):
        return None
    before = graph.waiters_among(_nodes(dict.fromkeys(was_live, 0), old_edges), counted)
    after = graph.waiters_among(_nodes(live, edges), counted)
    return None if before is None or after is None else (before, after)


def _adjust_priorities(index: Index, changed: Changed) -> None:
    """Work upstream from the changes, for as long as an effective priority changes."""

    def held_up(keys: Iterable[Key]) -> list[Key]:
        family = json.dumps(_walk(index, _ANCESTORS, keys))
        return [blocker for _, blocker in index.rows(_BLOCKERS, (family,))]

    former = _former_targets(changed)
    pending = dict.fromkeys([*changed, *former, *held_up([*changed, *former])])
    while pending:
        wave, pending = list(pending), {}
        for key in wave:
            below = _walk(index, _DESCENDANTS, _walk(index, _WAITERS, [key]))
            sql = f"SELECT min(effective_priority) FROM issues WHERE key IN ({GIVEN})"
            urgency = index.value(sql, (json.dumps(below),)) if below else None
            sql = "SELECT priority, effective_priority FROM issues WHERE key = ? AND live"
            for own, stored in index.rows(sql, (key,)):
                if stored != (effective := own if urgency is None else min(own, urgency)):
                    index.run(
                        "UPDATE issues SET effective_priority = ? WHERE key = ?", (effective, key)
                    )
                    pending |= dict.fromkeys(held_up([key]))


def _adjust_obstacles(index: Index, changed: Changed) -> bool:
    affected = _walk(index, _DESCENDANTS, [*changed, *_walk(index, _WAITERS, changed)])
    family = _walk(index, _ANCESTORS, affected)
    live, edges = _load(index, family)
    if _meets_waits_for(index, [edges]):
        return False
    nodes = _nodes(live, {key: [it for it in own if it[1] == PARENT] for key, own in edges.items()})
    for key, blocker in index.rows(_BLOCKERS, (json.dumps(list(live)),)):
        nodes[key].blockers.append(blocker)
    blocked, hidden = graph.obstacles(nodes)
    index.run_many(
        "UPDATE issues SET blocked = ?2, hidden_until = ?3"
        " WHERE key = ?1 AND (blocked, hidden_until) IS NOT (?2, ?3)",
        [(key, key in blocked, hidden.get(key, 0)) for key in affected if key in live],
    )
    return True


_Edges = dict[Key, list[tuple[Key, str, bool]]]


def _walk(index: Index, sql: str, starts: Iterable[Key]) -> list[Key]:
    return index.column(sql, (json.dumps(list(starts)),))


def _former_targets(changed: Changed) -> list[Key]:
    edges = (edge for was in changed.values() if was for edge in was.edges)
    return [target for target, kind, _ in edges if kind in _ORDERING]


def _load(index: Index, keys: list[Key]) -> tuple[dict[Key, int], _Edges]:
    """The end of each unclosed issue's deferral, and the edges of all."""
    given = (json.dumps(keys),)
    edges: _Edges = {key: [] for key in keys}
    sql = f"SELECT source, target, kind, any_child FROM edges WHERE source IN ({GIVEN})"
    for source, target, kind, any_child in index.rows(sql, given):
        edges[source].append((target, kind, any_child))
    sql = f"SELECT key, deferred_until FROM issues WHERE key IN ({GIVEN}) AND +live"
    return dict(index.rows(sql, given)), edges


def _nodes(live: Mapping[Key, int], edges: _Edges) -> dict[Key, Node]:
    nodes = {key: Node(0, deferred_until, [], []) for key, deferred_until in live.items()}
    for key, node in nodes.items():
        for target, kind, _ in edges[key]:
            if kind in _ORDERING and target in nodes:
                (node.parents if kind == PARENT else node.blockers).append(target)
    return nodes


def _meets_waits_for(index: Index, versions: list[_Edges]) -> bool:
    awaited = {target for _, target in index.rows(_AWAITING)}
    return any(
        kind == WAITS_FOR or (kind == PARENT and target in awaited)
        for edges in versions
        for own in edges.values()
        for target, kind, _ in own
    )
