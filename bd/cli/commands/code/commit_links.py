"""Code commits and their issues."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import checks, details, lists
from bd.cli.render.style import STATUS_COLOURS, aligned
from bd.model.checks import errors
from bd.model.text import counted, one_line


@command()
@options.issue()
def commits(app: App, reference: str) -> None:
    """List the code commits of an issue

    They are the commits, on any branch, whose message names it, and those recorded on it.
    Each comes with the first tag that holds it, or else a branch.

    Example:
      bd commits bd-k7m2xq
    """
    found = app.tracker.commits(reference)
    app.emit(found, lambda: details.commits(found) or ["No commit links it."])


@command()
@click.argument("revisions", metavar="[RANGE]", nargs=-1)
def changelog(app: App, revisions: tuple[str, ...]) -> None:
    """List the issues that a range of commits ships

    It prints Markdown, grouped by type, and leaves out reverted work. RANGE defaults to the commits
    since the last tag. A single tag stands for the commits that are new in that version. A single
    branch or commit stands for what it adds to the tags before it.

    Example:
      bd changelog v1.3
      bd changelog v1.2..v1.3
      bd changelog main..HEAD
    """
    from bd.cli.render.changelog import markdown  # loads the export formats

    log = app.tracker.changelog(" ".join(revisions) if revisions else None)
    app.emit(log, lambda: markdown(log))
    if not (revisions or log["commit_count"]):
        app.note("HEAD is the last tag. For what it ships, name the tag, as in `bd changelog v1.3`")


@command()
@click.option("--no-project", is_flag=True, help="Instead, unclosed work that is in no project.")
@options.filters
@options.below
@options.small_output
def orphans(app: App, no_project: bool, **filters: Any) -> None:
    """List open issues that commits already link

    Example:
      bd orphans
    """
    where = options.as_filter(filters)
    if no_project:
        page = app.tracker.list(where._replace(no_project=True))
        app.emit_page(page, lambda: lists.table(page) or ["All unclosed work is in a project."])
        return
    found = app.tracker.orphans(where)
    rows = (
        [
            (orphan["issue_id"], "cyan"),
            (one_line(orphan["status"]), STATUS_COLOURS.get(orphan["status"], "")),
            (one_line(orphan["title"], 50), ""),
            (
                f"{orphan['latest_commit'][:10]} {one_line(orphan['latest_commit_message'], 60)}",
                "dim",
            ),
        ]
        for orphan in found
    )
    app.emit(found, lambda: aligned(rows) or ["No commit cites an open issue."])


@command()
@click.argument("revisions", metavar="[RANGE]", nargs=-1)
@click.option("--links-only", is_flag=True, help="Do not check the commits of closed issues.")
def verify(app: App, revisions: tuple[str, ...], links_only: bool) -> int:
    """Check commits against the ledger, for CI

    It checks each commit's links, as the commit-msg hook does. It also checks that the commits
    recorded on closed issues exist, and are on the default branch. It exits 1 if there is a fault.
    Without RANGE it checks `main..HEAD`, or just HEAD if that is empty; `main` is your default
    branch. A single tag or branch stands for its whole history, as in `git log`.

    Example:
      bd verify main..HEAD
    """
    report = app.tracker.verify(" ".join(revisions) if revisions else None, links_only=links_only)

    def lines() -> Iterator[str]:
        yield from checks.lines(report["faults"])
        checked = counted(report["commits_checked"], "commit")
        if not links_only:
            checked += f" and {counted(report['issues_checked'], 'closed issue')} with commits"
        count = len(errors(report["faults"]))
        yield f"Checked {checked}: {counted(count, 'fault') if count else 'no faults'}."

    (app.confirm if report["ok"] else app.emit)(report, lines)
    return 0 if report["ok"] else 1
