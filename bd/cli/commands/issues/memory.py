"""The team's standing notes."""

from __future__ import annotations

import click

from bd.cli import inputs
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render.style import aligned
from bd.errors import NotFound
from bd.model.text import one_line, printable, quoted


@command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--key", metavar="KEY", help="Its name. Default: its first words.")
def remember(app: App, words: tuple[str, ...], key: str | None) -> None:
    """Store a memory: lasting advice for the team and its agents

    `bd prime` shows the memories at the start of every agent's work.

    Example:
      bd remember "Run the tests with make test" --key tests
    """
    result = app.tracker.remember(inputs.text_argument(words, None, "memory"), key=key)
    app.confirm(result, lambda: [f"{result['action'].capitalize()} {one_line(result['key'])}"])


@command()
@click.argument("query", default="")
def memories(app: App, query: str) -> None:
    """List the memories

    Example:
      bd memories tests
    """
    found = app.tracker.memories(query)
    if app.json and "schema_version" in found:  # an import can bring the key that JSON reserves
        app.warn("The memory schema_version is left out. Run `bd recall schema_version`.")
    rows = ([(one_line(key), "cyan"), (one_line(text, 100), "")] for key, text in found.items())
    app.emit(found, lambda: aligned(rows) or ["No memories."])


@command()
@click.argument("key")
def recall(app: App, key: str) -> None:
    """Show one memory in full

    Example:
      bd recall tests
    """
    result = app.tracker.recall(key)
    app.emit(result, lambda: [printable(result["value"])])
    if not result["found"]:
        raise NotFound(f"No memory has the key {quoted(key)}", "Run `bd memories`.")


@command()
@click.argument("key")
def forget(app: App, key: str) -> None:
    """Remove a memory

    Example:
      bd forget tests
    """
    app.confirm(app.tracker.forget(key), lambda: [f"Forgot {one_line(key)}"])
