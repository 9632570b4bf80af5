"""Counts, statistics, and where this clone stands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists
from bd.cli.render import stats as render_stats
from bd.cli.render.style import aligned
from bd.model import claims
from bd.model.text import one_line
from bd.tracker.reports.stats import GROUPINGS
from bd.tracker.rows import AnyRow


@command()
@options.list_filters
@options.stacked(
    *(click.option(f"--by-{name}", is_flag=True, help=f"Count each {name}.") for name in GROUPINGS)
)
def count(app: App, **filters: Any) -> None:
    """Count issues, closed ones too

    Example:
      bd count --type bug --by-status
    """
    chosen = [name for name in GROUPINGS if filters.pop(f"by_{name}")]
    if len(chosen) > 1:
        raise click.UsageError("Count by one thing at a time.")
    result = app.tracker.count(options.as_filter(filters), by=next(iter(chosen), None))
    if not chosen:
        app.emit(result, lambda: [str(result["count"])])
        return
    rows = [(one_line(group["group"]), group["count"]) for group in result["groups"]]
    rows.append(("total", result["total"]))
    app.emit(result, lambda: aligned([(name, ""), (f"{number:7,}", "")] for name, number in rows))


@command()
@options.issue(metavar="[ID]", required=False)
@options.filters
@options.below
def stats(app: App, reference: str | None, **filters: Any) -> None:
    """Show totals, lead time and throughput

    With an id, it counts that issue and all below it.
    `bd status` adds what is unpushed, in conflict or held by you.

    Example:
      bd stats --label api --json
    """
    result = app.tracker.stats(options.as_filter(filters), within=reference)
    app.emit(result, lambda: aligned(render_stats.stats(result)))


@command()
def status(app: App) -> None:
    """Show totals, each worker, and what is unpushed or needs you

    It uses no network.

    Example:
      bd status
    """
    result, now = app.tracker.status(), app.now()

    def lease(issue: AnyRow) -> str:
        provisional = ", provisional" if issue["claim"]["provisional"] else ""
        return claims.lease_in_words(issue["claim"], now) + provisional

    def lines() -> Iterator[str]:
        yield from aligned(render_stats.stats(result) + render_stats.standing(result, now))
        if result["workers"]:
            yield from details.section("Workers", render_stats.workers(result["workers"], now))
        if result["held"]:
            yield from details.section(
                "You hold", lists.table(result["held"], remark=lease, indent="  ")
            )

    app.emit(result, lines)
