"""Edges between issues."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render import details, lists
from bd.cli.render.style import paint, terminal_width, titled
from bd.model.edges import in_words
from bd.model.issue import BLOCKS
from bd.model.text import one_line
from bd.tracker.graph.dependencies import Dependencies

if TYPE_CHECKING:
    from bd.tracker.rows import EdgeReceipt, EdgeRow, Row


_DEEPEST_INDENT = 30

dep = Group(
    "dep",
    help="""Add, remove and follow the edges between issues

    Example:
      bd dep add bd-9wd4fa bd-k7m2xq
    """,
)
dep.aliases["rm"] = "remove"


def _direction(*choices: str) -> options.Decorator[Any]:
    return click.option(
        "--direction",
        type=click.Choice(choices),
        default="down",
        help="down: what it depends on (the default). up: what depends on it.",
    )


@command("add", group=dep)
@options.issue(metavar="A")
@options.issue("depends_on", "[B]", required=False)
@options.words(
    "--blocked-by", "--depends-on", metavar="B,C", help="What A waits for, in place of B."
)
@options.expected_revision
@click.option(
    "-t",
    "--type",
    "edge_type",
    default=BLOCKS,
    metavar="TYPE",
    help="blocks (the default), parent-child, or a type that blocks nothing, such as related.",
)
def add(
    app: App, reference: str, depends_on: str | None, blocked_by: list[str], **settings: Any
) -> None:
    """Make A wait for B

    Example:
      bd dep add bd-9wd4fa bd-k7m2xq
      bd dep add bd-9wd4fa --blocked-by bd-k7m2xq,bd-3tq8zn
    """
    if (depends_on is None) == (not blocked_by):
        raise click.UsageError("Name what A waits for, either as B or with --blocked-by.")
    targets = blocked_by if depends_on is None else [depends_on]
    edges = app.part(Dependencies).add_dependencies(reference, targets, **settings)
    verb = "Already so" if lists.is_unchanged(edges[0]) else "Linked"
    app.confirm(
        edges if len(targets) > 1 else edges[0],
        lambda: [f"{verb}: {_words(edge)}" for edge in edges],
    )


@command("remove", group=dep)
@options.issue(metavar="A")
@options.issue("depends_on", "B")
@options.expected_revision
def remove(app: App, reference: str, depends_on: str, **settings: Any) -> None:
    """Remove the edge from A to B

    Example:
      bd dep remove bd-9wd4fa bd-k7m2xq
    """
    edge = app.part(Dependencies).remove_dependency(reference, depends_on, **settings)
    app.confirm(edge, lambda: [f"No longer so: {_words(edge)}"])


@command("list", group=dep)
@options.issues
@_direction("down", "up")
@click.option(
    "-t",
    "--type",
    "edge_type",
    metavar="TYPE",
    callback=options.not_empty,
    help="Only edges of this type.",
)
def list_edges(
    app: App, references: tuple[str, ...], direction: str, edge_type: str | None
) -> None:
    """Show what issues depend on, or what depends on them

    Example:
      bd dep list bd-k7m2xq --direction up
    """
    if len(references) > 1:
        edges = app.part(Dependencies).edges(*references, direction=direction, edge_type=edge_type)
        app.emit(edges, lambda: [_words(edge) for edge in edges] or ["No edges."])
        return
    linked = app.part(Dependencies).dependencies(
        references[0], direction=direction, edge_type=edge_type
    )
    rows = lists.table(linked, lead=lambda issue: [(one_line(issue["dependency_type"]), "dim")])
    app.emit(linked, lambda: rows or ["No edges."])


@command("tree", group=dep)
@options.issue()
@_direction("down", "up", "both")
@click.option(
    "-d",
    "--max-depth",
    cls=options.Number,
    type=click.IntRange(0),
    default=50,
    metavar="N",
    help="Default: 50.",
)
def tree(app: App, reference: str, direction: str, max_depth: int) -> None:
    """Follow blockers and parents, or dependents and children

    Example:
      bd dep tree bd-k7m2xq --direction both
    """
    rows = app.part(Dependencies).dependency_tree(
        reference, direction=direction, max_depth=max_depth
    )
    headings = {
        "down": "What it waits for or belongs to",
        "up": "What waits for it or belongs to it",
    }

    def lines() -> Iterator[str]:
        for side in headings if direction == "both" else [direction]:
            yield paint(headings[side], "bold")
            yield from _tree_lines(
                [rows[0], *(row for row in rows[1:] if row["direction"] == side)]
            )

    app.emit(rows, lines)


@command("cycles", group=dep)
def cycles(app: App) -> None:
    """Show issues that wait for each other

    Commands refuse to make a cycle, but a merge or an import can bring one.

    Example:
      bd dep cycles
    """
    found = app.part(Dependencies).cycles()

    def lines() -> Iterator[str]:
        for cycle in found:
            yield "Each of these waits for the next, and the last for the first:"
            yield from lists.table(cycle, indent="  ")

    app.emit(found, lambda: list(lines()) or ["No cycles."])


@command()
@options.issue()
def deps(app: App, reference: str) -> None:
    """Say why an issue is or is not ready

    Example:
      bd deps bd-k7m2xq
    """
    answer = app.part(Dependencies).deps(reference)

    def lines() -> Iterator[str]:
        yield from map(one_line, answer["reasons"])
        for heading, issues in (
            ("Waits for", answer["unmet_blockers"]),
            ("No longer waits for", answer["met_blockers"]),
            (f"Holds up {answer['score']:,} in all, and directly", answer["dependents"]),
        ):
            if issues:
                yield from details.section(heading, lists.first_few(issues, "bd dep list"))

    app.emit(answer, lines)


def _words(edge: EdgeRow | EdgeReceipt) -> str:
    return one_line(in_words(edge["issue_id"], edge["depends_on_id"], edge["type"]))


def _tree_lines(rows: list[Row]) -> list[str]:
    # Read backwards, a depth that has been met and not since closed has a sibling further down.
    continues: list[bool] = []
    lines = []
    columns = terminal_width()
    for row in reversed(rows):
        depth = row["depth"]
        continues = continues[: depth + 1] + [False] * (depth + 1 - len(continues))
        guides = "".join("│  " if more else "   " for more in continues[1:depth][-_DEEPEST_INDENT:])
        branch = ("├─ " if continues[depth] else "└─ ") if depth else ""
        continues[depth] = True
        kind = row.get("dependency_type", BLOCKS)
        remarks = [kind] if kind != BLOCKS else []
        remarks += [row["peer"]["news"]] if "peer" in row else []
        if row["repeated"] or row["truncated"]:
            remarks.append("shown above" if row["repeated"] else "more below --max-depth")
        status = lists.status_cell(row)
        room = columns and columns - len(f"{guides}{branch}{row['id']} {status[0]} ")
        text = titled(row["title"], ", ".join(remarks), room)
        lines.append(f"{guides}{branch}{paint(row['id'], 'cyan')} {paint(*status)} {text}")
    return lines[::-1]
