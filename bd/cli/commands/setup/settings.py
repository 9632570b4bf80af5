"""Starting a ledger, its settings, and its health."""

from __future__ import annotations

import os
from collections.abc import Iterator
from textwrap import wrap

import click

from bd import __version__
from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render.style import Cell, aligned, paint, terminal_width
from bd.errors import BdError
from bd.model.config import SETTINGS
from bd.model.pools import CHOICES
from bd.model.text import one_line
from bd.model.values import Record

_CHECK_COLOURS = {"ok": "green", "fixed": "green", "warning": "yellow", "error": "red"}


@command()
@click.option(
    "-p",
    "--prefix",
    metavar="NAME",
    help="The prefix of ids. Default: beads', or the folder's name.",
)
def init(app: App, prefix: str | None) -> None:
    """Start a ledger in this repository

    It makes the branch `ledger` and the folder .ledger/, which git ignores. No tracked file
    changes. Other clones need no set-up.

    Example:
      bd init --prefix web
    """
    place = app.tracker.init(prefix)
    export = app.tracker.beads_export()
    if export and not app.tracker.count()["count"]:
        place["beads_export"] = export

    def lines() -> Iterator[str]:
        state = "Started a ledger" if place["created"] else "There is a ledger already,"
        yield f"{state} on the branch {place['branch']}. Ids look like {place['prefix']}-k7m2xq"
        share = (
            f", and share it through {place['remote']} with `bd sync`" if place["remote"] else ""
        )
        yield f'Add work with `bd create "Title"`{share}.'
        if "beads_export" in place:
            name = one_line(os.path.relpath(place["beads_export"]))
            yield f"Beads left issues in {name}. Bring them in with `bd import {name}`."

    app.confirm(place, lines)


config = Group(
    "config",
    help="""Show and change settings

    Settings that begin with `bd.` belong to this clone and live in its git config. The others are
    shared through the ledger.

    Example:
      bd config set claims.lease 2h
    """,
)


@command("list", group=config)
def list_settings(app: App) -> None:
    """Show every setting

    Example:
      bd config list
    """
    settings = app.tracker.settings()
    rows = (
        [
            (one_line(key), "cyan"),
            (_spelled(value), ""),
            (SETTINGS[key].meaning if key in SETTINGS else "", "dim"),
        ]
        for key, value in settings.items()
    )
    app.emit(settings, lambda: aligned(rows))


@command("get", group=config)
@click.argument("key")
def get_setting(app: App, key: str) -> None:
    """Show one setting

    Example:
      bd config get prefix
    """
    value = app.tracker.setting(key)
    app.emit({"key": key, "value": value}, lambda: [_spelled(value)])


@command("set", group=config)
@click.argument("key")
@click.argument("value")
def set_setting(app: App, key: str, value: str) -> None:
    """Change a setting

    views.NAME keeps filters of `bd list` under a name, for --view.

    Example:
      bd config set status.custom triage,qa
      bd config set views.triage "--unassigned --type bug"
    """
    if key.startswith(CHOICES):  # only `bd work` knows its options
        from bd.cli.commands.work import choices, pool

        choices.check(pool.work, key, value)
    _confirm_setting(app, app.tracker.configure(key, value))


@command("unset", group=config)
@click.argument("key")
def unset_setting(app: App, key: str) -> None:
    """Put a setting back to its default

    Example:
      bd config unset claims.lease
    """
    _confirm_setting(app, app.tracker.configure(key, None))


@command()
@click.option("--fix", is_flag=True, help="Repair what can be repaired without loss.")
def doctor(app: App, fix: bool) -> int:
    """Check the branch, index, checkout, graph and remote

    It exits 1 if it finds an error, and 0 if it finds only warnings.

    Example:
      bd doctor --fix
    """
    report = app.tracker.doctor(fix=fix)
    app.emit(report, lambda: aligned(_check_rows(report["checks"])))
    if app.json and not report["ok"]:
        # A program that sees the failure looks for its cause on stderr.
        first = next(check for check in report["checks"] if check["status"] == "error")
        raise BdError(first["message"], first["hint"], code="unhealthy")
    return 0 if report["ok"] else 1


@command()
def version(app: App) -> None:
    """Show bd's version

    Example:
      bd version
    """
    app.emit(
        {"version": __version__, "build": "bd-ledger"},
        lambda: [f"bd version {__version__} (bd-ledger)"],
    )


@command()
def info(app: App) -> None:
    """Show the ledger's location and settings, and who you are

    Example:
      bd info --json
    """
    facts = app.tracker.info()
    rows = (
        [(key, "dim"), (_spelled(value), "")] for key, value in facts.items() if key != "config"
    )
    app.emit(facts, lambda: aligned(rows))


@command()
def where(app: App) -> None:
    """Show where the issues' files are

    Example:
      grep -r timeout "$(bd where)"
    """
    place = app.tracker.where()
    app.emit(place, lambda: [place["path"]])


def _check_rows(checks: list[Record]) -> Iterator[list[Cell]]:
    """In a terminal, a long text continues under itself, since none of it may be cut."""

    columns = terminal_width()
    used = sum(max(len(check[key]) for check in checks) + 2 for key in ("status", "area"))
    for check in checks:
        message, hint = one_line(check["message"]), one_line(check["hint"])
        texts = [(f"{message}  {paint(hint, 'dim')}", "")]
        if columns and used + len(f"{message}  {hint}".rstrip()) > columns:
            room = max(columns - used, 20)
            texts = [
                (line, style)
                for text, style in ((message, ""), (hint, "dim"))
                for line in wrap(text, room, break_long_words=False, break_on_hyphens=False)
            ]
        yield [(check["status"], _CHECK_COLOURS[check["status"]]), (check["area"], "dim"), texts[0]]
        yield from ([("", ""), ("", ""), text] for text in texts[1:])


def _confirm_setting(app: App, result: Record) -> None:
    app.confirm(result, lambda: [f"{one_line(result['key'])} = {_spelled(result['value'])}"])


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return one_line(",".join(map(str, value)))
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return one_line(str(value))
