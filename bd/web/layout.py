"""Where the boxes and arrows of a dependency graph go: in layers, first work on the left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

import networkx

from bd.model.issue import PARENT
from bd.model.values import Record

WIDTH, HEIGHT = 224, 72
_ACROSS, _GAP, _BEND_HEIGHT = WIDTH + 56, 14, 4
_MARGIN, _BETWEEN_GROUPS = 12, 36
_SWEEPS = 4

Point = tuple[float, float]


class Box(NamedTuple):
    node: Record
    x: float
    y: float


class Arrow(NamedTuple):
    start: str
    end: str
    path: str
    kind: str  # blocks, parent or critical


class Drawing(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    loose: list[Record]  # nodes that no arrow touches
    width: float
    height: float


def nearest(
    nodes: list[Record], edges: list[Record], focus: str | None, most: int
) -> tuple[list[Record], list[Record]]:
    """At most so many nodes, with their edges: the focus, the critical path, and what is near."""
    web: networkx.Graph[str] = networkx.Graph()
    web.add_nodes_from(node["id"] for node in nodes)
    web.add_edges_from((edge["issue_id"], edge["depends_on_id"]) for edge in edges)
    heart = [node["id"] for node in nodes if node["critical"] or node["id"] == focus]
    rings = enumerate(networkx.bfs_layers(web, heart))
    distance = {name: -1 if name == focus else far for far, ring in rings for name in ring}
    ranked = sorted(web, key=lambda name: (distance.get(name, len(web)), not web[name]))
    kept = set(ranked[:most])
    return (
        [node for node in nodes if node["id"] in kept],
        [edge for edge in edges if {edge["issue_id"], edge["depends_on_id"]} <= kept],
    )


def draw(nodes: list[Record], edges: list[Record], focus: str | None) -> Drawing:
    """Lay out the `nodes` and `edges` of `Tracker.graph`, each connected group below the last."""
    by_id = {node["id"]: node for node in nodes}
    rank = {name: place for place, name in enumerate(by_id)}
    flow = _flow(edges, focus)
    critical = set(pairwise(node["id"] for node in nodes if node["critical"]))
    components = networkx.weakly_connected_components(flow)
    groups = [sorted(group, key=rank.__getitem__) for group in components]
    groups.sort(key=lambda group: (not any(by_id[n]["critical"] for n in group), -len(group)))
    boxes, arrows, top = [], [], float(_MARGIN)
    for group in groups:
        places, routes = _place(flow, group)
        lift = top - min(y for _, y in places.values()) + HEIGHT / 2
        places = {name: (x + _MARGIN, round(y + lift)) for name, (x, y) in places.items()}
        boxes += [Box(by_id[n], places[n][0], places[n][1] - HEIGHT / 2) for n in group]
        for (start, end), route in routes.items():
            kind = "critical" if (start, end) in critical else flow.edges[start, end]["kind"]
            arrows.append(Arrow(start, end, _path([places[stop] for stop in route]), kind))
        top = max(y for _, y in places.values()) + HEIGHT / 2 + _BETWEEN_GROUPS
    is_heading = any(e["depends_on_id"] == focus and e["type"] == PARENT for e in edges)
    loose = [n for n in nodes if n["id"] not in flow and not (is_heading and n["id"] == focus)]
    arrows.sort(key=lambda arrow: arrow.kind == "critical")
    width = max((box.x for box in boxes), default=0) + WIDTH + _MARGIN
    return Drawing(boxes, arrows, loose, width, top)


def _flow(edges: list[Record], focus: str | None) -> networkx.DiGraph[str]:
    """Arrows from what comes first to what waits for it. A parent waits for its children."""
    flow: networkx.DiGraph[str] = networkx.DiGraph()
    parents = {e["issue_id"]: e["depends_on_id"] for e in edges if e["type"] == PARENT}
    blocking = [(e["depends_on_id"], e["issue_id"]) for e in edges if e["type"] != PARENT]
    flow.add_edges_from(blocking, kind="blocks")
    # An arrow from every child would bury the rest. One that leads to a sibling needs none, and
    # nor do the children of the issue that the whole picture is about.
    implied = {first for first, then in blocking if parents.get(first) == parents.get(then)}
    for child, parent in parents.items():
        is_needed = child not in implied and (parent != focus or focus in flow)
        if is_needed and not flow.has_edge(child, parent):
            flow.add_edge(child, parent, kind="parent")
    return flow


def _place(
    flow: networkx.DiGraph[str], group: list[str]
) -> tuple[dict[Hashable, Point], dict[tuple[str, str], list[Hashable]]]:
    """The left middle of each box and bend, and the boxes and bends that each arrow passes."""
    depth = _depths(flow, group)
    layers: dict[int, list[Hashable]] = defaultdict(list)
    for name in group:
        layers[depth[name]].append(name)
    routes: dict[tuple[str, str], list[Hashable]] = {}
    before: dict[Hashable, list[Hashable]] = defaultdict(list)
    after: dict[Hashable, list[Hashable]] = defaultdict(list)
    for start, end in flow.edges(group):
        # A long arrow takes a slot in each layer that it crosses, so it passes behind no box.
        bends = [(start, end, layer) for layer in range(depth[start] + 1, depth[end])]
        for bend in bends:
            layers[bend[2]].append(bend)
        routes[start, end] = [start, *bends, end]
        for left, right in pairwise(routes[start, end]):
            before[right].append(left)
            after[left].append(right)

    heights: dict[Hashable, float] = {}
    ordered = [layers[layer] for layer in sorted(layers)]
    for layer in ordered:
        _stack(layer, dict.fromkeys(layer, 0.0), heights)
    for sweep in range(2 * _SWEEPS + 1):
        neighbours, sequence = (after, ordered[::-1]) if sweep % 2 else (before, ordered)
        for layer in sequence:
            wishes = {s: fmean(heights[n] for n in neighbours[s] or [s]) for s in layer}
            layer.sort(key=wishes.__getitem__)
            _stack(layer, wishes, heights)
    places = {s: (float(at * _ACROSS), heights[s]) for at, layer in layers.items() for s in layer}
    return places, routes


def _depths(flow: networkx.DiGraph[str], group: list[str]) -> dict[str, int]:
    """Each issue's layer. Those of a cycle take one each, so that few arrows lead back."""
    knots = networkx.condensation(networkx.DiGraph(flow.subgraph(group)))
    depth: dict[str, int] = {}
    for knot in networkx.topological_sort(knots):
        members = knots.nodes[knot]["members"]
        earlier = (depth[n] for name in members for n in flow.pred[name] if n not in members)
        walk = networkx.dfs_preorder_nodes(flow.subgraph(members), min(members))
        depth |= {name: at for at, name in enumerate(walk, max(earlier, default=-1) + 1)}
    return depth


