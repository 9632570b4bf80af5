"""The work graph in a terminal: one issue a row, joined by lanes as in `git log --graph`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from bd.cli.render.style import fitted, paint, terminal_width, titled
from bd.model.graph import reachable
from bd.model.issue import PARENT
from bd.model.text import listed
from bd.model.values import Record

_MARKS = {
    "ready": ("●", "green"),
    "claimed": ("◐", "yellow"),
    "in_review": ("◐", "magenta"),
    "blocked": ("○", "red"),
    "closed": ("✓", "dim"),
}
_OTHER_MARK = ("·", "blue")
_MOST_LANES = 16
_LEGEND = (
    "● ready  ◐ claimed  ○ blocked  ✓ closed  · other  ◆ critical path",
    "Work flows downwards.",
)


def draw(picture: Record) -> Iterator[str]:
    drawing = _Drawing(picture)
    groups = drawing.groups_by_parent()
    # A parent's own row heads its children, unless the parent has lanes of its own to join.
    heads = {parent for parent in groups if parent and not drawing.linked[parent]}
    for parent in sorted(groups, key=lambda parent: not parent):
        yield from drawing.family(parent, groups[parent], heads)
    yield from (paint(line, "dim") for line in _LEGEND)


class _Drawing:
    """A group is a list of issues that blocking edges connect, in the order of their rows."""

    def __init__(self, picture: Record) -> None:
        self.nodes = {node["id"]: node for node in picture["nodes"]}
        self.place = {name: position for position, name in enumerate(self.nodes)}
        self.needs: dict[str, list[str]] = defaultdict(list)
        self.linked: dict[str, list[str]] = defaultdict(list)
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self.parents: dict[str, list[str]] = defaultdict(list)
        for edge in picture["edges"]:
            source, target = edge["issue_id"], edge["depends_on_id"]
            if edge["type"] == PARENT:
                self.parents[source].append(target)
            elif self.place[target] < self.place[source]:
                self.needs[source].append(target)
                self.linked[source].append(target)
                self.linked[target].append(source)
            else:  # a cycle, or a forced close: the lane would have to run upwards
                self.remarks[source].append(f"also waits for {target}")

    def groups_by_parent(self) -> dict[str, list[list[str]]]:
        """Each group under the parent that most of its issues share, or else under ""."""
        groups: dict[str, list[list[str]]] = defaultdict(list)
        seen: set[str] = set()
        for start in (name for name in self.nodes if name not in seen):
            group = sorted(reachable([start], self.linked.__getitem__), key=self.place.__getitem__)
            seen.update(group)
            votes = Counter(next(iter(self.parents[name]), "") for name in group)
            [(parent, count)] = votes.most_common(1)
            groups[parent if 2 * count > len(group) and parent not in group else ""].append(group)
        return groups

    def family(self, parent: str, groups: list[list[str]], heads: set[str]) -> Iterator[str]:
        """A heading for the parent, its groups, and then its children that stand alone."""
        if parent in heads:
            above = [f"in {name}" for name in self.parents[parent]]
            yield _row(self.nodes[parent], "*", 0, self.remarks[parent] + above)
        elif parent:
            title = fitted(self.nodes[parent]["title"], (terminal_width() or 140) - len(parent) - 5)
            yield f"In {paint(parent, 'cyan')}: {title}"
        singles = [group[0] for group in groups if len(group) == 1 and group[0] not in heads]
        groups = [group for group in groups if len(group) > 1] + ([singles] if singles else [])
        for group in groups:
            yield from self._group(group, parent)
            yield ""
        if parent and not groups:
            yield ""

    def _group(self, group: list[str], parent: str) -> Iterator[str]:
        remarks, indent = self.remarks, "  " if parent else ""
        for name in group:
            remarks[name] += [f"in {other}" for other in self.parents[name] if other != parent]
            remarks[name] += [f"not in {parent}"] if parent and not self.parents[name] else []
        rows = list(_lanes(group, self.needs))
        if max(len(cells) for _, cells in rows) > 2 * _MOST_LANES:
            rows = [(name, "*") for name in group]  # too wide to follow, so name the blockers
            for name in filter(self.needs.get, group):
                remarks[name].insert(0, f"← {listed(self.needs[name], 4)}")
        width = max(len(cells) for _, cells in rows)
        id_width = max(map(len, group))
        for name, cells in rows:
            if name:
                yield _row(self.nodes[name], indent + cells.ljust(width), id_width, remarks[name])
            else:
                yield indent + cells


def _lanes(order: list[str], needs: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Each row's issue, and its lanes with `*` for the issue. A row between issues has no id."""
    waiting = Counter(blocker for name in order for blocker in needs[name])
    lanes: list[str | None] = []
    for name in order:
        if any(lanes):
            yield "", " ".join("│" if lane else " " for lane in lanes).rstrip()
        waiting.subtract(needs[name])
        joining = [lanes.index(blocker) for blocker in needs[name]]
        ending = [column for column in joining if not waiting[lanes[column] or ""]]
        lanes.append(None)
        here = min(ending) if ending else lanes.index(None)
        yield name, _junction(lanes, here, joining, ending)
        for column in ending:
            lanes[column] = None
        lanes[here] = name if waiting[name] else None
        while lanes and lanes[-1] is None:
            lanes.pop()


def _junction(lanes: list[str | None], here: int, joining: list[int], ending: list[int]) -> str:
    """The row of an issue in the column `here`. Its blockers' lanes join it, and some end there."""
    left, right = min([here, *joining]), max([here, *joining])
    cells = ""
    for column, lane in enumerate(lanes):
        side = 0 if column == left else 2 if column == right else 1
        if column == here:
            cells += "*"
        elif column in joining:
            cells += ("╰┴╯" if column in ending else "├┼┤")[side]
        else:
            cells += "│" if lane else "─" if left < column < right else " "
        cells += "─" if left <= column < right else " "
    return cells.rstrip()


def _row(node: Record, cells: str, id_width: int, remarks: list[str]) -> str:
    mark, colour = _MARKS.get(node["state"], _OTHER_MARK)
    holder = [f"@{node['assignee']}"] if node["state"] == "claimed" and "assignee" in node else []
    holder = [node["peer"]["news"]] if "peer" in node else holder
    room = (terminal_width() or 140) - len(cells) - max(id_width, len(node["id"])) - 8
    text = titled(
        node["title"], ", ".join(holder + remarks), room, "bold" if node["critical"] else ""
    )
    return (
        f"{cells.replace('*', paint(mark, colour))}  {paint(node['id'].ljust(id_width), 'cyan')} "
        f"{paint('◆', 'magenta') if node['critical'] else ' '} P{node['priority']} {text}"
    )
