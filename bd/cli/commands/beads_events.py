"""Beads' journal, read from the feed of changes. A `seq` is a cursor here, and not a number."""

from __future__ import annotations

import json
import math
import sys

import click

from bd import ChangeRow
from bd.cli import options
from bd.cli.app import App
from bd.cli.command import Group, command

_START = "0"

events = Group("events", help="Print the ledger's changes as JSON lines, like `bd watch --json`")


@command(group=events)
@click.option("--since", metavar="SEQ", default=_START, help="Go on from the `seq` of a line.")
@click.option("--follow", is_flag=True, help="Wait for more.")
@options.limit(0, of="changes")
def tail(app: App, since: str, follow: bool, limit: int) -> None:
    """Print the changes to issues since a point"""
    changes = app.tracker.changes(None if since == _START else since, last=sys.maxsize)
    app.release_notes()
    count = 0
    while True:
        for row in changes:
            if "id" in row:
                line = {
                    "seq": row["cursor"],
                    "ts": row["at"],
                    "op": _op(row),
                    "issue_id": row["id"],
                }
                click.echo(json.dumps(line | row))
                count += 1
            # Stopping within a commit would give a `seq` that repeats it for ever.
            if 0 < limit <= count and row["cursor"] == row["commit"]:
                return
        if not follow:
            return
        changes = app.tracker.changes(changes.cursor, wait=math.inf)


@command(group=events)
@options.limit(0, of="changes")
def export(app: App, limit: int) -> None:
    """Print every change to an issue"""
    click.get_current_context().invoke(tail, limit=limit)


def _op(row: ChangeRow) -> str:
    changes = row["changes"]
    if "status" not in row or ("status" in changes and row["status"] == "deleted"):
        return "delete"
    if "id" in changes:
        return "create"
    if "status" in changes and row["status"] == "closed":
        return "close"
    if changes.keys() == {"dependencies"}:
        before, after = changes["dependencies"]["from"], changes["dependencies"]["to"]
        return "dep_remove" if len(after or ()) < len(before or ()) else "dep_add"
    return "comment" if row["comments"] and not changes else "update"
