"""Making issues, and finding those that were made twice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import lists
from bd.errors import UsageError
from bd.model.text import counted, one_line, quoted
from bd.tracker.issues.create import Create

if TYPE_CHECKING:
    from bd import Row


_labels = options.words(
    "-l", "--label", "--labels", "--tag", "labels", metavar="A,B", help="Labels."
)
_fields_and_edges = options.stacked(
    inputs.field_options,
    _labels,
    click.option("--parent", metavar="ID", help="The epic or issue that it belongs to."),
    options.blocking_edges,
    options.words("--deps", metavar="TYPE:ID", help="Other edges, as in discovered-from:ID."),
    click.option(
        "--key", metavar="KEY", help="Make it only once: a repeat returns the first issue."
    ),
)


@command()
@click.argument("words", metavar="[TITLE]", nargs=-1)
@click.option("--title", metavar="TEXT", help="The title, if it is not the argument.")
@_fields_and_edges
@click.option("-s", "--status", metavar="STATUS", help="Its first status. Default: open.")
@click.option("--id", "issue_id", metavar="ID", help="An id of your own choice.")
@click.option(
    "-f", "--file", metavar="FILE", help="Make the issues of a YAML or Markdown plan file."
)
@click.option(
    "--var",
    "pairs",
    metavar="NAME=TEXT",
    multiple=True,
    help="Fill in the plan file's {{var.NAME}}.",
)
@click.option("--silent", is_flag=True, help="Print only the id.")
@options.dry_run
def create(
    app: App,
    words: tuple[str, ...],
    title: str | None,
    file: str | None,
    pairs: tuple[str, ...],
    silent: bool,
    dry_run: bool,
    **fields: Any,
) -> None:
    """Make an issue, or several from a plan file

    A plan file holds a `title` and `children`. Each child has a `title`, and may have a local
    `name`, any field, and `blocked_by` with names or ids. It is one commit: all or nothing.

    Example:
      bd create "Fix login" --type bug --priority 1 --blocked-by bd-k7m2xq
      bd create --file release.yaml --var version=1.3 --dry-run
    """
    if len(words) > 1:
        raise UsageError(
            f"The title must be one argument, not {len(words)}",
            f"Put it in quotes: bd create {quoted(' '.join(words))}",
        )
    titles = {given for given in (*words, title) if given is not None}
    if file is not None:
        if fields["key"] is not None:
            raise click.UsageError("--key is for one issue. Give a plan a `name` and an `id`.")
        if titles or any(fields.values()):
            raise click.UsageError("With --file, every field belongs in the file.")
        _create_plan(app, file, inputs.as_pairs("--var", pairs), dry_run)
        return
    if pairs:
        raise click.UsageError("--var fills in a plan. Add --file.")
    if len(titles) != 1:
        raise click.UsageError("The title is given twice." if titles else "The title is missing.")
    issue = app.part(Create).create(titles.pop(), dry_run=dry_run, **inputs.as_fields(fields))
    _remark_on(app, issue, fields["defer_until"])
    if silent or app.quiet:
        app.emit(issue, lambda: [issue["id"]])
    else:
        verb = "Found" if "is_repeat" in issue else "Would create" if dry_run else "Created"
        app.confirm(issue, lambda: [lists.headline(verb, issue)])


@command()
@click.argument("title", nargs=-1, required=True)
@_fields_and_edges
def q(app: App, title: tuple[str, ...], **fields: Any) -> None:
    """Make an issue and print only its id

    Example:
      id=$(bd q "Add rate limits" -p 1)
    """
    issue = app.part(Create).create(" ".join(title), **inputs.as_fields(fields))
    _remark_on(app, issue, fields["defer_until"])
    app.emit(issue, lambda: [issue["id"]])


@command()
@options.limit(50, of="pairs")
@options.filters
@options.below
def duplicates(app: App, limit: int, **filters: Any) -> None:
    """List pairs of unclosed issues whose titles are alike

    Pairs with an edge between them are left out, so `bd dep add A B -t related` dismisses one.

    Example:
      bd duplicates --type bug
    """
    found = app.part(Create).duplicates(options.as_filter(filters), limit=limit and limit + 1)
    pairs = found[: limit or None]

    def lines() -> Iterator[str]:
        for pair in pairs:
            later, earlier = pair["issue"], pair["original"]
            closing = f"bd close {later['id']} --duplicate-of {earlier['id']}"
            yield f"{pair['likeness']:.0%} alike: {closing}"
            yield from lists.table([earlier, later], indent="  ")

    app.emit(pairs, lambda: list(lines()) or ["No titles are alike."])
    if len(found) > len(pairs):
        app.note("There are more. Use --limit 0 for all.")


def _remark_on(app: App, issue: Row, deferral: str | None) -> None:
    if "is_repeat" in issue:
        app.warn(f"{issue['id']} has this key already, and is {issue['status']}. Nothing is made.")
        return
    inputs.warn_of_past_deferral(app, deferral)
    for other in issue.get("look_alikes", ()):
        app.warn(f"It looks like {other['id']}: {one_line(other['title'], 80)}")
    if "look_alikes" in issue and "revision" in issue and not app.json:
        first = issue["look_alikes"][0]["id"]
        app.note(f"If it is the same, run `bd close {issue['id']} --duplicate-of {first}`.")


def _create_plan(app: App, file: str, variables: dict[str, str], dry_run: bool) -> None:
    plan = inputs.read_bytes(file, hint="Split it into several plans.")
    issues = app.part(Create).create_plan(
        plan, source=inputs.source_name(file), variables=variables, dry_run=dry_run
    )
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
