"""Hidden commands that answer in place of beads' own."""

from __future__ import annotations

from typing import Any

import click

from bd.cli import inputs, options
from bd.cli.app import App
from bd.cli.command import WHOLE_HELP, Command, command
from bd.cli.commands import configure, transfer
from bd.cli.commands.stats import status
from bd.cli.render import details
from bd.errors import NothingReady, Refused

_ANYTHING: dict[str, Any] = {"context_settings": {"ignore_unknown_options": True}}
_rest = click.argument("rest", nargs=-1, type=click.UNPROCESSED)

_NEAREST = {
    "mol cook formula pour template": "`bd create --file PLAN` makes a whole plan at once.",
    "wisp": "Create an ordinary issue, and `bd delete` it afterwards.",
    "gate": "Use `bd defer --until DATE`, `bd escalate`, or `bd update --gate` for approvals.",
    "mail": "Use `bd comment`, or `bd escalate` to reach a person.",
    "swarm merge-slot agent slot": "`bd next` hands out work, and `bd dispatch` records launches.",
    "dolt vc branch": "The ledger is a git branch: use `bd sync`, `bd history` or `git log`.",
    "sql": "Use `bd list --json` with filters, or `bd export`.",
    "backup restore": "`bd sync` copies the ledger to the remote, and `bd export --all` to a file.",
    "federation repo": "Each repository has its own ledger; `bd -C DIR` reaches another.",
    "jira linear github gitlab ado notion": "`bd import` reads GitHub's JSON and CSV files.",
    "compact gc prune purge cleanup admin": "Closed issues cost little; `bd delete` hides one.",
    "lint": "Use `bd doctor`.",
    "onboard": "`bd setup agents` writes the instructions, and `bd prime` prints them.",
    "daemon daemons": "Nothing runs in the background. Run `bd sync` to share changes.",
}


def find(name: str) -> Command | None:
    own = {each.name: each for each in (sync, ready, init, doctor, migrate, hook, merge, manual)}
    hint = next((hint for names, hint in _NEAREST.items() if name in names.split()), None)
    return own.get(name) if hint is None else _not_offered(name, hint)


def _not_offered(name: str, hint: str) -> Command:
    @command(name, add_help_option=False, **_ANYTHING)
    @_rest
    def refuse(app: App, rest: tuple[str, ...]) -> None:
        called = " ".join([name, *rest[:1]]) if name == "dolt" else name
        raise Refused(f"This bd does not offer beads' `bd {called}`", hint, code="not_offered")

    return refuse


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
    old, left, right = (
        dict.fromkeys(inputs.read_bytes(path).splitlines()) for path in (base, ours, theirs)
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
    app.confirm(issues, lambda: details.claimed(issues, app.tracker.now()))


@command()
@click.option("-p", "--prefix")
@click.option("--stealth", is_flag=True, help="Never use a remote.")
@click.option("--from-jsonl", is_flag=True, help="Import .beads/issues.jsonl as well.")
def init(app: App, prefix: str | None, stealth: bool, from_jsonl: bool) -> None:
    """Start a ledger, with beads' options"""

    source = transfer.beads_file(app) if from_jsonl else None
    if stealth:
        app.tracker.configure("bd.remote", "none")
    if source is None:
        click.get_current_context().invoke(configure.init, prefix=prefix)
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