def _stack(
    layer: list[Hashable], wishes: dict[Hashable, float], heights: dict[Hashable, float]
) -> None:
    """Put the slots of a layer in their order, as near to their wishes as they fit."""
    sizes = [HEIGHT if isinstance(slot, str) else _BEND_HEIGHT for slot in layer]
    offsets = [0.0, *accumulate((above + below) / 2 + _GAP for above, below in pairwise(sizes))]
    # Slots that would overlap move as one run, centred on what its members wish for.
    runs: list[list[float]] = []
    for slot, offset in zip(layer, offsets, strict=True):
        runs.append([wishes[slot] - offset])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    shifts = [shift for run in runs for shift in [fmean(run)] * len(run)]
    for slot, offset, shift in zip(layer, offsets, shifts, strict=True):
        heights[slot] = shift + offset


def _path(stops: list[Point]) -> str:
    (x, y), (end_x, end_y) = stops[0], stops[-1]
    if end_x <= x:  # the arrow that closes a cycle goes underneath
        low, end_low, middle = y + HEIGHT / 2, end_y + HEIGHT / 2, WIDTH / 2
        dip = max(low, end_low) + _BETWEEN_GROUPS - _GAP / 2
        start, end = x + middle + _GAP, end_x + middle - _GAP
        return f"M{start} {low}C{start} {dip} {end} {dip} {end} {end_low + 2}"
    steps = [f"M{x + WIDTH} {y}"]
    for (x, y), (next_x, next_y) in pairwise(stops):
        middle = (x + WIDTH + next_x) / 2
        steps.append(f"H{x + WIDTH}C{middle} {y} {middle} {next_y} {next_x - 8} {next_y}")
    return "".join([*steps, f"H{end_x - 1}"])
