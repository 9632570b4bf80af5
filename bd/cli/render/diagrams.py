"""The work graph for Graphviz and Mermaid. Arrows lead from a blocker to what waits for it."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from itertools import pairwise

from bd.model.issue import PARENT
from bd.model.text import one_line
from bd.model.values import Record

# State -> fill and border.
_COLOURS = {
    "ready": ("#d3f2dc", "#1a7f37"),
    "claimed": ("#fff1c2", "#9a6700"),
    "in_review": ("#eadcff", "#8250df"),
    "blocked": ("#ffe1e0", "#cf222e"),
    "deferred": ("#dcecff", "#0969da"),
    "open": ("#ffffff", "#57606a"),
    "closed": ("#eeeeee", "#afb8c1"),
}
# Frames deeper than this are unreadable, so such children get an arrow to their parent instead.
_DEEPEST_FRAME = 6
_LONGEST_COLUMN = 4  # of issues without arrows, before they are laid out as a grid


class _Layout:
    """A parent is a frame around its children, and also a box in it if arrows touch it."""

    def __init__(self, picture: Record) -> None:
        self.nodes = {node["id"]: node for node in picture["nodes"]}
        self._frame_of = _frames(picture)
        self.arrows = [
            (first, then, kind)
            for first, then, kind in _arrows(picture)
            if kind != "child" or self._frame_of.get(first) != then
        ]
        self.linked = {name for arrow in self.arrows for name in arrow[:2]}
        self._inside: dict[str, list[str]] = {"": []}
        for name in self.nodes:
            self._inside.setdefault(self._frame_of.get(name, ""), []).append(name)

    def frames(self, frame: str) -> list[str]:
        """The frames directly inside one. The whole picture is the frame with no name."""
        return [name for name in self._inside[frame] if name in self._inside]

    def boxes(self, frame: str) -> list[str]:
        own = [frame] if frame in self.linked else []
        return own + [name for name in self._inside[frame] if name not in self._inside]


def dot(picture: Record) -> Iterator[str]:
    layout = _Layout(picture)
    yield "digraph work {"
    yield '  graph [rankdir=LR, fontname="Helvetica", fontsize=11, labelloc=t, labeljust=l];'
    yield '  node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=11, width=2.9];'
    yield '  edge [color="#57606a"];'
    yield from _dot_frame(layout, "", "  ")
    styles = {"child": " [style=dashed, arrowhead=empty]", "critical": " [penwidth=3]", "plain": ""}
    for first, then, kind in layout.arrows:
        yield f'  "{first}" -> "{then}"{styles[kind]};'
    yield f"  label=<{_legend(picture)}>;"
    yield "}"


def _dot_frame(layout: _Layout, frame: str, indent: str) -> Iterator[str]:
    boxes = layout.boxes(frame)
    loose = [name for name in boxes if name not in layout.linked]
    # Graphviz stacks unconnected parts from the bottom up, so what matters least comes first.
    if loose:
        yield f'{indent}subgraph "cluster loose {frame}" {{'
        yield f'{indent}  label=""; peripheries=0; style=solid;'
        # Invisible edges make rows of them.
        across = 1 if len(loose) <= _LONGEST_COLUMN else math.ceil(math.sqrt(len(loose) / 2))
        for start in range(0, len(loose), across):
            row = loose[start : start + across]
            yield from (f"{indent}  {_dot_box(layout.nodes[name])}" for name in row)
            yield from (f'{indent}  "{a}" -> "{b}" [style=invis];' for a, b in pairwise(row))
        yield f"{indent}}}"
    linked = [name for name in reversed(boxes) if name in layout.linked]
    yield from (indent + _dot_box(layout.nodes[name]) for name in linked)
    for inner in reversed(layout.frames(frame)):
        node = layout.nodes[inner]
        yield f'{indent}subgraph "cluster {inner}" {{'
        yield f'{indent}  label="{_dot_text(_frame_label(node))}";'
        yield f'{indent}  peripheries=1; style=rounded; color="{_COLOURS[node["state"]][1]}";'
        yield from _dot_frame(layout, inner, indent + "  ")
        yield f"{indent}}}"


def _dot_box(node: Record) -> str:
    fill, border = _COLOURS[node["state"]]
    looks = f'fillcolor="{fill}", color="{border}", penwidth={3 if node["critical"] else 1}'
    return f'"{node["id"]}" [label="{_dot_text(_label(node))}", {looks}];'


def _dot_text(lines: list[str]) -> str:
    return "\\n".join(
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines
    )


def _legend(picture: Record) -> str:
    states = {node["state"] for node in picture["nodes"]}
    cells = "".join(
        f'<td border="1" bgcolor="{fill}" color="{border}">{state.replace("_", " ")}</td>'
        for state, (fill, border) in _COLOURS.items()
        if state in states
    )
    key = "An arrow leads to what waits. Bold is the critical path. A frame is a parent."
    return (
        f'<table border="0" cellspacing="6" cellpadding="4"><tr>{cells}<td>{key}</td></tr></table>'
    )


def mermaid(picture: Record) -> Iterator[str]:
    layout = _Layout(picture)
    # Ids may hold dots or be keywords, so nodes get names of their own.
    names = {name: f"n{number}" for number, name in enumerate(layout.nodes)}
    drawn = []

    def contents(frame: str, indent: str) -> Iterator[str]:
        for name in layout.boxes(frame):
            node = layout.nodes[name]
            drawn.append(node)
            label = "<br>".join(map(_entities, _label(node)))
            yield f'{indent}{names[name]}["{label}"]:::{node["state"]}'
        for inner in layout.frames(frame):
            label = _entities(" - ".join(_frame_label(layout.nodes[inner])))
            yield f'{indent}subgraph in_{names[inner]}["{label}"]'
            yield from contents(inner, indent + "  ")
            yield f"{indent}end"

    yield "flowchart LR"
    yield from contents("", "  ")
    styles = {"child": "-.->", "critical": "==>", "plain": "-->"}
    for first, then, kind in layout.arrows:
        yield f"  {names[first]} {styles[kind]} {names[then]}"
    for state, (fill, border) in _COLOURS.items():
        yield f"  classDef {state} fill:{fill},stroke:{border},color:#1f2328"
    if critical := [names[node["id"]] for node in drawn if node["critical"]]:
        yield "  classDef critical stroke-width:3px"
        yield f"  class {','.join(critical)} critical"


def _frames(picture: Record) -> dict[str, str]:
    """The parent in whose frame each child is drawn. Parents in a cycle get no frames."""
    first_parents: dict[str, str] = {}
    for edge in picture["edges"]:
        if edge["type"] == PARENT:
            first_parents.setdefault(edge["issue_id"], edge["depends_on_id"])
    frames: dict[str, str] = {}
    level = {node["id"] for node in picture["nodes"]} - first_parents.keys()
    for _ in range(_DEEPEST_FRAME):
        below = {child: parent for child, parent in first_parents.items() if parent in level}
        frames |= below
        level = set(below)
    return frames


def _frame_label(node: Record) -> list[str]:
    return [_label(node)[0], one_line(node["title"], 60)]


def _label(node: Record) -> list[str]:
    heading = f"{node['id']}  P{node['priority']}  {node['state'].replace('_', ' ')}"
    return [heading, *textwrap.wrap(one_line(node["title"], 90), 32)]


def _entities(text: str) -> str:
    return "".join(c if c.isalnum() or c in " -.,/'" else f"#{ord(c)};" for c in text)


def _arrows(picture: Record) -> Iterator[tuple[str, str, str]]:
    critical = [node["id"] for node in picture["nodes"] if node["critical"]]
    steps = set(pairwise(critical))
    for edge in picture["edges"]:
        source, target = edge["issue_id"], edge["depends_on_id"]
        if edge["type"] == PARENT:
            yield source, target, "child"
        else:
            yield target, source, "critical" if (target, source) in steps else "plain"
