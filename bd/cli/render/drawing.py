"""The work graph in a terminal: one issue a row, joined by lanes as in `git log --graph`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from bd.cli.render.style import paint, terminal_width
from bd.model.graph import reachable
from bd.model.issue import PARENT
from bd.model.text import listed, one_line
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
_LEGEND = "● ready  ◐ claimed  ○ blocked  ✓ closed  · other  ◆ critical path; work flows downwards"


def draw(picture: Record) -> Iterator[str]:
    nodes = {node["id"]: node for node in picture["nodes"]}
    place = {name: position for position, name in enumerate(nodes)}
    needs: dict[str, list[str]] = defaultdict(list)
    linked: dict[str, list[str]] = defaultdict(list)
    remarks: dict[str, list[str]] = defaultdict(list)
    for edge in picture["edges"]:
        source, target = edge["issue_id"], edge["depends_on_id"]
        if edge["type"] == PARENT:
            remarks[source].append(f"in {target}")
        elif place[target] < place[source]:
            needs[source].append(target)
            linked[source].append(target)
            linked[target].append(source)
        else:  # a cycle, or a forced close: the lane would have to run upwards
            remarks[source].append(f"also waits for {target}")

    parts = _connected_parts(nodes, linked, place)
    singles = [part[0] for part in parts if len(part) == 1]
    for part in [part for part in parts if len(part) > 1] + ([singles] if singles else []):
        rows = list(_lanes(part, needs))
        if max(len(cells) for _, cells in rows) > 2 * _MOST_LANES:
            rows = [(name, "*") for name in part]  # too wide to follow, so say it in words
            for name in filter(needs.get, part):
                remarks[name].insert(0, f"← {listed(needs[name], 4)}")
        width = max(len(cells) for _, cells in rows)
        id_width = max(map(len, part))
        for name, cells in rows:
            yield _row(nodes[name], cells.ljust(width), id_width, remarks[name]) if name else cells
        yield ""
    yield paint(_LEGEND, "dim")


def _connected_parts(
    nodes: dict[str, Record], linked: dict[str, list[str]], place: dict[str, int]
) -> list[list[str]]:
    parts: list[list[str]] = []
    seen: set[str] = set()
    for name in nodes:
        if name not in seen:
            part = reachable([name], linked.__getitem__)
            seen |= part
            parts.append(sorted(part, key=place.__getitem__))
    return parts


def _lanes(order: list[str], needs: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """(issue, drawing with `*` for it) for each row. Rows that only carry lanes have no issue."""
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
        for column in ending:
            lanes[column] = None
        lanes[here] = name if waiting[name] else None
        while lanes and lanes[-1] is None:
            lanes.pop()
        yield name, cells.rstrip()


def _row(node: Record, cells: str, id_width: int, remarks: list[str]) -> str:
    mark, colour = _MARKS.get(node["state"], _OTHER_MARK)
    holder = [f"@{node['assignee']}"] if node["state"] == "claimed" and "assignee" in node else []
    remark = one_line(", ".join(holder + remarks), 70)
    room = max((terminal_width() or 140) - len(cells) - id_width - len(remark) - 12, 24)
    title = paint(one_line(node["title"], room), "bold" if node["critical"] else "")
    return (
        f"{cells.replace('*', paint(mark, colour))}  {paint(node['id'].ljust(id_width), 'cyan')} "
        f"{paint('◆', 'magenta') if node['critical'] else ' '} P{node['priority']} {title}"
        f"  {paint(remark, 'dim')}"
    ).rstrip()
