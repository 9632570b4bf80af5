"""A forge's pull requests and issues."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render.forge import changes
from bd.cli.streams import is_terminal
from bd.model.text import one_line

if TYPE_CHECKING:
    from bd.tracker.forge.news import ForgeChange

forge = Group(
    "forge",
    help="""Keep in step with a forge's issues and pull requests

    It works with GitHub, Gitea and Forgejo. `bd work --pr` and `bd land --pr` open pull requests.

    Example:
      bd forge sync --label agent
    """,
)


@command("sync", group=forge)
@click.option("--label", metavar="NAME", help="Bring in the issues with this label, from now on.")
@click.option(
    "--merge", is_flag=True, help="Merge pools' pull requests that meet the forge's rules."
)
@click.option("--dry-run", is_flag=True, help="Only show what would come in and go out for issues.")
@click.option("--yes", is_flag=True, help="Do not ask before changing more than 50 issues there.")
def sync(app: App, label: str | None, merge: bool, dry_run: bool, yes: bool) -> None:
    """Make one pass over the pull requests and the issues

    It syncs the ledger, opens the pull requests that are still wanted, sends feedback back to
    their authors, and closes the issues that are merged. Then it brings in the forge's labelled
    issues and their news, and tells people there what has become of them.

    Example:
      bd forge sync --label agent --dry-run
    """

    def confirm(owed: Sequence[ForgeChange]) -> bool:
        if yes or app.json or not (is_terminal(sys.stdin) and is_terminal(sys.stderr)):
            return yes
        click.echo("\n".join(changes(owed)), err=True)
        return click.confirm(f"Change these {len(owed):,} issues on the forge?", err=True)

    from bd.tracker.forge.news import withheld

    app.tracker.sync(push=not dry_run, pull_requests=False)
    made: list[ForgeChange] = []
    try:
        if merge and not dry_run:  # a close there, or a removed label, must stop the merge
            first = app.tracker.sync_forge_issues(label=label)
            made += [it for it in first if it["event"] != "withheld"]
        made += [] if dry_run else app.tracker.forge_sync(merge=merge)
        made += app.tracker.sync_forge_issues(label=label, dry_run=dry_run, confirm=confirm)
    except Exception:
        for line in changes(made):
            app.note(line)
        raise
    shown = made if app.json else [it for it in made if it["event"] != "withheld"]
    ending = ["This is a dry run, so nothing was changed."] if dry_run else []
    if shown or not made:
        app.confirm(made, lambda: [*(changes(shown) or ["There is no news."]), *ending])
    if refusal := withheld(made):
        raise refusal


@command("publish", group=forge)
@click.argument("reference", metavar="ID")
def publish(app: App, reference: str) -> None:
    """Make an issue on the forge from one here

    Only its title and description go out. From then on the forge owns those two, and people there
    hear what becomes of the issue.

    Example:
      bd forge publish bd-k7m2xq
    """
    made = app.tracker.publish(reference)
    app.confirm(made, lambda: [f"{made['id']} is published at {one_line(made['message'])}"])
