"""Git hooks."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from bd.cli.app import App
from bd.cli.command import Group, command
from bd.cli.render import checks as render
from bd.cli.render.style import aligned
from bd.errors import BdError, NoLedger
from bd.hooks import running
from bd.model.checks import CheckResult, errors
from bd.model.text import one_line, printable
from bd.model.values import Record
from bd.tracker.code.commit_checks import CommitChecks

if TYPE_CHECKING:
    from bd.hooks.installing import Hooks


_MOST_FAULTS_SHOWN = 20

hooks = Group(
    "hooks",
    help="""Check commits against the ledger, with git hooks

    Hooks use no network. If bd is missing or fails, the commit goes through with a warning.

    Example:
      bd hooks install
    """,
)
_names = click.argument("names", metavar="[HOOK...]", nargs=-1, type=click.Choice(running.HOOKS))


@command(group=hooks)
@_names
def install(app: App, names: tuple[str, ...]) -> None:
    """Install commit-msg and pre-commit, or the named hooks

    The other hooks are prepare-commit-msg, pre-push and pre-receive. In a bare repository,
    pre-receive is the default. A hook that is already there is kept and runs first. With husky,
    lefthook or a shared core.hooksPath, bd changes nothing and prints the lines to add.

    Example:
      bd hooks install commit-msg pre-commit prepare-commit-msg
    """
    results = _hooks(app, to_change=True).install(names)
    is_done = all(hook["installed"] for hook in results)
    (app.confirm if is_done else app.emit)(results, lambda: _install_lines(results))


@command(group=hooks)
@_names
def uninstall(app: App, names: tuple[str, ...]) -> None:
    """Remove bd's hooks, and put back those that were there before

    Example:
      bd hooks uninstall
    """
    results = _hooks(app, to_change=True).uninstall(names)
    app.confirm(results, lambda: list(_uninstall_lines(results)) or ["No hook of bd is installed."])


@command("list", group=hooks)
def list_hooks(app: App) -> None:
    """Show which hooks are installed

    Example:
      bd hooks list
    """
    states = _hooks(app).states()
    rows = (
        [
            (hook["name"], "cyan"),
            ("installed", "green") if hook["installed"] else ("not installed", "dim"),
            (one_line(hook["path"] if hook["installed"] else hook.get("reason", "")), "dim"),
        ]
        for hook in states
    )
    app.emit(states, lambda: aligned(rows))


@command(
    group=hooks, context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}
)
@click.option(
    "--refusal-code",
    type=click.IntRange(1, 125),
    default=1,
    metavar="N",
    help="Exit with N to refuse, so that a script can tell a refusal from a crash.",
)
@click.argument("name", metavar="HOOK")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(app: App, refusal_code: int, name: str, arguments: tuple[str, ...]) -> int:
    """Run a hook's checks, as git does

    Pass on the arguments and the input that git gave. For a hook that bd does not have, or without
    a ledger, it does nothing.

    Example:
      bd hooks run pre-commit
    """
    faults: list[CheckResult] = []
    try:
        if running.is_handled(name):
            connection = app.connect(offline=True, lock_timeout=running.LOCK_TIMEOUT)
            with CommitChecks(connection) as tracker:
                faults = running.HOOKS[name](tracker, arguments)
    except NoLedger:
        pass
    except running.TooMuchInput as error:
        app.report(error)
        return refusal_code
    except Exception as failure:
        if app.verbose or name == "pre-receive":  # a server must not take the ledger unchecked
            raise
        app.warn(f"bd skipped its {name} hook: {_cause(failure)}")
    if app.json:
        app.emit({"ok": not errors(faults), "faults": faults}, list)
    elif faults:
        _report(name, faults)
    return refusal_code if errors(faults) else 0


def _cause(failure: Exception) -> str:
    if not isinstance(failure, BdError):
        return f"{type(failure).__name__}: {failure}"
    if failure.code == "missing_object":  # as in a partial clone, where bd has not yet run
        return "Part of the ledger is not in this clone. Run `bd sync`."
    return f"{failure.message}. {failure.hint}"


def _report(name: str, faults: list[CheckResult]) -> None:
    lines = list(render.lines(faults[:_MOST_FAULTS_SHOWN], sys.stderr))
    if len(faults) > _MOST_FAULTS_SHOWN:
        lines.append(f"There are {len(faults) - _MOST_FAULTS_SHOWN:,} more.")
    if errors(faults):
        lines.append(f"bd's {name} hook refused the {'commit' if 'commit' in name else 'push'}.")
    sys.stderr.write("\n".join(lines) + "\n")


def _hooks(app: App, *, to_change: bool = False) -> Hooks:
    from bd.hooks.installing import Hooks

    if to_change:
        app.tracker.check_writable()
    return Hooks(app.tracker)


def _install_lines(results: list[Record]) -> Iterator[str]:
    for hook in results:
        name = hook["name"]
        if not hook["installed"]:
            yield printable(f"{name} is not installed, because {hook['reason']}.")
            yield printable(f"Add this to {hook['path']}:")
            yield from ["", *(f"    {line}" for line in hook["lines"]), ""]
        elif hook["changed"]:
            kept = ". The hook that was there is kept, and runs first." if "kept" in hook else ""
            yield f"Installed {name}{kept}"
        else:
            yield f"{name} is already installed"


def _uninstall_lines(results: list[Record]) -> Iterator[str]:
    for hook in results:
        if hook["changed"]:
            restored = ", and put back the hook that was there before" if hook["restored"] else ""
            yield f"Removed {hook['name']}{restored}"
        if "saved" in hook:
            yield printable(f"  It had been edited, so a copy is in {hook['saved']}")
        if hook["installed"]:
            yield printable(f"{hook['path']} runs bd's {hook['name']}. Take that out by hand.")
