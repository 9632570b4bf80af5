"""The entry point, and the one place where errors become messages and exit codes."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from bd.cli import streams
from bd.cli.app import App
from bd.cli.registry import BROKEN_PIPE, cli
from bd.errors import BdError, UsageError

INTERRUPTED = 130
INTERNAL_ERROR = 70
# Flags that people guess, by command.
_MEANT = {
    ("review", "--reject"): 'To send a change back, run `bd reject ID --reason "Why"`.',
    ("review", "--approve"): "Run `bd review ID --accept`.",
}


def run_and_exit() -> None:
    with streams.blocking():
        streams.prepare()
        status = main(sys.argv[1:])
        with suppress(OSError, ValueError):
            sys.stderr.flush()
    os._exit(status)  # the interpreter's teardown would take a tenth of a read's time


def main(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code."""
    app = App(wants_json="--json" in arguments or "--json=true" in arguments)
    try:
        with app.delivery:
            try:
                status = _dispatch(app, list(arguments))
            except BdError as error:
                app.report(error)
                status = error.exit_code
            if status == BROKEN_PIPE:
                raise BrokenPipeError
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        return BROKEN_PIPE
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except OSError as error:
        app.report(BdError(str(error), "Check the path, its permissions and the free space."))
        return 1
    except Exception as error:
        if app.verbose:
            raise
        hint = "This is a fault in bd. Run the command again with -v, and report what it prints."
        app.report(BdError(f"{type(error).__name__}: {error}", hint, code="internal"))
        return INTERNAL_ERROR
    finally:
        app.close()


def _dispatch(app: App, arguments: list[str]) -> int:
    try:
        status = cli.main(arguments, prog_name="bd", standalone_mode=False, obj=app)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        if context and (refusal := _beads_only(context, error, arguments)):
            raise refusal from None
        hint = f"Run `{context.command_path if context else 'bd'} --help`."
        if context and isinstance(error, click.NoSuchOption):
            hint = _MEANT.get((context.command.name or "", error.option_name), hint)
        raise UsageError(error.format_message(), hint) from None
    except SystemExit as stop:  # click leaves this way after a broken pipe or a completion
        return stop.code if isinstance(stop.code, int) else 1
    return status if isinstance(status, int) else 0


def _beads_only(
    context: click.Context, error: click.ClickException, arguments: list[str]
) -> BdError | None:
    from bd.cli.beads_compat import flags, nearest

    words = (
        [error.option_name]
        if isinstance(error, click.NoSuchOption)
        else [it for it in arguments if not it.startswith("-")]
    )
    return nearest.for_words(flags.path_of(context), words)
