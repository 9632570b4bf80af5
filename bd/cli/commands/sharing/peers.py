"""The ledgers of other repositories."""

from __future__ import annotations

import click

from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render.style import aligned
from bd.model import times
from bd.model.text import one_line
from bd.tracker.sharing.peers import PeerRow

peer = Group(
    "peer",
    help="""Wait for issues in other repositories

    Once a repository is a peer, `bd dep add` and `bd show` find its issues by their whole ids.

    Example:
      bd peer add api ../api.git
    """,
)
peer.aliases["rm"] = "remove"
_name = click.argument("name")


@command("add", group=peer)
@_name
@click.argument("url")
def add(app: App, name: str, url: str) -> None:
    """Declare a peer, for every clone

    A URL that is relative to the remote's needs no set-up in other clones. Any other needs
    `bd peer trust` in each. Add #BRANCH if its ledger is on another branch.

    Example:
      bd peer add api ../api.git
    """
    row = app.tracker.add_peer(name, url)
    app.confirm(row, lambda: _lines([row]))


@command("list", group=peer)
def list_peers(app: App) -> None:
    """Show the peers, and when each was last fetched

    Example:
      bd peer list
    """
    rows = app.tracker.peers()
    app.emit(rows, lambda: _lines(rows) or ["No peers. Add one with `bd peer add NAME URL`."])


@command("remove", group=peer)
@_name
def remove(app: App, name: str) -> None:
    """Forget a peer, so that its issues no longer block

    Example:
      bd peer remove api
    """
    app.confirm(app.tracker.remove_peer(name), lambda: [f"Removed the peer {name}."])


@command("trust", group=peer)
@_name
def trust(app: App, name: str) -> None:
    """Let this clone contact a peer at its present address

    Example:
      bd peer trust api
    """
    row = app.tracker.trust_peer(name)
    app.confirm(row, lambda: _lines([row]))


def _lines(rows: list[PeerRow]) -> list[str]:
    def standing(row: PeerRow) -> str:
        heard = f"fetched {times.shown(row['fetched_at'])}" if row["fetched_at"] else "not fetched"
        return heard if row["trusted"] else f"{heard}, not trusted"

    return aligned(
        [(row["name"], "cyan"), (one_line(row["url"], 200), ""), (standing(row), "dim")]
        for row in rows
    )
