"""Values that lost a merge."""

from __future__ import annotations

from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render.conflicts import conflict_lines
from bd.model.text import listed, one_line


@command()
@options.issue("references", "[ID...]", nargs=-1)
def conflicts(app: App, references: tuple[str, ...]) -> None:
    """Show values that lost a merge

    When two clones change one field, the published value stands and the other is kept as a
    conflict. Each value has its author, its time and a name for `bd resolve`.

    Example:
      bd conflicts --json
    """
    found = app.tracker.conflicts(*references)
    hint = (
        "Choose with `bd resolve ID... --take current`, `--take other` or `--take NAME`, or with "
        "--all for the ids. --json has the whole values."
    )
    app.emit(found, lambda: [*conflict_lines(found), hint] if found else ["No conflicts."])


@command()
@options.issue("references", "[ID...]", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All that `bd conflicts` lists.")
@click.option(
    "--take",
    metavar="current|other|NAME",
    required=True,
    help="The value that stands, the one that lost, or one by its name in `bd conflicts`.",
)
@click.option("--field", metavar="NAME", help="Only this field's conflict.")
@options.force
def resolve(app: App, references: tuple[str, ...], take: str, **settings: Any) -> None:
    """Settle conflicts

    It is one commit, all or nothing. ID may also be `config` or `memory:KEY`.
    Where several values have lost in one field, name the one that you want.

    Example:
      bd resolve bd-k7m2xq --field title --take other
    """
    results = app.tracker.resolve(*references, take=take, **settings)
    names = one_line(listed([result["id"] for result in results]))
    value = f"{take} value" if take in ("current", "other") else f"value {take}"
    said = f"Resolved {names} with the {value}" if results else "No conflicts."
    app.confirm(results, lambda: [said])
