"""The order in which unclosed work can be done, and its longest chain."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import networkx as nx

from bd.model import cycles
from bd.model.graph import Node, reachable


class Schedule:
    """The graph's vertices are the moments of `model/cycles.py`. Edges lead from the earlier."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        waits = cycles.among(nodes)
        graph: nx.DiGraph[str] = nx.DiGraph()
        for key in nodes:
            for moment in cycles.moments_of(key):
                graph.add_edges_from((earlier, moment) for earlier in waits.awaited_by(moment))
        never = reachable((it for knot in waits.knots(nodes) for it in knot), graph.successors)
        graph.remove_nodes_from(never)

        self.stuck = never & nodes.keys()  # in a cycle, or waiting on one
        self._nodes = nodes
        self._graph = graph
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
