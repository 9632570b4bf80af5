"""Pull requests."""

from __future__ import annotations

import click

from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render.forge import changes

forge = Group(
    "forge",
    help="""Keep issues in step with their pull requests

    `bd work --pr` and `bd land --pr` open pull requests on GitHub, Gitea or Forgejo.

    Example:
      bd forge sync
    """,
)


@command("sync", group=forge)
@click.option(
    "--merge", is_flag=True, help="Merge pools' pull requests that meet the forge's rules."
)
def sync(app: App, merge: bool) -> None:
    """Make one pass over the pull requests

    It syncs the ledger, opens the pull requests that are still wanted, sends failing checks,
    requested changes and conflicts back to their authors, and closes the issues that are merged.

    Example:
      bd forge sync --merge
    """
    app.tracker.sync(pull_requests=False)
    made = app.tracker.forge_sync(merge=merge)
    app.confirm(made, lambda: changes(made) or ["No pull request has any news."])
