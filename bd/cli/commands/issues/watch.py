"""Following the ledger as it changes."""

from __future__ import annotations

import json
import math
import sys
from functools import partial
from typing import Any

import click

from bd.cli import launching, options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import history as render
from bd.errors import BdError


@command()
@click.option("--since", metavar="CURSOR", help="Go on from the `cursor` of an earlier change.")
@click.option("--needs-you", is_flag=True, help="Only changes that call for a person.")
@options.by
@options.filters
@options.below
@options.filter_options("ids")
@click.option("--exec", "program", metavar="CMD", help="Run CMD for each, with its JSON on stdin.")
@click.option("--once", is_flag=True, help="Print what this clone has since CURSOR, and stop.")
def watch(
    app: App,
    since: str | None,
    needs_you: bool,
    by: str | None,
    program: str | None,
    once: bool,
    **filters: Any,
) -> None:
    """Print each change as it arrives, from this clone or the remote

    With --json, each change is one object on a line. Give its `cursor` to --since to resume there.
    The CMD of --exec is run without a shell, and nothing from the ledger is put in its command
    line. If CMD fails, the watch stops before that change.

    Example:
      bd watch --needs-you --exec ./notify-me
    """
    words = None if program is None else launching.words_of(program)
    where = options.as_filter(filters)
    ask = partial(app.tracker.changes, where=where, by=by, needs_you=needs_you)
    changes = ask(since)
    cursor = since or changes.cursor
    app.release_notes()
    if not (once or app.quiet or app.json):
        app.note(f"Watching from {cursor[:12]}. Stop with Ctrl-C.")
    try:
        while True:
            for change in changes:
                event = json.dumps(change) + "\n"
                if words and (failure := launching.feed(words, event, keep_stdout_clean=app.json)):
                    raise BdError(
                        f"{failure}, for {change['id']} in {change['commit'][:10]}",
                        f"To try that change again, run the same watch with --since {cursor[:12]}.",
                        code="exec_failed",
                    )
                # Only now, so that no cursor is printed for a change that CMD has not handled.
                app.confirm(change, partial(render.change, change))
                sys.stdout.flush()
                cursor = change["cursor"]
            cursor = changes.cursor
            if once:
                return
            changes = ask(cursor, wait=math.inf)
    finally:
        if not app.json:
            app.note(f"To go on from here, run `bd watch --since {cursor[:12]}`.")
