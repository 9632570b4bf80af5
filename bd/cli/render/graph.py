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
    nodes = {node["id"]: node for node in picture["nodes"]}
    place = {name: position for position, name in enumerate(nodes)}
    needs: dict[str, list[str]] = defaultdict(list)
    linked: dict[str, list[str]] = defaultdict(list)
    remarks: dict[str, list[str]] = defaultdict(list)
    parents: dict[str, list[str]] = defaultdict(list)
    for edge in picture["edges"]:
        source, target = edge["issue_id"], edge["depends_on_id"]
        if edge["type"] == PARENT:
            parents[source].append(target)
        elif place[target] < place[source]:
            needs[source].append(target)
            linked[source].append(target)
            linked[target].append(source)
        else:  # a cycle, or a forced close: the lane would have to run upwards
            remarks[source].append(f"also waits for {target}")

    # Each part is drawn under the parent that most of its issues share.
    homes: dict[str, list[list[str]]] = defaultdict(list)
    for part in _connected_parts(nodes, linked, place):
        home, members = Counter(next(iter(parents[name]), "") for name in part).most_common(1)[0]
        homes[home if 2 * members > len(part) and home not in part else ""].append(part)
    # A parent's own row heads its children, unless it has lanes to join.
    heads = {home for home in homes if home and not linked[home]}

    for home in sorted(homes, key=lambda home: not home):
        if home in heads:
            above = [f"in {parent}" for parent in parents[home]]
            yield _row(nodes[home], "*", 0, remarks[home] + above)
        elif home:
            title = fitted(nodes[home]["title"], (terminal_width() or 140) - len(home) - 5)
            yield f"In {paint(home, 'cyan')}: {title}"
        singles = [part[0] for part in homes[home] if len(part) == 1 and part[0] not in heads]
        parts = [part for part in homes[home] if len(part) > 1] + ([singles] if singles else [])
        for part in parts:
            for name in part:
                remarks[name] += [f"in {parent}" for parent in parents[name] if parent != home]
                remarks[name] += [f"not in {home}"] if home and not parents[name] else []
            yield from _part(part, nodes, needs, remarks, "  " if home else "")
            yield ""
        yield from [""] if home and not parts else []
    yield from (paint(line, "dim") for line in _LEGEND)


def _part(
    part: list[str],
    nodes: dict[str, Record],
    needs: dict[str, list[str]],
    remarks: dict[str, list[str]],
    indent: str,
) -> Iterator[str]:
    rows = list(_lanes(part, needs))
    if max(len(cells) for _, cells in rows) > 2 * _MOST_LANES:
        rows = [(name, "*") for name in part]  # too wide to follow, so say it in words
        for name in filter(needs.get, part):
            remarks[name].insert(0, f"← {listed(needs[name], 4)}")
    width = max(len(cells) for _, cells in rows)
    id_width = max(map(len, part))
    for name, cells in rows:
        if name:
            yield _row(nodes[name], indent + cells.ljust(width), id_width, remarks[name])
        else:
            yield indent + cells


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
    holder = [node["peer"]["news"]] if "peer" in node else holder
    room = (terminal_width() or 140) - len(cells) - max(id_width, len(node["id"])) - 8
    text = titled(
        node["title"], ", ".join(holder + remarks), room, "bold" if node["critical"] else ""
    )
    return (
        f"{cells.replace('*', paint(mark, colour))}  {paint(node['id'].ljust(id_width), 'cyan')} "
        f"{paint('◆', 'magenta') if node['critical'] else ' '} P{node['priority']} {text}"
    )
