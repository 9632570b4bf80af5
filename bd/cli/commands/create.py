"""Making issues."""

from __future__ import annotations

from typing import Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import lists
from bd.errors import UsageError
from bd.model.text import counted, one_line, quoted
from bd.model.values import MAX_FILE_BYTES

_labels = options.words(
    "-l", "--label", "--labels", "--tag", "labels", metavar="A,B", help="Labels."
)
_fields_and_edges = options.stacked(
    inputs.field_options,
    _labels,
    click.option("--parent", metavar="ID", help="The epic or issue that it belongs to."),
    options.blocking_edges,
    options.words("--deps", metavar="TYPE:ID", help="Other edges, as in discovered-from:ID."),
)


@command()
@click.argument("words", metavar="[TITLE]", nargs=-1)
@click.option("--title", metavar="TEXT", help="The title, if it is not the argument.")
@_fields_and_edges
@click.option("-s", "--status", metavar="STATUS", help="Its first status. Default: open.")
@click.option("--id", "issue_id", metavar="ID", help="An id of your own choice.")
@click.option(
    "-f", "--file", metavar="PLAN", help="Make a whole plan from a YAML or Markdown file."
)
@click.option("--silent", is_flag=True, help="Print only the id.")
@options.dry_run
def create(
    app: App,
    words: tuple[str, ...],
    title: str | None,
    file: str | None,
    silent: bool,
    dry_run: bool,
    **fields: Any,
) -> None:
    """Make an issue, or a whole plan

    A plan file holds a `title` and `children`. Each child has a `title`, and may have a local
    `name`, any field, and `blocked_by` with names or ids. It is one commit: all or nothing.

    Example:
      bd create "Fix login" --type bug --priority 1 --blocked-by bd-k7m2xq
      bd create --file plan.yaml --dry-run
    """
    if len(words) > 1:
        raise UsageError(
            f"The title must be one argument, not {len(words)}",
            f"Put it in quotes: bd create {quoted(' '.join(words))}",
        )
    titles = {given for given in (*words, title) if given is not None}
    if file is not None:
        if titles or any(fields.values()):
            raise click.UsageError("With --file, every field belongs in the file.")
        _create_plan(app, file, dry_run)
        return
    if len(titles) != 1:
        raise click.UsageError("The title is given twice." if titles else "The title is missing.")
    issue = app.tracker.create(titles.pop(), dry_run=dry_run, **inputs.as_fields(fields))
    inputs.warn_of_past_deferral(app, fields["defer_until"])
    if silent or app.quiet:
        app.emit(issue, lambda: [issue["id"]])
    else:
        app.confirm(
            issue, lambda: [lists.headline("Would create" if dry_run else "Created", issue)]
        )


@command()
@click.argument("title", nargs=-1, required=True)
@_fields_and_edges
def q(app: App, title: tuple[str, ...], **fields: Any) -> None:
    """Make an issue and print only its id

    Example:
      id=$(bd q "Add rate limits" -p 1)
    """
    issue = app.tracker.create(" ".join(title), **inputs.as_fields(fields))
    inputs.warn_of_past_deferral(app, fields["defer_until"])
    app.emit(issue, lambda: [issue["id"]])


def _create_plan(app: App, file: str, dry_run: bool) -> None:
    plan = inputs.read_bytes(file, MAX_FILE_BYTES + 1)
    issues = app.tracker.create_plan(plan, source=inputs.source_name(file), dry_run=dry_run)
    heading = f"{'Would create' if dry_run else 'Created'} {counted(len(issues), 'issue')}:"
    rows = lists.table(
        issues,
        lead=lambda issue: [
            ("" if issue["name"] == issue["title"] else one_line(issue["name"], 24), "")
        ],
        show_status=False,
        indent="  ",
    )
    app.confirm(issues, lambda: [heading, *rows])
