"""Adding and removing the edges of one issue, and saying in words what they mean."""

from __future__ import annotations

import json
from contextlib import suppress

from bd.errors import InvalidInput, Refused
from bd.model.events import Act
from bd.model.issue import (
    BLOCKING_EDGES,
    BLOCKS,
    EDGE_ALIASES,
    PARENT,
    SHAPING_EDGES,
    WAITS_FOR,
    Edge,
    Issue,
    edge_key,
    edge_kind,
)
from bd.model.text import one_line, quoted

EXTERNAL = "external:"
DUPLICATES, SUPERSEDES = "duplicates", "supersedes"
# Each leads from a closed issue to the one that takes its place.
SUCCESSOR_EDGES = (DUPLICATES, SUPERSEDES)
_NOTES = ("related", "relates-to", "discovered-from", "tracks", "tracked-by", "caused-by")


def add_edge(issue: Issue, target: str, edge_type: str, act: Act) -> None:
    """Point the issue at `target`. An edge that is already there stays as it is."""
    kind = edge_kind(edge_type)
    present = [
        key[1] for key in map(edge_key, issue.get("dependencies", ())) if key[0] == target.lower()
    ]
    if kind in present:
        return
    if present:
        raise Refused(
            f"{in_words(issue['id'], target, present[0])}, and a pair has only one edge",
            f"Run `bd dep remove {issue['id']} {target}` first.",
            code="edge_exists",
        )
    edge = Edge(depends_on_id=target, type=kind, created_at=act.stamp, created_by=act.who.actor)
    issue["dependencies"] = [*issue.get("dependencies", ()), edge]


def remove_edges(issue: Issue, target: str) -> None:
    edges = issue.get("dependencies", ())
    issue["dependencies"] = [edge for edge in edges if edge_key(edge)[0] != target.lower()]


def set_parent(issue: Issue, parent: str | None, act: Act) -> None:
    """Make `parent` the only parent, or with None take the issue out of its epic."""
    issue["dependencies"] = [
        edge
        for edge in issue.get("dependencies", ())
        if edge_key(edge)[1] != PARENT or edge_key(edge)[0] == (parent or "").lower()
    ]
    if parent:
        add_edge(issue, parent, PARENT, act)


def parse_dependency(spec: str) -> tuple[str, str, bool]:
    """Read `X` or `type:X` as (X, edge type, whether the edge points from X to the issue)."""
    edge_type, colon, target = spec.partition(":")
    if not colon or spec.startswith(EXTERNAL):
        return spec.strip(), BLOCKS, False
    return target.strip(), edge_kind(edge_type.strip()), edge_type.strip().lower() == BLOCKS


def check_spelling(edge_type: str) -> None:
    """Refuse a type that looks like one that orders work, but would be a mere note."""
    kind = edge_kind(edge_type)
    if kind in (*SHAPING_EDGES, *SUCCESSOR_EDGES, *_NOTES):
        return
    from difflib import get_close_matches

    for close in get_close_matches(kind, (*SHAPING_EDGES, *EDGE_ALIASES, "child-of"), 1, 0.7):
        meant = PARENT if close == "child-of" else edge_kind(close)
        raise InvalidInput(
            f"An edge of the type {quoted(edge_type)} would order nothing",
            f"If you meant {meant}, write that. For a link that is only a note, use related.",
        )


def in_words(source: str, target: str, edge_type: str) -> str:
    kind = edge_kind(edge_type)
    if kind in BLOCKING_EDGES:
        return f"{source} waits for {target}"
    verbs = {
        PARENT: "is a child of",
        WAITS_FOR: "waits for the children of",
        "discovered-from": "was discovered from",
        "related": "is related to",
        DUPLICATES: "is a duplicate of",
    }
    if kind in verbs:
        return f"{source} {verbs[kind]} {target}"
    return f"{source} links to {target} ({one_line(edge_type)})"


def waits_for_any_child(edge: Edge) -> bool:
    """Whether one closed child of the target is enough. Beads says so in the edge's metadata."""
    if edge_kind(edge["type"]) != WAITS_FOR:
        return False
    metadata = edge.get("metadata")
    if isinstance(metadata, str):
        with suppress(ValueError, RecursionError):
            metadata = json.loads(metadata)
    return isinstance(metadata, dict) and metadata.get("gate") == "any-children"
