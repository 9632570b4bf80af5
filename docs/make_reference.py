"""Writes the two references, of the commands and of the Python API, from the code itself."""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import click

import bd
from bd import Filter, Tracker
from bd.cli import inputs, options
from bd.cli.registry import SECTIONS, cli
from bd.model.config import SETTINGS
from bd.model.edits import IssueFields

FOLDER = Path(__file__).parent
MARK = "<!-- `make docs` writes what follows. -->\n"

# The methods that most programs need, which the API's page shows first.
EVERYDAY = """
    init create create_plan get show list ready blocked search count
    update comment label add_dependency remove_dependency defer close reopen
    next claim renew release held escalate answer
    sync status history changes undo
"""
# The heading for the methods of each folder or module of bd/tracker/.
SUBJECTS = {
    "Issues and memories": ("issues",),
    "Claims and questions": ("claims",),
    "Dependencies and the graph": ("graph",),
    "Dispatch, plans and reviews": ("gates",),
    "Pull requests": ("forge",),
    "Code commits and hooks": ("code",),
    "Sync, conflicts and peers": ("sharing",),
    "Import and export": ("transfer",),
    "Reports": ("reports",),
    "Settings and set-up": ("settings", "setup", "doctor"),
    "The tracker itself": ("base",),
}


def pages() -> dict[Path, str]:
    """The whole text that each page should have."""
    parts = {FOLDER / "commands.md": _commands(), FOLDER / "python-api.md": _api()}
    return {
        path: path.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"
        for path, lines in parts.items()
    }


def _commands() -> Iterator[str]:
    root = click.Context(cli, info_name="bd")
    yield from ["", "## Options of every command", *_table(_rows(cli, skip=("--help",)))]
    for heading, rows in _shared_options().items():
        yield from ["", f"## {heading}", *_table(rows)]
    for heading, modules in SECTIONS.items():
        yield from ["", f"## {heading}"]
        for name in " ".join(modules.values()).split():
            yield from _command(cli.get_command(root, name), name, root)
    yield from ["", "## Settings", "", "These are shared through the ledger: `bd config set`.", ""]
    yield from ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, setting in SETTINGS.items():
        default = "" if setting.default == [] else f"`{str(setting.default).lower()}`"
        yield f"| `{key}` | {default} | {setting.meaning} |"


def _command(command: click.Command, name: str, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, info_name=name, parent=parent)
    text = inspect.cleandoc(command.help or "").replace("\b\n", "")
    words, _, example = text.partition("Example:")
    summary, _, rest = words.strip().partition("\n")
    usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    path = (
        f"{parent.info_name} {name}" if parent.parent is None else f"bd {parent.info_name} {name}"
    )
    yield from ["", f"### {' '.join([path, *usage])}", ""]
    yield " ".join([f"{summary}.", *rest.split()])
    yield from _own_options(command)
    yield from ["", "```text", *(line.strip() for line in example.strip().splitlines()), "```"]
    for inner_name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _command(inner, inner_name, context)


def _shared_options() -> dict[str, list[str]]:
    """By heading, the rows that many commands have, which the page lists once."""
    common = _rows_added_by(options.filters)
    further = [row for row in _rows_added_by(options.list_filters) if row not in common]
    fields = _rows_added_by(inputs.field_options)
    return {"Common filters": common, "Further filters": further, "Field options": fields}


def _own_options(command: click.Command) -> list[str]:
    """The command's table, with a link in place of each set of shared options that it has."""
    rows, links = _rows(command, skip=("--help", "--json")), []
    for heading, shared in _shared_options().items():
        if set(shared) <= set(rows):
            rows = [row for row in rows if row not in shared]
            links.append(f"[{heading.lower()}](#{heading.lower().replace(' ', '-')})")
    return [*_table(rows), *(["", f"It takes the {' and '.join(links)}."] if links else [])]


def _rows_added_by(decorator: Callable[[click.Command], click.Command]) -> list[str]:
    # Decorators apply from the last to the first, and each appends its option.
    return _rows(decorator(click.Command("example")))[::-1]


def _rows(command: click.Command, skip: tuple[str, ...] = ()) -> list[str]:
    context = click.Context(command)
    shown = [it for it in command.params if isinstance(it, click.Option)]
    shown = [it for it in shown if not set(it.opts) & set(skip)]
    records = [(row[0], it.help) for it in shown if (row := it.get_help_record(context))]
    return ["| `{}` | {} |".format(*(cell.replace("|", "\\|") for cell in row)) for row in records]


def _table(rows: list[str]) -> list[str]:
    return ["", "| Option | |", "|---|---|", *rows] if rows else []


def _api() -> Iterator[str]:
    everyday = EVERYDAY.split()
    yield from ["", "## Everyday methods", *_method_table(everyday)]
    yield from ["", "## Fields and filters", ""]
    yield f"`create` and `update` take these `fields`: {_names(IssueFields.__annotations__)}."
    yield from ["", f"A `Filter` takes these, by keyword: {_names(Filter._fields)}."]
    for heading, names in _methods_by_subject().items():
        yield from ["", f"## {heading}"]
        if above := [name for name in everyday if name in names]:
            yield from ["", f"See also the [everyday methods](#everyday-methods) {_names(above)}."]
        yield from _method_table([name for name in names if name not in everyday])
    exported = sorted(bd.__all__, key=str.lower)
    yield from ["", "## Exported names", "", f"`bd` exports {_names(exported)}."]


def _methods_by_subject() -> dict[str, list[str]]:
    """Every public method. One from a part that SUBJECTS lacks raises KeyError."""
    heading_of = {part: heading for heading, parts in SUBJECTS.items() for part in parts}
    found: dict[str, list[str]] = {heading: [] for heading in SUBJECTS}
    for name, method in inspect.getmembers(Tracker, inspect.isfunction):
        if not name.startswith("_"):
            found[heading_of[method.__module__.split(".")[2]]].append(name)
    return found


def _method_table(names: list[str]) -> Iterator[str]:
    yield from ["", "| Method | |", "|---|---|"]
    for name in names:
        method = getattr(Tracker, name)
        yield f"| `{name}{_signature(method)}` | {' '.join(inspect.getdoc(method).split())} |"


def _names(names: object) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _signature(method: object) -> str:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return re.sub(r"Filter\(.*?=None\)", "Filter()", str(inspect.Signature(bare)))


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, encoding="utf-8")
