"""Changing an issue's fields."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from bd.cli import beads_compat, inputs, options, streams
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import lists
from bd.errors import BdError, UsageError
from bd.tracker.issues.edit import Edit


@command()
@options.issues
@click.option("--title", metavar="TEXT", help="A new title.")
@click.option("-s", "--status", metavar="STATUS", help="A new status. in_progress is a claim.")
@click.option("--claim", is_flag=True, help="Claim it as well.")
@inputs.field_options
@click.option("--append-notes", metavar="TEXT", help="Add a line to the notes.")
@options.words(
    "--add-label",
    "--labels",
    "--label",
    "--tag",
    "-l",
    "add_labels",
    metavar="A,B",
    help="Add labels.",
)
@options.words("--remove-label", "remove_labels", metavar="A,B", help="Remove labels.")
@options.words_or_none("--set-labels", "labels", metavar="A,B", help="Replace all labels.")
@click.option("--set-metadata", metavar="KEY=TEXT", multiple=True, help="Set one metadata key.")
@click.option("--unset-metadata", metavar="KEY", multiple=True, help="Remove one metadata key.")
@click.option("--parent", metavar="ID", help="Move it to another parent.")
@options.blocking_edges
@options.expected_revision
@options.force
def update(app: App, references: tuple[str, ...], **changes: Any) -> None:
    """Change fields of issues

    `-` reads ids from stdin. An empty value clears a field.
    --blocked-by and --blocks add edges; `bd dep remove` drops one.

    Example:
      bd update bd-k7m2xq --priority 0 --add-label urgent --assignee ""
    """
    changes = inputs.as_fields(changes, replacing=True)
    keys = inputs.as_pairs("--set-metadata", changes.pop("set_metadata"))
    if metadata := keys | dict.fromkeys(changes.pop("unset_metadata")):
        if changes["metadata"] is not None:
            raise click.UsageError("Give the metadata as JSON or by keys, not both.")
        changes["metadata"] = metadata
    unset = {"claim": False, "add_labels": [], "remove_labels": [], "blocked_by": [], "blocks": []}
    guards = ("force", "expected_revision")
    if all(value == unset.get(name) for name, value in changes.items() if name not in guards):
        raise click.UsageError("Say what to change, as in --priority 1.")
    references = beads_compat.or_last_touched(lambda: app.tracker, references)
    issues = app.part(Edit).update(*references, **changes)
    inputs.warn_of_past_deferral(app, changes["defer_until"])
    if all("lock" in issue.get("claim", ()) and not lists.is_unchanged(issue) for issue in issues):
        app.confirm_claims(issues)
    else:
        app.confirm(issues, lambda: lists.outcomes("Updated", issues))


@command()
@options.issue()
@options.force
def edit(app: App, reference: str, force: bool) -> None:
    """Edit an issue's file in your editor

    Changes that others make meanwhile are merged with yours. You can also edit the files in
    .ledger/ directly: the next command records the edit.

    Example:
      EDITOR=nano bd edit bd-k7m2xq
    """
    import tempfile

    editor = next(filter(None, map(os.environ.get, ("GIT_EDITOR", "VISUAL", "EDITOR"))), None)
    if editor is None and not streams.is_terminal(sys.stdin):
        raise UsageError("There is no terminal for an editor", "Use `bd update`, or set EDITOR.")
    source = app.tracker.source(reference)
    descriptor, path = tempfile.mkstemp(prefix="bd-", suffix=".yaml")
    with open(descriptor, "wb") as file:
        file.write(source.encode())
    try:
        click.edit(filename=path, editor=editor)
        issue = app.tracker.edit(reference, inputs.read_bytes(path), force=force)
    except click.ClickException as error:
        raise BdError(error.format_message(), f"Nothing changed. Your text is in {path}") from None
    except BdError as error:
        error.hint += f" Nothing changed. Your text is in {path}"
        raise
    os.unlink(path)
    app.confirm([issue], lambda: lists.outcomes("Updated", [issue]))
