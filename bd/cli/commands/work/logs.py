"""The log of a job."""

from __future__ import annotations

import sys

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.model.text import printable


@command()
@options.issue()
@click.option("-f", "--follow", is_flag=True, help="Go on printing for as long as its job runs.")
@click.option(
    "--job",
    "number",
    cls=options.Number,
    type=click.IntRange(1),
    metavar="N",
    help="The log of its Nth job in this clone. Default: the latest.",
)
def logs(app: App, reference: str, follow: bool, number: int | None) -> None:
    """Show what a job of `bd work` did, step by step

    It has the agent's words, each tool call with the end of its output, and the check. Logs stay in
    the clone that ran the job.

    Example:
      bd logs bd-k7m2xq --follow
    """
    from bd.work.following import IssueLogs

    found = IssueLogs(app.tracker, reference)
    number, log = found.find(number)
    about = {"id": found.id, "job": number, "jobs": found.numbers(), "path": str(log.path)}
    for text in found.follow(number) if follow else [log.path.read_text("utf-8", "replace")]:
        if text and app.json:
            app.emit({**about, "text": text}, list)
        elif text:
            sys.stdout.write(printable(text))
        sys.stdout.flush()
