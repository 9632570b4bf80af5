"""Removing a secret from the ledger's history."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import click

from bd.cli import inputs, streams
from bd.cli.app import App
from bd.cli.command import command
from bd.model.text import counted, listed, one_line
from bd.tracker.sharing.redact import RedactionReport

_ROTATE = (
    "Rotate the secret now. Whoever has fetched it may have kept it. Until its admin removes them, "
    "a forge may go on serving the old commits, and quoting their titles in its activity feeds."
)


@command()
@click.option(
    "-f", "--force", "--yes", "is_sure", is_flag=True, help="Rewrite, rather than preview."
)
@click.option("--tip", metavar="COMMIT", help="Refuse unless the ledger is still at this commit.")
def redact(app: App, is_sure: bool, tip: str | None) -> None:
    """Remove a secret from every version and commit message

    It reads the text from stdin, so that it enters no shell history. Without --force it only shows
    where the text is. It is the one command that rewrites the branch; other clones follow at their
    next fetch, and keep their unpushed work.

    Example:
      bd redact < leaked-token.txt
    """
    if streams.is_terminal(sys.stdin):
        secret = click.prompt("The text to remove", hide_input=True, err=True)
    else:
        secret = inputs.read_text(inputs.STDIN, "Give the whole secret, and nothing else.")
    report = app.tracker.redact(secret, apply=is_sure, tip=tip)
    app.emit(report, lambda: _lines(report))
    if app.json and report["commits"]:
        app.note(_ROTATE)


def _lines(report: RedactionReport) -> Iterator[str]:
    if not report["commits"]:
        yield "The ledger's history does not hold that text."
        return
    places = one_line(listed(report["documents"], 20)) or "commit messages"
    extent = f"{places}, in {counted(report['commits'], 'commit')}"
    if report["applied"]:
        yield f"Removed it from {extent}."
        if report["published"]:
            yield "Other clones follow at their next fetch."
    else:
        reach = "on the remote too" if report["published"] else "not yet pushed"
        yield f"It is in {extent}, {reach}."
        yield "Nothing is changed yet. To rewrite the history, give the text again to:"
        yield f"  bd redact --force --tip {report['tip'][:12]}"
    yield _ROTATE
