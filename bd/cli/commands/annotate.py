"""Comments, notes and labels."""

from __future__ import annotations

from typing import Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render import details, lists
from bd.cli.render.style import aligned
from bd.model.text import one_line
from bd.tracker.results import receipt_of

_text = options.stacked(
    options.issue(),
    click.argument("words", metavar="[TEXT]", nargs=-1),
    click.option("-f", "--file", metavar="FILE", help="Read the text from FILE, or - for stdin."),
    click.option("--stdin", is_flag=True, help="Read the text from stdin."),
    options.expected_revision,
)


@command()
@_text
@click.option("-a", "--author", metavar="NAME", help="Sign it as NAME.")
def comment(
    app: App, reference: str, words: tuple[str, ...], file: str | None, stdin: bool, **settings: Any
) -> None:
    """Add a comment to an issue

    Anyone may comment, whoever holds the issue.

    Example:
      bd comment bd-k7m2xq "It happens only with an empty cache"
    """
    text = inputs.text_argument(words, inputs.STDIN if stdin else file, "comment")
    added = app.tracker.comment(reference, text, **settings)
    app.confirm(added, lambda: [f"Commented on {added['issue_id']}"])


@command()
@options.issue()
def comments(app: App, reference: str) -> None:
    """Show an issue's comments

    Example:
      bd comments bd-k7m2xq
    """
    entries = app.tracker.comments(reference)
    app.emit(entries, lambda: list(details.comments(entries)) or ["No comments."])


@command()
@_text
def note(
    app: App, reference: str, words: tuple[str, ...], file: str | None, stdin: bool, **settings: Any
) -> None:
    """Add a line to an issue's notes

    Notes are a field that can be rewritten later. A comment is signed, and stays.

    Example:
      bd note bd-k7m2xq "Parser done; the tests are next"
    """
    text = inputs.text_argument(words, inputs.STDIN if stdin else file, "note")
    issue = app.tracker.note(reference, text, **settings)
    app.confirm(issue, lambda: [lists.headline("Noted on", issue)])


label = Group(
    "label",
    help="""Add, remove and list labels

    Example:
      bd label add bd-k7m2xq bd-9wd4fa api
    """,
)
_ids_then_label = options.stacked(options.issues, click.argument("name", metavar="LABEL"))


@command("add", group=label)
@_ids_then_label
def add_label(app: App, references: tuple[str, ...], name: str) -> None:
    """Give issues a label

    Example:
      bd label add bd-k7m2xq api
    """
    _report(app, "added", name, app.tracker.update(*references, add_labels=[_checked(name)]))


@command("remove", group=label)
@_ids_then_label
def remove_label(app: App, references: tuple[str, ...], name: str) -> None:
    """Take a label off issues

    Example:
      bd label remove bd-k7m2xq needs-human
    """
    _report(app, "removed", name, app.tracker.update(*references, remove_labels=[_checked(name)]))


@command("list", group=label)
@options.issue()
def list_labels(app: App, reference: str) -> None:
    """Show an issue's labels

    Example:
      bd label list bd-k7m2xq
    """
    names = app.tracker.get(reference).get("labels", [])
    app.emit(names, lambda: [one_line(name) for name in names] or ["No labels."])


@command("list-all", group=label)
def list_all_labels(app: App) -> None:
    """Show every label, and how many issues have it

    Example:
      bd label list-all
    """
    totals = app.tracker.labels()
    rows = ([(one_line(entry["label"]), ""), (f"{entry['count']:6,}", "")] for entry in totals)
    app.emit(totals, lambda: aligned(rows) or ["No labels."])


def _checked(name: str) -> str:
    if not name.strip():
        raise click.UsageError("A label cannot be empty.")
    return name


def _report(app: App, status: str, name: str, issues: list[dict[str, Any]]) -> None:
    result = [
        {"status": status, "issue_id": issue["id"], "label": name, **receipt_of(issue)}
        for issue in issues
    ]
    verb = f"Added {one_line(name)} to" if status == "added" else f"Removed {one_line(name)} from"
    app.confirm(result, lambda: lists.outcomes(verb, issues))
