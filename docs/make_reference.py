"""Writes the two references, of the commands and of the Python API, from the code itself."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from bd import Filter, Tracker
from bd.cli.registry import SECTIONS, cli
from bd.model.config import SETTINGS
from bd.model.edits import IssueFields

FOLDER = Path(__file__).parent
MARK = "<!-- `make docs` writes what follows. -->\n"


def pages() -> dict[Path, str]:
    """The whole text that each page should have."""
    parts = {FOLDER / "commands.md": _commands(), FOLDER / "python-api.md": _api()}
    return {
        path: path.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"
        for path, lines in parts.items()
    }


def _commands() -> Iterator[str]:
    root = click.Context(cli, info_name="bd")
    yield from ["", "## Options of every command", *_options(cli, root, skip=("--help",))]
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
    yield from _options(command, context, skip=("--help", "--json"))
    yield from ["", "```text", *(line.strip() for line in example.strip().splitlines()), "```"]
    for inner_name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _command(inner, inner_name, context)


def _options(command: click.Command, context: click.Context, skip: tuple[str, ...]) -> list[str]:
    options = [it for it in command.params if isinstance(it, click.Option)]
    options = [it for it in options if not set(it.opts) & set(skip)]
    records = [(row[0], it.help) for it in options if (row := it.get_help_record(context))]
    rows = ["| `{}` | {} |".format(*(cell.replace("|", "\\|") for cell in row)) for row in records]
    return ["", "| Option | |", "|---|---|", *rows] if rows else []


def _api() -> Iterator[str]:
    yield from ["", "## Fields and filters", ""]
    yield f"`create` and `update` take these `fields`: {_names(IssueFields.__annotations__)}."
    yield from ["", f"A `Filter` takes these, by keyword: {_names(Filter._fields)}."]
    yield from ["", "## Methods", "", "| Method | |", "|---|---|"]
    for name, method in inspect.getmembers(Tracker, inspect.isfunction):
        if not name.startswith("_"):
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
