"""The commands, flags, JSON keys and Python names that the manual shows exist."""

import ast
import inspect
import re
from functools import cache

import click
import pytest

import bd
from bd import errors
from bd.cli.commands import beads
from bd.cli.registry import cli

from support.manual import PAGES, ROOT, blocks, text_of

# The other pages are about the source or the past, or name what only beads has.
MANUAL = [
    it for it in PAGES if it.stem not in ("CONTRIBUTING", "CHANGELOG", "architecture", "beads")
]
# Names that belong to git, HTTP, Python and other programs.
FOREIGN = {
    "--model",
    "--fixup",
    "--slurp",
    "--squash",
    "False",
    "Host",
    "Origin",
    "SessionStart",
    "env_vars",
}


def spans(text):
    return re.findall(r"`([^`\n]+)`", re.sub(r"(?ms)^```.*?^```", "", text))


def command_lines(text):
    """The words after each `bd` that begins a command."""
    lines = [line for _, block in blocks(text, "sh|text") for line in block.splitlines()]
    lines += re.findall(r"(?m)^\$ (.*)", text)
    for line in [*spans(text), *lines]:
        bare = re.sub(r"""'[^']*'|"[^"]*"| #.*| -- .*""", " TEXT ", line)
        for words in re.findall(r"(?:^|[|(;&] ?)bd ([^|);&]*)", bare):
            yield words.replace("[", " ").replace("]", " ").split()


def flags_of(command):
    options = command.get_params(click.Context(command))
    return {name for option in options for name in (*option.opts, *option.secondary_opts)}


def subcommands(command):
    context = click.Context(command)
    names = command.list_commands(context) if isinstance(command, click.Group) else []
    return [command.get_command(context, name) for name in names]


def unknown_in(words):
    """The words of a command line that bd does not take."""
    command, known = cli, {"-h", *flags_of(cli)}
    for word in words:
        if not (isinstance(command, click.Group) and re.fullmatch("[a-z][a-z-]*", word)):
            break
        inner = command.get_command(click.Context(command), word)
        inner = inner or (beads.find(word) if word == "help" else None)
        if inner is None:
            return [word]
        command = inner
        known |= flags_of(command)
    flags = (word.partition("=")[0] for word in words if re.match("--?[a-zA-Z]", word))
    return [flag for flag in flags if flag not in known]


@cache
def all_flags():
    commands = [cli]
    for command in commands:
        commands += subcommands(command)
    return {flag for command in commands for flag in flags_of(command)}


@cache
def keys_in_source():
    """Every name that bd can give as a key or a value: whole strings, and the fields of types."""
    found = set()
    for path in (ROOT / "bd").rglob("*.py"):
        for node in ast.walk(ast.parse(text_of(path))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.add(node.value)
            elif isinstance(node, ast.ClassDef):
                found |= {it.target.id for it in node.body if isinstance(it, ast.AnnAssign)}
            elif isinstance(node, ast.arg) and path.parent.name == "mcp":  # a tool's argument
                found.add(node.arg)
    return found


@cache
def python_names():
    exported = [getattr(bd, name) for name in bd.__all__]
    results = (bd.Page([], {}), bd.Closed([], []), bd.Ordering([], [], []))
    methods = inspect.getmembers(bd.Tracker, inspect.isfunction)
    return {
        *bd.__all__,
        *vars(errors),
        *(name for it in (*exported, *results) for name in dir(it)),
        *(name for _, it in methods for name in inspect.signature(it).parameters),
    }


def unknown_names(text):
    unknown = [word for words in command_lines(text) for word in unknown_in(words)]
    for span in spans(text):
        if flag := re.match(r"--[a-z][a-z-]*", span):
            unknown += {flag[0]} - all_flags()
        elif re.fullmatch(r"([A-Z][a-z]+)+", span):
            unknown += {span} - python_names() - {"Operation"}  # a trailer of ledger commits
        elif call := re.fullmatch(r"(?:[Tt]racker\.)?(\w+)\(.*\)|[Tt]racker\.(\w+)", span):
            unknown += {call[1] or call[2]} - python_names()
        elif re.fullmatch(r"[a-z]+(_[a-z0-9]+)+|BD_[A-Z_]+|\{\w+(, \w+)+\}", span):
            unknown += set(re.findall(r"\w+", span)) - keys_in_source() - python_names()
    return [name for name in unknown if name not in FOREIGN]


@pytest.mark.parametrize("page", MANUAL, ids=lambda it: it.name)
def test_all_that_a_page_names_exists(page):
    assert unknown_names(text_of(page)) == []


def test_a_name_that_does_not_exist_is_found():
    text = """`bd frob`, `bd dep frob`, `bd show --lease 1h`, `--frob`, `Frob`, `tracker.frob()`,
    `is_frob` and `{error, frobbed}`, but not `bd next --lease 1h`, `Page`, `due_at` or `is_cut`."""
    wrong = ["frob", "frob", "--lease", "--frob", "Frob", "frob", "is_frob", "frobbed"]
    assert unknown_names(text) == wrong
