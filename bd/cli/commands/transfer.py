"""Import and export."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from bd.cli import inputs, options, streams
from bd.cli.app import App
from bd.cli.command import command
from bd.errors import UsageError
from bd.formats.interchange import (
    DATE_ORDERS,
    EXPORT_FORMATS,
    IMPORT_FORMATS,
    MAX_IMPORT_BYTES,
    SPLIT_THE_FILE,
    format_for,
)
from bd.model.text import counted, listed, one_line, printable, quoted
from bd.model.values import Record
from bd.tracker.transfer.report import ImportReport

_MOST_NOTES_SHOWN = 20
_MOST_HEADINGS_SHOWN = 30


@command("import")
@click.argument("file", required=False)
@click.option(
    "--format", type=click.Choice(IMPORT_FORMATS), help="Default: detected from the content."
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
@click.option("--not-a-secret", is_flag=True, help="Every credential in the file is an example.")
@options.dry_run
def import_file(app: App, file: str | None, pairs: tuple[str, ...] | None, **settings: Any) -> None:
    """Bring in issues from beads, GitHub or CSV

    It is one commit, all or nothing, and importing again changes nothing. FILE may be - for stdin.
    With neither a file nor a pipe, it reads .beads/issues.jsonl. It knows the CSV of Jira, GitLab,
    Linear, Asana, Trello, Redmine and Azure DevOps, and says what each column became.

    Example:
      bd import .beads/issues.jsonl --dry-run
    """
    mapping = dict(map(_pair, pairs or ()))
    is_piped = file is None and not streams.is_terminal(sys.stdin)
    if is_piped and (data := inputs.read_bytes(inputs.STDIN, MAX_IMPORT_BYTES, SPLIT_THE_FILE)):
        file = inputs.STDIN
    else:
        file = beads_file(app) if file is None else file
        data = inputs.read_bytes(file, MAX_IMPORT_BYTES, SPLIT_THE_FILE)
    report = app.tracker.import_data(
        data, source=inputs.source_name(file), mapping=mapping, **settings
    )
    app.confirm(report, lambda: _import_lines(report, show_all=app.verbose))


def _pair(text: str) -> tuple[str, str]:
    name, _, meaning = text.rpartition("=")
    if not name.strip():
        raise UsageError(f"--map {quoted(text)} is not HEADING=FIELD", 'Write --map "Titel=title".')
    return name, meaning


def beads_file(app: App) -> str:
    if path := app.tracker.beads_export():
        return os.path.relpath(path)
    raise UsageError("There is no .beads/issues.jsonl to import", "Run `bd import FILE`.")


def _import_lines(report: ImportReport, *, show_all: bool) -> Iterator[str]:
    keys = ("created", "updated", "skipped", "repaired")
    counts = [f"{report.get(key):,} {key}" for key in keys]
    counts += [counted(report["memories"], "memory", "memories")] if report["memories"] else []
    verb = "Would import" if report.get("dry_run") else "Imported"
    yield f"{verb} {one_line(report['source'])} ({report['format']}): {', '.join(counts)}"
    yield from _column_lines(report, show_all)
    if names := report["conflicted"]:
        amount = counted(len(names), "issue")
        yield f"  conflicts in {amount} ({listed(names, 3)}); see `bd conflicts`"
    if edges := [f"{it['issue_id']} → {it['depends_on_id']}" for it in report["dangling"]]:
        amount = counted(len(edges), "dependency", "dependencies")
        yield f"  {amount} on a missing issue, which blocks nothing: {one_line(listed(edges, 3))}"
    notes = [f"kept {reason}" for reason in report["kept"]] + report["repairs"]
    shown = notes if show_all else notes[:_MOST_NOTES_SHOWN]
    yield from (f"  {one_line(note)}" for note in shown)
    if len(shown) < len(notes):
        yield f"  and {len(notes) - len(shown):,} more, which -v or --json shows"


def _column_lines(report: ImportReport, show_all: bool) -> Iterator[str]:
    columns = [(one_line(it["heading"], 60), it["field"]) for it in report["columns"]]
    if read := [
        name if name == it else f"{name} → {it}" for name, it in columns if it != "metadata"
    ]:
        yield f"  columns{' of ' + report['tool'] if report['tool'] else ''}: {', '.join(read)}"
    if rest := [name for name, field in columns if field == "metadata" and name != field]:
        names = listed(rest, len(rest) if show_all else _MOST_HEADINGS_SHOWN)
        yield f'  to metadata (--map "HEADING=FIELD" changes that): {names}'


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
