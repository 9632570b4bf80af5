"""The work graph for Graphviz and Mermaid. Arrows lead from a blocker to what waits for it."""

from __future__ import annotations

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


def dot(picture: Record) -> Iterator[str]:
    yield "digraph work {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11];'
    yield '  edge [color="#57606a"];'
    for node in picture["nodes"]:
        fill, border = _COLOURS[node["state"]]
        escaped = (
            line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
            for line in _label(node)
        )
        label = "\\n".join(escaped)
        looks = f'fillcolor="{fill}", color="{border}", penwidth={3 if node["critical"] else 1}'
        yield f'  "{node["id"]}" [label="{label}", {looks}];'
    styles = {"child": " [style=dashed, arrowhead=empty]", "critical": " [penwidth=3]", "plain": ""}
    for first, then, kind in _arrows(picture):
        yield f'  "{first}" -> "{then}"{styles[kind]};'
    yield "}"


def mermaid(picture: Record) -> Iterator[str]:
    # Ids may hold dots or be keywords, so nodes get names of their own.
    names = {node["id"]: f"n{number}" for number, node in enumerate(picture["nodes"])}
    yield "flowchart LR"
    for node in picture["nodes"]:
        label = "<br>".join(map(_entities, _label(node)))
        yield f'  {names[node["id"]]}["{label}"]:::{node["state"]}'
    styles = {"child": "-.->", "critical": "==>", "plain": "-->"}
    for first, then, kind in _arrows(picture):
        yield f"  {names[first]} {styles[kind]} {names[then]}"
    for state, (fill, border) in _COLOURS.items():
        yield f"  classDef {state} fill:{fill},stroke:{border},color:#1f2328"
    if critical := [names[node["id"]] for node in picture["nodes"] if node["critical"]]:
        yield "  classDef critical stroke-width:3px"
        yield f"  class {','.join(critical)} critical"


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
