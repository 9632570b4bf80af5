"""Text and files that the user hands over, and the options that set an issue's fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from bd.cli import streams
from bd.cli.app import App
from bd.cli.command import Command
from bd.cli.options import stacked, words_or_none
from bd.errors import InvalidDocument, InvalidInput, UsageError, locating
from bd.formats.decoding import decode, read_limited
from bd.model import times
from bd.model.text import quoted
from bd.model.values import MAX_FILE_BYTES

STDIN = "-"
_REFER_TO_IT = "A text may have 1 MiB. Keep long material in the repository and refer to it."

field_options = stacked(
    click.option("-d", "--description", metavar="TEXT", help="What and why; - reads stdin."),
    click.option(
        "--body-file", metavar="FILE", help="Read the description from FILE, or - for stdin."
    ),
    click.option("--stdin", is_flag=True, help="Read the description from stdin."),
    click.option("-p", "--priority", metavar="N", help="0 (most urgent) to 4."),
    click.option(
        "-t", "--type", "issue_type", metavar="TYPE", help="task, bug, feature, epic, chore..."
    ),
    click.option("-a", "--assignee", metavar="NAME", help="Who may claim it."),
    click.option("--design", metavar="TEXT", help="How it is to be done."),
    click.option("--design-file", metavar="FILE", help="Read the design from FILE."),
    click.option(
        "--acceptance",
        "acceptance_criteria",
        metavar="TEXT",
        help="What must be true when it is done.",
    ),
    click.option("--notes", metavar="TEXT", help="Working notes."),
    click.option(
        "-e",
        "--estimate",
        "estimated_minutes",
        metavar="TIME",
        help="How long it takes: minutes, or as in 2h.",
    ),
    click.option(
        "--due", "due_at", metavar="DATE", help="When it is due: 2027-01-31, +3d, tomorrow."
    ),
    click.option(
        "--defer", "defer_until", metavar="DATE", help="Keep it out of `ready` until DATE."
    ),
    click.option("--external-ref", metavar="REF", help="Its name in another system."),
    click.option("--spec-id", metavar="REF", help="The specification that it belongs to."),
    click.option(
        "--metadata", metavar="JSON", help="Keys of your own, or @FILE; null removes one."
    ),
    words_or_none(
        "--scope",
        metavar="GLOB",
        help="Paths it expects to change, as in src/auth/**. It does not limit commits.",
    ),
    click.option("--gate/--no-gate", "gated", default=None, help="Require an approved plan."),
)


def as_fields(options: dict[str, Any], *, replacing: bool = False) -> dict[str, Any]:
    """The Tracker's keyword arguments for the values of `field_options`."""
    fields = dict(options)
    body_file = file_or_stdin(fields.pop("body_file"), fields.pop("stdin"))
    for name, file in (("description", body_file), ("design", fields.pop("design_file"))):
        if file is not None and fields[name] is not None:
            raise UsageError(f"The {name} is given twice", "Give it as text or as a file.")
        if name == "description" and fields[name] == STDIN:
            file = STDIN
        if file is not None:
            fields[name] = read_text(file)
            if replacing and not fields[name].strip():
                # A pipe from a command that failed must not wipe what is there.
                raise InvalidInput(
                    f"The new {name} from {source_name(file)} is empty",
                    f'To clear it, use --{name} "".',
                )
    if (fields["metadata"] or "").startswith("@"):
        fields["metadata"] = read_text(fields["metadata"][1:])
    return fields


def file_or_stdin(file: str | None, stdin: bool) -> str | None:
    if stdin and file not in (None, STDIN):
        raise UsageError("The text is given twice", "Give it on stdin or as a file.")
    return STDIN if stdin else file


def as_pairs(flag: str, typed: Sequence[str]) -> dict[str, str]:
    """What a flag that takes NAME=TEXT was given."""
    for pair in typed:
        if "=" not in pair or not pair.partition("=")[0].strip():
            raise UsageError(f"{flag} {quoted(pair)} is not NAME=TEXT", f"Write {flag} team=api.")
    return {name.strip(): text for name, _, text in (pair.partition("=") for pair in typed)}


def warn_of_past_deferral(app: App, until: str | None) -> bool:
    """Say so if the date that was typed defers nothing."""
    now = app.now()
    if not until or times.parse_when(until, now) > now:
        return False
    app.warn(f"{until} has already passed, so it keeps nothing out of `ready`.")
    return True


def text_argument(words: Sequence[str], file: str | None, what: str) -> str:
    """The text that was typed, or else that of a file or of a pipe."""
    if words and file is not None:
        raise UsageError(f"The {what} is given twice", "Give it as text or as a file.")
    if words and list(words) != [STDIN]:
        return " ".join(words)
    if not words and file is None:
        raise UsageError(f"The {what} is missing", "Give its text, --file FILE, or - for stdin.")
    return read_text(STDIN if file is None else file)


def read_bytes(path: str, limit: int = MAX_FILE_BYTES, hint: str = _REFER_TO_IT) -> bytes:
    """A file, or stdin. `hint` says what to do if it holds more than `limit` bytes."""
    try:
        if path == STDIN:
            return read_limited(streams.take_stdin(), limit, hint)
        with open(path, "rb") as file:
            return read_limited(file, limit, hint)
    except InvalidDocument as error:
        raise error.located(source_name(path)) from None
    except OSError as error:
        raise InvalidInput(
            f"Cannot read {path or quoted(path)}: {error.strerror}", "Check the path."
        ) from None


def read_text(path: str, hint: str = _REFER_TO_IT) -> str:
    data = read_bytes(path, hint=hint)
    with locating(source_name(path)):
        text = decode(data)
    if "\0" in text:
        return text  # as in git, such data has no line ends to convert
    # Among other line ends, a lone carriage return is content, as in a log's progress bar.
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def source_name(path: str) -> str:
    return "stdin" if path == STDIN else path


class Launcher(Command):
    """A command that takes a program only after `--`, so that a second id is never run as one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["program"] = args[cut + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]
