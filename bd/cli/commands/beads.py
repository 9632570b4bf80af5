"""Hidden commands that answer in place of beads' own."""

from __future__ import annotations

from typing import Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.beads_compat import nearest
from bd.cli.command import WHOLE_HELP, Command, command
from bd.cli.commands import transfer
from bd.cli.commands.beads_events import events
from bd.cli.commands.issues.find import list_issues
from bd.cli.commands.issues.lifecycle import close
from bd.cli.commands.issues.update import update
from bd.cli.commands.reports.stats import status
from bd.cli.commands.setup import settings
from bd.errors import NothingReady
from bd.formats.interchange import MAX_IMPORT_BYTES
from bd.tracker.setup.setup import INSTRUCTIONS

_ANYTHING: dict[str, Any] = {"context_settings": {"ignore_unknown_options": True}}
_rest = click.argument("rest", nargs=-1, type=click.UNPROCESSED)


def find(name: str) -> Command | None:
    if hint := nearest.for_command(name):
        return _not_offered(name, hint)
    commands = (sync, ready, init, doctor, migrate, hook, merge, manual, onboard, events)
    shorthands = (children, assign, priority, duplicate, supersede)
    return next((each for each in (*commands, *shorthands) if each.name == name), None)


def _not_offered(name: str, hint: str) -> Command:
    @command(name, add_help_option=False, **_ANYTHING)
    @_rest
    def refuse(app: App, rest: tuple[str, ...]) -> None:
        raise nearest.refusal(" ".join([name, *rest[:1]]) if name == "dolt" else name, hint)

    return refuse


def _run(own: Command, *words: str) -> None:
    """Run one of bd's commands as if these words had followed its name."""
    root = click.get_current_context().find_root()
    with own.make_context(own.name, list(words), parent=root) as context:
        own.invoke(context)


def _nothing_to_do(app: App, message: str) -> None:
    app.confirm({"changed": False, "message": message}, lambda: [message])


@command("help", **_ANYTHING)
@click.option("--all", "is_whole", is_flag=True, help="List every command and option.")
@_rest
def manual(app: App, is_whole: bool, rest: tuple[str, ...]) -> None:
    """Print what --help does"""
    root = click.get_current_context().find_root()
    root.meta[WHOLE_HELP] = is_whole
    click.echo(root.get_help())


@command(**_ANYTHING)
@click.option("--status", "--dry-run", "only_look", is_flag=True)
@_rest
def sync(app: App, only_look: bool, rest: tuple[str, ...]) -> None:
    """Answer beads' partial syncs, which its git hooks call, without the ledger or the network"""
    if only_look:
        click.get_current_context().invoke(status)
    else:
        _nothing_to_do(app, "Each change is already a commit. `bd sync` shares them.")


@command(**_ANYTHING)
@_rest
def hook(app: App, rest: tuple[str, ...]) -> None:
    """Let a git hook that beads left behind pass"""


@command()
@click.argument("output")
@click.argument("base")
@click.argument("ours")
@click.argument("theirs")
@click.option("--debug", is_flag=True, expose_value=False)
def merge(app: App, output: str, base: str, ours: str, theirs: str) -> None:
    """Merge a tracked issues.jsonl by lines, as the merge driver that beads left behind

    An issue that both sides changed keeps both rows, which `bd import` reconciles.
    """

    hint = "Merge it with `git merge-file --union`."
    old, left, right = (
        dict.fromkeys(inputs.read_bytes(path, MAX_IMPORT_BYTES, hint).splitlines())
        for path in (base, ours, theirs)
    )
    kept = [row for row in left | right if row not in old or (row in left and row in right)]
    with open(output, "wb") as file:
        file.writelines(row + b"\n" for row in kept)


@command()
@click.option("--claim", is_flag=True, expose_value=False)
@click.option("-n", "--limit", expose_value=False)
@click.option("-s", "--sort", expose_value=False)
@options.filters
@options.below
def ready(app: App, **filters: Any) -> None:
    """Claim the best ready issue as `bd next` does, but succeed if there is none"""
    try:
        issues = app.tracker.next(options.as_filter(filters))
    except NothingReady as nothing:
        app.note(nothing.message)
        issues = []
    app.confirm_claims(issues)


@command()
@click.option("-p", "--prefix")
@click.option("--stealth", is_flag=True, help="Never use a remote.")
@click.option("--from-jsonl", is_flag=True, help="Import .beads/issues.jsonl as well.")
@click.option(
    "--remote", metavar="URL", help="The git remote to share it through, or none if empty."
)
def init(app: App, prefix: str | None, stealth: bool, from_jsonl: bool, remote: str | None) -> None:
    """Start a ledger, with beads' options"""
    source = transfer.beads_file(app) if from_jsonl else None
    if stealth or remote == "":
        app.tracker.configure("bd.remote", "none")
    elif remote:
        app.tracker.join(remote.removeprefix("git+"))
    if source is None:
        click.get_current_context().invoke(settings.init, prefix=prefix)
    else:
        app.tracker.init(prefix)
        click.get_current_context().invoke(transfer.import_file, file=source)


@command(**_ANYTHING)
@_rest
def doctor(app: App, rest: tuple[str, ...]) -> None:
    """Answer beads' search for test issues"""
    _nothing_to_do(
        app, "bd does not guess which issues are tests. Use `bd search` and `bd delete`."
    )


@command(**_ANYTHING)
@_rest
def migrate(app: App, rest: tuple[str, ...]) -> None:
    """Answer beads' database migration"""
    _nothing_to_do(app, "The ledger needs no migration. `bd import` brings in beads' issues.")


@command()
def onboard(app: App) -> None:
    """Print the instructions for agents, and change nothing"""
    opening = "Add this to AGENTS.md, or have `bd setup agents` add it:"
    app.emit({"text": INSTRUCTIONS}, lambda: [opening, "", INSTRUCTIONS])


@command()
@options.issue()
@click.option("--pretty", is_flag=True, expose_value=False)
def children(app: App, reference: str) -> None:
    """List an issue's children, closed ones too"""
    _run(list_issues, "--all", "--sort=oldest", f"--parent={reference}")


@command()
@options.issue()
@click.argument("name")
@options.force
def assign(app: App, reference: str, name: str, force: bool) -> None:
    """Set an issue's assignee"""
    _run(update, f"--assignee={name}", f"--force={force}", "--", reference)


@command()
@options.issue()
@click.argument("number")
def priority(app: App, reference: str, number: str) -> None:
    """Set an issue's priority"""
    _run(update, f"--priority={number}", "--", reference)


@command()
@options.issue()
@click.option("--of", metavar="ID", required=True)
def duplicate(app: App, reference: str, of: str) -> None:
    """Close an issue as `bd close --duplicate-of` does"""
    _run(close, f"--duplicate-of={of}", "--", reference)


@command()
@options.issue()
@click.option("--with", "successor", metavar="ID", required=True)
def supersede(app: App, reference: str, successor: str) -> None:
    """Close an issue as `bd close --superseded-by` does"""
    _run(close, f"--superseded-by={successor}", "--", reference)
