"""Issues in full."""

from __future__ import annotations

from collections.abc import Iterator

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details


@command()
@options.issues
def show(app: App, references: tuple[str, ...]) -> None:
    """Show issues in full

    An id may leave out its prefix, or be any unique beginning of three characters or more.

    Example:
      bd show k7m
    """
    issues = app.finder.show(*references)

    def lines() -> Iterator[str]:
        for position, issue in enumerate(issues):
            yield from ["", ""] if position else []
            yield from details.full(issue, app.finder.now())

    app.emit(issues, lines)
