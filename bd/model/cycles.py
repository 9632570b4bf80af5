"""The one answer to "what waits for what?", and so to "what is a cycle?".

Each issue has two moments: its start and its finish. An issue starts after its blockers finish and
its parents start. It finishes after it starts and, if it is an epic, after its children finish. A
cycle is a ring of moments that each wait for the next, so that none of them can ever come.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from typing import NamedTuple

from bd.model.graph import Neighbours, Node, shortest_path, strong_components

# A finish is named by the issue's key, and a start by the key with this ending.
_START = " start"


class Waits(NamedTuple):
    """Where to look up the neighbours of an issue, by its key."""

    blockers: Neighbours
    parents: Neighbours
    children_if_epic: Neighbours

    def awaited_by(self, moment: str) -> list[str]:
        key = issue_of(moment)
        if key == moment:
            return [key + _START, *self.children_if_epic(key)]
        return [*self.blockers(key), *(parent + _START for parent in self.parents(key))]

    def knots(self, keys: Iterable[str]) -> Iterator[list[str]]:
        """Each group of moments that all wait for each other, of those that the issues lead to."""
        return (
            it for it in strong_components(keys, self.awaited_by) if len(it) > 1 or self._loops(*it)
        )

    def members(self, keys: Iterable[str]) -> set[str]:
        """The issues that are in a cycle, among these and all that they wait for."""
        return {issue_of(moment) for knot in self.knots(keys) for moment in knot}

    def cycles(self, knot: list[str]) -> Iterator[list[str]]:
        """Cycles of a knot, as keys, such that each must lose a link of its own."""
        links = {moment: set(self.awaited_by(moment)).intersection(knot) for moment in knot}
        for moment in sorted(knot):
            while ring := shortest_path(moment, moment, links.__getitem__):
                yield issues_along(ring)[:-1] or [issue_of(moment)]
                for waiter, awaited in pairwise(ring):
                    if awaited != waiter + _START:  # that step is no link between issues
                        links[waiter].remove(awaited)

    def _loops(self, moment: str) -> bool:
        return moment.endswith(_START) and moment in self.awaited_by(moment)


def among(nodes: Mapping[str, Node]) -> Waits:
    """The waits between these issues alone."""
    children = defaultdict(list)
    for key, node in nodes.items():
        for parent in node.parents:
            children[parent].append(key)
    return Waits(
        lambda key: filter(nodes.__contains__, nodes[key].blockers),
        lambda key: filter(nodes.__contains__, nodes[key].parents),
        lambda key: children[key] if nodes[key].is_epic else (),
    )


def moments_of(key: str) -> tuple[str, str]:
    return key + _START, key


def issue_of(moment: str) -> str:
    return moment.removesuffix(_START)


def issues_along(moments: Iterable[str]) -> list[str]:
    return [key for key, _ in groupby(map(issue_of, moments))]
