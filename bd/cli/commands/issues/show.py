"""Issues in full."""

from __future__ import annotations

from collections.abc import Iterator

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details
from bd.tracker.issues.find import Find


@command()
@options.issue("references", "[ID...]", nargs=-1)
@click.option("--full", is_flag=True, help="Every comment, and the whole revision.")
def show(app: App, references: tuple[str, ...], full: bool) -> None:
    """Show issues, with their edges and latest comments

    An id may leave out its prefix, or be any unique beginning of three characters or more. A number
    or a dotted suffix, as in SHOP-123 or bd-a3f.1, must be whole. Without an id, it shows the one
    issue that you hold.

    Example:
      bd show k7m
    """
    references = references or (app.tracker.current()["id"],)
    issues = app.part(Find).show(*references)

    def lines() -> Iterator[str]:
        for position, issue in enumerate(issues):
            yield from ["", ""] if position else []
            yield from details.full(issue, app.now(), is_whole=full or app.verbose)

    app.emit(issues, lines)
    app.shown(issues)
