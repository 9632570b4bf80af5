"""The order in which unclosed work can be done, and its longest chain."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import networkx as nx

from bd.model.graph import Node, reachable, shortest_path

# A parent has a second vertex, its gate, which opens when its blockers are done. The children hang
# from the gate, so they wait for those blockers and not for the parent itself.
_GATE = " gate"


class Schedule:
    """Edges lead from what must come first. An epic comes after its children."""

    def __init__(self, nodes: Mapping[str, Node], epics: Collection[str]) -> None:
        self._nodes = nodes
        parents = {parent for node in nodes.values() for parent in node.parents}
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(nodes)
        graph.add_edges_from((parent + _GATE, parent) for parent in parents)
        for key, node in nodes.items():
            entry = key + _GATE if key in parents else key
            graph.add_edges_from((blocker, entry) for blocker in node.blockers)
            graph.add_edges_from((parent + _GATE, entry) for parent in node.parents)
            graph.add_edges_from((key, parent) for parent in node.parents if parent in epics)

        self.cycles: list[list[str]] = []
        self.stuck: set[str] = set()  # in a cycle, or waiting on one
        self._graph = graph
        try:
            self._order = list(nx.topological_sort(graph))
        except nx.NetworkXUnfeasible:
            self._cut_out_cycles()
            self._order = list(nx.topological_sort(graph))

    def waves(self) -> dict[str, int]:
        """For each issue the first wave, from 1, by which all that it needs is done."""
        lengths = self._longest(dict.fromkeys(self._nodes, 1))
        return {key: length for key, (length, _) in lengths.items() if key in self._nodes}

    def critical_path(
        self, durations: Mapping[str, int], ends: Collection[str] | None = None
    ) -> list[str]:
        """The chain that takes longest, first step first, among those that finish at `ends`."""
        lengths = self._longest(durations)
        candidates = [key for key in (self._nodes if ends is None else ends) if key in lengths]
        last = min(
            candidates,
            key=lambda key: (-lengths[key][0], self._graph.out_degree(key) > 0, key),
            default=None,
        )
        path = []
        while last is not None:
            path.append(last)
            last = lengths[last][1]
        return [key for key in reversed(path) if key in self._nodes]

    def _longest(self, durations: Mapping[str, int]) -> dict[str, tuple[int, str | None]]:
        # networkx's longest path weighs edges, and breaks ties by insertion order.
        lengths: dict[str, tuple[int, str | None]] = {}
        for key in self._order:
            before = min(self._graph.pred[key], key=lambda k: (-lengths[k][0], k), default=None)
            lengths[key] = ((lengths[before][0] if before else 0) + durations.get(key, 0), before)
        return lengths

    def _cut_out_cycles(self) -> None:
        graph = self._graph
        looped = set(nx.nodes_with_selfloops(graph))
        knots = [k for k in nx.strongly_connected_components(graph) if len(k) > 1 or k <= looped]
        for knot in sorted(knots, key=min):
            inside = graph.subgraph(knot)
            path = shortest_path(min(knot), min(knot), inside.predecessors) or []
            self.cycles.append(list(dict.fromkeys(key.removesuffix(_GATE) for key in path)))
        doomed = reachable((key for knot in knots for key in knot), graph.successors)
        graph.remove_nodes_from(doomed)
        self.stuck = doomed & self._nodes.keys()
