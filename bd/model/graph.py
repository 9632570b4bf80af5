"""Readiness over the graph of unclosed issues.

Every write runs this, so it does without networkx, whose import costs more than the write. Nothing
here recurses: chains may be as long as the ledger.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

Neighbours = Callable[[str], Iterable[str]]


class Node(NamedTuple):
    """An unclosed issue, with its unclosed blockers and parents."""

    priority: int
    deferred_until: int
    blockers: list[str]
    parents: list[str]
    is_epic: bool = False


class Standing(NamedTuple):
    blocked: bool
    hidden_until: int  # when the last deferral of it or of an ancestor ends
    score: int
    effective_priority: int


def standings(nodes: Mapping[str, Node]) -> Iterator[tuple[str, Standing]]:
    """The standing of every node. It depends only on the node's connected component."""
    linked: dict[str, list[str]] = defaultdict(list)
    for key, node in nodes.items():
        for other in node.blockers + node.parents:
            linked[key].append(other)
            linked[other].append(key)

    blocked, hidden = obstacles(nodes)
    done: set[str] = set()
    for start, node in nodes.items():
        if start not in linked:
            yield start, Standing(False, node.deferred_until, 0, node.priority)
        elif start not in done:
            component = reachable([start], linked.__getitem__)
            done |= component
            for key, score, priority in _pressure(component, nodes):
                yield key, Standing(key in blocked, hidden.get(key, 0), score, priority)


def obstacles(nodes: Mapping[str, Node]) -> tuple[set[str], dict[str, int]]:
    """The nodes that are blocked, and until when each deferred one is hidden."""
    children: dict[str, list[str]] = defaultdict(list)
    for key, node in nodes.items():
        for parent in node.parents:
            children[parent].append(key)
    blocked = reachable([key for key in nodes if nodes[key].blockers], children.__getitem__)
    return blocked, _inherited_deferrals(nodes, children)


def waiters_among(nodes: Mapping[str, Node], counted: Sequence[str]) -> dict[str, int] | None:
    """Which of `counted` wait for each node, as a bit for each. None if there is a cycle."""
    below = {key: 1 << place for place, key in enumerate(counted) if key in nodes}
    unvisited = Counter(other for node in nodes.values() for other in node.blockers + node.parents)
    order = [key for key in nodes if key not in unvisited]
    waiters: dict[str, int] = defaultdict(int)
    for key in order:  # it grows: a node joins once all that lead to it are done
        node, mask = nodes[key], below.pop(key, 0)
        for blocker in node.blockers:
            waiters[blocker] |= mask
        for other in node.blockers + node.parents:
            below[other] = below.get(other, 0) | mask
            unvisited[other] -= 1
            if not unvisited[other]:
                order.append(other)
    return waiters if len(order) == len(nodes) else None


def reachable(starts: Iterable[str], neighbours: Neighbours) -> set[str]:
    """The starts and all that they lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        for other in neighbours(pending.pop()):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


def shortest_path(start: str, goal: str, neighbours: Neighbours) -> list[str] | None:
    """A path of at least one step, both ends included. From a node to itself, it is a cycle."""
    came_from: dict[str, str] = {}
    pending = deque([start])
    while pending and goal not in came_from:
        key = pending.popleft()
        for other in sorted(neighbours(key)):
            if other not in came_from:
                came_from[other] = key
                pending.append(other)
    if goal not in came_from:
        return None
    path = [goal, came_from[goal]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]


def strong_components(starts: Iterable[str], neighbours: Neighbours) -> Iterator[list[str]]:
    """Tarjan's algorithm. A component comes after every component that it leads to."""
    number: dict[str, int] = {}
    lowest: dict[str, int] = {}  # holds only the nodes that are still on the stack
    stack: list[str] = []
    walk: list[tuple[str, Iterator[str], int]] = []

    def enter(key: str) -> None:
        number[key] = lowest[key] = len(number)
        walk.append((key, iter(neighbours(key)), len(stack)))
        stack.append(key)

    for start in starts:
        if start not in number:
            enter(start)
        while walk:
            key, others, height = walk[-1]
            for other in others:
                if other not in number:
                    enter(other)
                    break
                if other in lowest:
                    lowest[key] = min(lowest[key], number[other])
            else:
                walk.pop()
                if lowest[key] < number[key]:
                    caller = walk[-1][0]
                    lowest[caller] = min(lowest[caller], lowest[key])
                    continue
                component = stack[height:]
                del stack[height:]
                for member in component:
                    del lowest[member]
                yield component


def _inherited_deferrals(
    nodes: Mapping[str, Node], children: Mapping[str, list[str]]
) -> dict[str, int]:
    hidden: dict[str, int] = {}
    deferrals = [(node.deferred_until, key) for key, node in nodes.items() if node.deferred_until]
    for until, key in sorted(deferrals, reverse=True):
        if key not in hidden:
            below = reachable([key], lambda k: [c for c in children[k] if c not in hidden])
            hidden.update(dict.fromkeys(below, until))
    return hidden


def _pressure(component: set[str], nodes: Mapping[str, Node]) -> Iterator[tuple[str, int, int]]:
    """(key, score, effective priority), by passing sets of waiters up as bit masks.

    Whatever holds up an issue also holds up its children and its waiters. But children do not
    wait for their parent, so they add to the score of its blockers and not to its own.
    """
    held_up: dict[str, tuple[int, int]] = {}
    waiting: dict[str, tuple[int, int]] = {}

    def push(table: dict[str, tuple[int, int]], key: str, mask: int, priority: int) -> None:
        old_mask, old_priority = table.get(key, (0, priority))
        table[key] = (old_mask | mask, min(old_priority, priority))

    groups = list(strong_components(component, lambda k: nodes[k].blockers + nodes[k].parents))
    bits_used = 0
    for group in reversed(groups):
        mask = ((1 << len(group)) - 1) << bits_used
        priority = min(nodes[key].priority for key in group)
        for key in group:
            below_mask, below_priority = held_up.pop(key, (0, priority))
            mask, priority = mask | below_mask, min(priority, below_priority)
        for key in group:
            for blocker in nodes[key].blockers:
                push(waiting, blocker, mask, priority)
            for other in nodes[key].blockers + nodes[key].parents:
                push(held_up, other, mask, priority)
        for key in group:
            node = nodes[key]
            waiters, urgency = waiting.pop(key, (0, node.priority))
            score = waiters.bit_count() - (waiters >> bits_used & 1)
            bits_used += 1
            yield key, score, min(urgency, node.priority)
