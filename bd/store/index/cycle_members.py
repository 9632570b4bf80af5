"""Keeping the index's list of the unclosed issues that are in a cycle."""

from __future__ import annotations

import json
from collections.abc import Mapping

from bd.model import cycles
from bd.model.graph import Node
from bd.model.issue import PARENT, SHAPING_EDGES, WAITS_FOR
from bd.store.index.database import Index
from bd.store.index.standings import load_nodes

MEMBERS = "SELECT key FROM cycle_members"

# All that the given issues can be waiting for, and a little more. `with_children` is false for a
# parent, since a child does not wait for its siblings.
_UPSTREAM = f"""
WITH RECURSIVE near (key, with_children) AS (
    SELECT value, 1 FROM json_each(?)
    UNION SELECT target, kind != '{PARENT}' FROM near CROSS JOIN edges ON source = near.key
    WHERE +kind IN {SHAPING_EDGES}
    AND (kind = '{WAITS_FOR}' OR (SELECT live FROM issues WHERE issues.key = target))
    UNION SELECT source, 1 FROM near CROSS JOIN edges ON target = near.key AND kind = '{PARENT}'
    WHERE with_children AND (SELECT live FROM issues WHERE issues.key = source)
) SELECT DISTINCT key FROM near
"""
_AWAITING = f"SELECT source FROM edges WHERE kind = '{WAITS_FOR}' AND any_child"


def members_among(nodes: Mapping[str, Node]) -> set[str]:
    linked = (key for key, node in nodes.items() if node.blockers or node.parents)
    return cycles.among(nodes).members(linked)


def store(index: Index, members: set[str]) -> None:
    index.run("DELETE FROM cycle_members")
    index.run_many("INSERT INTO cycle_members VALUES (?)", ((key,) for key in members))


def update(index: Index, linked: list[str]) -> None:
    """Look again at the known cycles, and at what the newly `linked` issues wait for."""
    # One that waits for any child of an epic waits for all again when the closed child reopens.
    if suspects := [*linked, *index.column(MEMBERS), *index.column(_AWAITING)]:
        nodes = load_nodes(index, index.column(_UPSTREAM, (json.dumps(suspects),)))
        store(index, cycles.among(nodes).members(filter(nodes.__contains__, suspects)))
