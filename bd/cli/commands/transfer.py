"""Import and export."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from bd.cli import inputs, options, streams
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import imports
from bd.errors import UsageError
from bd.formats.interchange import (
    DATE_ORDERS,
    EXPORT_FORMATS,
    IMPORT_FORMATS,
    MAX_IMPORT_BYTES,
    SPLIT_THE_FILE,
    format_for,
)
from bd.formats.plans import JSON_KINDS, MARKDOWN_KINDS
from bd.model.text import printable, quoted
from bd.model.values import Record


@command("import")
@click.argument("file", metavar="[PATH]", required=False)
@click.option(
    "--format",
    type=click.Choice((*IMPORT_FORMATS, *JSON_KINDS, *MARKDOWN_KINDS)),
    help="Default: detected from the content.",
)
@click.option("--date-order", type=click.Choice(DATE_ORDERS), help="How a CSV writes 01/02/2026.")
@click.option(
    "--encoding", metavar="NAME", help="For a file that is not Unicode, as in cp1252 from Excel."
)
@click.option(
    "--map",
    "pairs",
    metavar="HEADING=FIELD",
    multiple=True,
    help="Name a CSV column's field, or translate a word: Fertig=status:closed.",
)
@click.option("--plan", metavar="NAME", help="Know the plan by this name, and not by its content.")
@click.option("--not-a-secret", is_flag=True, help="Every credential in the file is an example.")
@options.dry_run
def import_file(app: App, file: str | None, pairs: tuple[str, ...] | None, **settings: Any) -> None:
    """Bring in a plan, or issues from beads, GitHub or CSV

    It reads the plans of task-master, ralph, spec-kit, Kiro and Backlog.md (a folder), and any
    Markdown checklist. It knows the CSV of Jira, GitLab, Linear, Asana, Trello, Redmine and Azure
    DevOps. It is one commit, all or nothing. Importing again brings in what changed, and keeps
    what was done here. PATH may be - for stdin. With neither a path nor a pipe, it reads
    .beads/issues.jsonl.

    Example:
      bd import specs/001-login/tasks.md --dry-run
      bd import .beads/issues.jsonl
    """
    mapping = dict(map(_pair, pairs or ()))
    if file and file != inputs.STDIN and os.path.isdir(file):
        for_folders = {name: settings.pop(name) for name in ("plan", "not_a_secret", "dry_run")}
        if mapping or any(settings.values()):
            raise UsageError(
                "--format, --map, --encoding and --date-order are for files", "Leave them out."
            )
        report = app.tracker.import_folder(file, **for_folders)
    else:
        file, data = _input(app, file)
        report = app.tracker.import_data(
            data, source=inputs.source_name(file), mapping=mapping, **settings
        )
    app.confirm(report, lambda: imports.summary(report, show_all=app.verbose))


def _input(app: App, file: str | None) -> tuple[str, bytes]:
    is_piped = file is None and not streams.is_terminal(sys.stdin)
    if is_piped and (data := inputs.read_bytes(inputs.STDIN, MAX_IMPORT_BYTES, SPLIT_THE_FILE)):
        return inputs.STDIN, data
    file = beads_file(app) if file is None else file
    return file, inputs.read_bytes(file, MAX_IMPORT_BYTES, SPLIT_THE_FILE)


def _pair(text: str) -> tuple[str, str]:
    name, _, meaning = text.rpartition("=")
    if not name.strip():
        raise UsageError(f"--map {quoted(text)} is not HEADING=FIELD", 'Write --map "Titel=title".')
    return name, meaning


def beads_file(app: App) -> str:
    if path := app.tracker.beads_export():
        return os.path.relpath(path)
    raise UsageError("There is no .beads/issues.jsonl to import", "Run `bd import FILE`.")


@command()
@options.issue(metavar="[ID]", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write to FILE. Default: stdout.")
@click.option(
    "--format", type=click.Choice(EXPORT_FORMATS), help="Default: by FILE's name, or jsonl."
)
@click.option("--all", "everything", is_flag=True, help="Also deleted issues and memories.")
@click.option("--include-memories", is_flag=True, help="Also memories.")
@options.list_filters
def export(
    app: App,
    reference: str | None,
    output: str | None,
    format: str | None,
    everything: bool,
    include_memories: bool,
    **filters: Any,
) -> None:
    """Write the issues as beads JSONL, CSV or Markdown

    With an id, it writes that issue and all below it.

    Example:
      bd export --all -o issues.jsonl
      bd export --type bug --status open -o bugs.csv
    """
    format = format or format_for(output or "")
    contents: Record = {
        "include_deleted": everything,
        "include_memories": everything or include_memories,
        "where": options.as_filter(filters),
        "within": reference,
    }
    if output is not None and output != inputs.STDIN:
        app.tracker.export_to(output, format, **contents)
        app.confirm({"path": output, "format": format}, lambda: [f"Exported to {output}"])
        return
    pieces = app.tracker.export(format, **contents)
    if streams.is_terminal(sys.stdout):
        sys.stdout.writelines(map(printable, pieces))
    else:
        sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
