"""Where the boxes and arrows of a dependency graph go: in layers, the first work first."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import accumulate, chain, pairwise
from statistics import fmean
from typing import NamedTuple

import networkx

from bd.model.issue import PARENT
from bd.model.values import Record

WIDTH, HEIGHT = 224, 72
_GAP, _BEND_BREADTH = 14, 4
_MARGIN, _BETWEEN_GROUPS = 12, 36
_SWEEPS = 4
_BOXES_A_SCREEN = 5  # side by side

Point = tuple[float, float]


class _Axes(NamedTuple):
    """Layers follow each other along the flow of work, and their slots lie across it."""

    length: int  # of a box, along
    breadth: int  # of a box, across
    between_layers: int
    is_downward: bool

    def on_page(self, along: float, across: float) -> Point:
        return (across, along) if self.is_downward else (along, across)


_RIGHTWARD, _DOWNWARD = _Axes(WIDTH, HEIGHT, 56, False), _Axes(HEIGHT, WIDTH, 36, True)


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
    heart = [node["id"] for node in nodes if node["id"] == focus]
    heart += [node["id"] for node in nodes if node["critical"] and node["id"] != focus]
    ranked = dict.fromkeys([*heart, *chain(*networkx.bfs_layers(web, heart))])
    # Then whole groups, the largest first, so that a cut leaves few issues without their arrows.
    for group in sorted(networkx.connected_components(web), key=len, reverse=True):
        ranked |= dict.fromkeys(chain(*networkx.bfs_layers(web, [min(group)])))
    kept = set(list(ranked)[:most])
    return (
        [node for node in nodes if node["id"] in kept],
        [edge for edge in edges if {edge["issue_id"], edge["depends_on_id"]} <= kept],
    )


def draw(nodes: list[Record], edges: list[Record], focus: str | None) -> Drawing:
    """Lay out the `nodes` and `edges` of `Tracker.graph`, one connected group after another."""
    by_id = {node["id"]: node for node in nodes}
    flow = _flow(edges, focus)
    critical = set(pairwise(node["id"] for node in nodes if node["critical"]))
    groups = _groups(flow, by_id)
    depths = [_depths(flow, group) for group in groups]
    axes = _axes_for(depths)
    half = axes.breadth / 2
    boxes, arrows, edge = [], [], float(_MARGIN)
    for group, depth in zip(groups, depths, strict=True):
        places, routes = _place(flow, group, depth, axes)
        shift = edge - min(across for _, across in places.values()) + half
        places = {slot: (at[0] + _MARGIN, round(at[1] + shift)) for slot, at in places.items()}
        boxes += [Box(by_id[n], *axes.on_page(places[n][0], places[n][1] - half)) for n in group]
        for (start, end), route in routes.items():
            kind = "critical" if (start, end) in critical else flow.edges[start, end]["kind"]
            arrows.append(Arrow(start, end, _path([places[stop] for stop in route], axes), kind))
        edge = max(across for _, across in places.values()) + half + _BETWEEN_GROUPS
    arrows.sort(key=lambda arrow: arrow.kind == "critical")
    layers = max((max(depth.values()) + 1 for depth in depths), default=0)
    size = axes.on_page(layers * (axes.length + axes.between_layers), edge)
    return Drawing(boxes, arrows, _loose(nodes, edges, flow, focus), *size)


def _loose(
    nodes: list[Record], edges: list[Record], flow: networkx.DiGraph[str], focus: str | None
) -> list[Record]:
    """The nodes that no arrow touches. A focus with children is the page's heading instead."""
    is_heading = any(e["depends_on_id"] == focus and e["type"] == PARENT for e in edges)
    return [n for n in nodes if n["id"] not in flow and not (is_heading and n["id"] == focus)]


def _groups(flow: networkx.DiGraph[str], by_id: dict[str, Record]) -> list[list[str]]:
    """The connected groups: those on the critical path first, and then the largest."""
    rank = {name: place for place, name in enumerate(by_id)}
    groups = [sorted(it, key=rank.__getitem__) for it in networkx.weakly_connected_components(flow)]
    return sorted(groups, key=lambda it: (not any(by_id[n]["critical"] for n in it), -len(it)))


def _axes_for(depths: list[dict[str, int]]) -> _Axes:
    """A long, thin picture fits a screen better from top to bottom."""
    sizes = [Counter(depth.values()) for depth in depths]
    is_long = any(len(layers) > _BOXES_A_SCREEN for layers in sizes)
    is_thin = sum(max(layers.values()) for layers in sizes) <= _BOXES_A_SCREEN
    return _DOWNWARD if is_long and is_thin else _RIGHTWARD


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
    flow: networkx.DiGraph[str], group: list[str], depth: dict[str, int], axes: _Axes
) -> tuple[dict[Hashable, Point], dict[tuple[str, str], list[Hashable]]]:
    """Where arrows enter each box and bend, and the boxes and bends that each one passes."""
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

    across: dict[Hashable, float] = {}
    ordered = [layers[layer] for layer in sorted(layers)]
    for layer in ordered:
        _stack(layer, dict.fromkeys(layer, 0.0), across, axes)
    for sweep in range(2 * _SWEEPS + 1):
        neighbours, sequence = (after, ordered[::-1]) if sweep % 2 else (before, ordered)
        for layer in sequence:
            wishes = {s: fmean(across[n] for n in neighbours[s] or [s]) for s in layer}
            layer.sort(key=wishes.__getitem__)
            _stack(layer, wishes, across, axes)
    pitch = float(axes.length + axes.between_layers)
    places = {s: (at * pitch, across[s]) for at, layer in layers.items() for s in layer}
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
    layer: list[Hashable], wishes: dict[Hashable, float], across: dict[Hashable, float], axes: _Axes
) -> None:
    """Put the slots of a layer in their order, as near to their wishes as they fit."""
    sizes = [axes.breadth if isinstance(slot, str) else _BEND_BREADTH for slot in layer]
    offsets = [0.0, *accumulate((above + below) / 2 + _GAP for above, below in pairwise(sizes))]
    # Slots that would overlap move as one run, centred on what its members wish for.
    runs: list[list[float]] = []
    for slot, offset in zip(layer, offsets, strict=True):
        runs.append([wishes[slot] - offset])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    shifts = [shift for run in runs for shift in [fmean(run)] * len(run)]
    for slot, offset, shift in zip(layer, offsets, shifts, strict=True):
        across[slot] = shift + offset


def _path(stops: list[Point], axes: _Axes) -> str:
    def step(command: str, *points: Point) -> str:
        return command + " ".join("{:.0f} {:.0f}".format(*axes.on_page(*at)) for at in points)

    (along, across), (end_along, end_across) = stops[0], stops[-1]
    if end_along <= along:  # the arrow that closes a cycle goes round the side
        side, end_side = across + axes.breadth / 2, end_across + axes.breadth / 2
        dip = max(side, end_side) + _BETWEEN_GROUPS - _GAP / 2
        start, end = along + axes.length / 2 + _GAP, end_along + axes.length / 2 - _GAP
        return step("M", (start, side)) + step("C", (start, dip), (end, dip), (end, end_side + 2))
    steps = [step("M", (along + axes.length, across))]
    for (along, across), (next_along, next_across) in pairwise(stops):
        out = along + axes.length
        middle = (out + next_along) / 2
        curve = ((middle, across), (middle, next_across), (next_along - 8, next_across))
        steps += [step("L", (out, across)), step("C", *curve)]
    return "".join([*steps, step("L", (end_along - 1, end_across))])
