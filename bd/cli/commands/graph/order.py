"""Questions about the whole graph of work."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render import lists
from bd.cli.render.diagrams import dot, mermaid
from bd.cli.render.graph import draw
from bd.cli.render.style import Cell, paint
from bd.model import times
from bd.model.text import counted, listed
from bd.tracker.rows import AnyRow

_optional_issue = options.issue(metavar="[ID]", required=False)
_BAR_WIDTH = 10


@command()
@click.option("--scores", is_flag=True, help="Show how many issues wait on each.")
@options.filters
@options.below
@options.small_output
def order(app: App, scores: bool, **filters: Any) -> None:
    """Put unclosed work in an order that can be executed

    The issues are grouped in waves. Those of one wave can run in parallel once the earlier waves
    are done.

    Example:
      bd order --scores --project bd-k7m2xq
    """
    ordering = app.tracker.order(options.as_filter(filters))

    def lines() -> Iterator[str]:
        rows = lists.table(ordering, lead=_score if scores else None, indent="  ")
        for wave, members in groupby(
            zip(ordering, rows, strict=True), lambda pair: pair[0]["wave"]
        ):
            yield paint(f"Wave {wave}", "bold")
            yield from (row for _, row in members)

    app.emit(ordering, lambda: list(lines()) or ["There is no work to order."])


@command("critical-path")
@_optional_issue
@options.small_output
def critical_path(app: App, reference: str | None) -> None:
    """Show the longest chain of unclosed work

    With an id, it is the longest chain that ends there. Length is measured by estimates; an issue
    without one counts as the median of the others.

    Example:
      bd critical-path bd-k7m2xq
    """
    path = app.tracker.critical_path(reference)
    estimates = [issue["estimated_minutes"] for issue in path if "estimated_minutes" in issue]
    total = counted(len(path), "step")
    if estimates:
        total += f"; {len(estimates):,} estimated, at {times.spoken_exactly(sum(estimates))}"

    def lead(issue: AnyRow) -> list[Cell]:
        return [(f"{issue['estimated_minutes']}m" if "estimated_minutes" in issue else "", "dim")]

    app.emit(
        path,
        lambda: (
            [*lists.table(path, lead=lead), total] if path else ["No unclosed work leads there."]
        ),
    )


@command()
@options.limit(10)
@options.filters
@options.below
@options.small_output
def bottlenecks(app: App, limit: int, **filters: Any) -> None:
    """Show the issues that the most work waits on

    Example:
      bd bottlenecks --limit 5
    """
    page = app.tracker.bottlenecks(options.as_filter(filters), limit=limit)

    def remark(issue: AnyRow) -> str:
        frees = [f"the last blocker of {issue['frees']:,}"] if issue["frees"] else []
        return ", ".join([*frees, "on the critical path"] if issue["on_critical_path"] else frees)

    app.emit_page(page, lambda: lists.table(page, lead=_score, remark=remark) or ["Nothing waits."])


@command()
@_optional_issue
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "mermaid", "dot", "json"]),
    default="text",
    help="Default: text.",
)
@options.limit(None, "200 as text, else all")
def graph(app: App, reference: str | None, form: str, limit: int | None) -> None:
    """Draw unclosed work, an epic, or what surrounds an issue

    Example:
      bd graph bd-k7m2xq --format dot | dot -Tsvg -o work.svg
    """
    app.json = app.json or form == "json"
    if limit is None:
        limit = 200 if form == "text" and not app.json else 0
    picture = app.tracker.graph(reference, limit=limit)
    render = {"dot": dot, "mermaid": mermaid}.get(form, draw)
    is_blank = render is draw and not picture["nodes"]
    app.emit(picture, lambda: ["There is no unclosed work."] if is_blank else render(picture))
    if len(picture["nodes"]) < picture["total"]:
        app.note(
            f"Showing {len(picture['nodes']):,} of {picture['total']:,}. Use --limit 0 for all."
        )


epic = Group(
    "epic",
    help="""Follow and close epics

    Example:
      bd epic status
    """,
)


@command("status", group=epic)
@_optional_issue
@click.option("--eligible-only", is_flag=True, help="Only epics whose children are all closed.")
@options.filters
def epic_status(app: App, reference: str | None, eligible_only: bool, **filters: Any) -> None:
    """Show how far each unclosed epic has come

    With an id, it shows that epic and those below it. The filters choose among the epics.

    Example:
      bd epic status --eligible-only
    """
    progress = app.tracker.epics(
        options.as_filter(filters), within=reference, eligible_only=eligible_only, childless=True
    )
    empty = [entry["epic"]["id"] for entry in progress if not entry["total_children"]]
    if app.json and empty and reference is None:  # beads' clients divide by the total
        progress = [entry for entry in progress if entry["total_children"]]
        app.note(f"Left out, as they have no children: {listed(empty)}")
    of = {entry["epic"]["id"]: entry for entry in progress}

    def lead(epic: AnyRow) -> list[Cell]:
        closed, total = of[epic["id"]]["closed_children"], of[epic["id"]]["total_children"]
        filled = _BAR_WIDTH * closed // max(total, 1)
        return [(("#" * filled).ljust(_BAR_WIDTH, "-"), "green"), (f"{closed}/{total}", "")]

    def remark(epic: AnyRow) -> str:
        if epic["id"] in empty:
            return "no children"
        return "can be closed" if of[epic["id"]]["eligible_for_close"] else ""

    rows = lists.table([entry["epic"] for entry in progress], lead=lead, remark=remark)
    app.emit(progress, lambda: rows or ["No epics match."])


@command("close-eligible", group=epic)
@options.dry_run
def close_eligible(app: App, dry_run: bool) -> None:
    """Close epics whose children are all closed

    Example:
      bd epic close-eligible --dry-run
    """
    epics = app.tracker.close_eligible_epics(dry_run=dry_run)
    verb = "Would close" if dry_run else "Closed"
    app.confirm(
        epics, lambda: [lists.headline(verb, e) for e in epics] or ["No epic can be closed."]
    )


def _score(issue: AnyRow) -> list[Cell]:
    return [(f"score {issue['score']}", "magenta")]
