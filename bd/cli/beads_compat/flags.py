"""Beads' flags, and the ways of writing them that click does not know."""

from __future__ import annotations

import os
import re
import sys
from itertools import islice

import click

from bd.cli import streams

_ARGUMENT = "ARGUMENT"  # the flag's value is a plain argument here
# In these tables, "" stands for a flag that is ignored, and "=" for one whose value is too.
_EVERYWHERE = {
    **dict.fromkeys(
        ("--sandbox", "--no-daemon", "--no-auto-flush", "--no-auto-import", "--no-db"), ""
    ),
    "--allow-stale": "",
    "--dolt-auto-commit": "=",
}
_TEXT = {
    **dict.fromkeys(("--body", "-m", "--message"), "--description"),
    "--acceptance-criteria": "--acceptance",
}
_LISTS = {"--no-assignee": "--unassigned", "--no-pager": "", "--flat": ""}
_BY_COMMAND = {
    "create": {**_TEXT, "--append-notes": "--notes", "--force": ""},
    "update": _TEXT,
    "close": {"-m": "--reason", "--message": "--reason"},
    "show": {"--include-dependents": "", "--include-comments": ""},
    **dict.fromkeys(("list", "count", "search"), _LISTS),
    "import": {"-i": _ARGUMENT, "--input": _ARGUMENT, "--resolve-collisions": ""},
    "sync": {"-m": "=", "--message": "=", "--no-git-history": ""},
    "init": dict.fromkeys(
        ("--skip-hooks", "--skip-merge-driver", "--skip-agents", "--non-interactive"), ""
    ),
    "prime": {"--stealth": "", "--mcp": ""},
    "doctor": {"--check": "=", "--yes": "", "-y": ""},
    "info": {"--schema": ""},
}
# Where clients put free text, without `--` in front, even if it starts with a dash.
_TEXT_PLACES = {"create": 0, "q": 0, "remember": 0, "search": 0, "comment": 1, "note": 1}
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_AGENT_MODE_LIMIT = "20"
_UNCUT = {"--all", "--ids"}
# Stands for the id that a person at a terminal left out. No command line can hold it.
LAST_TOUCHED = "\0"


def respell(context: click.Context, arguments: list[str]) -> list[str]:
    """The arguments of the context's command as click reads them."""
    command = context.command
    name = (command.name or "") if context.parent and not context.parent.parent else ""
    options = {
        spelling: parameter
        for parameter in command.get_params(context)
        if isinstance(parameter, click.Option)
        for spelling in (*parameter.opts, *parameter.secondary_opts)
    }
    renames = _renames(name)
    spelled: list[str] = []
    places: list[int] = []  # of the arguments among the flags
    words = iter(arguments)
    for word in words:
        flag, has_value, value = word.partition("=")
        flag = renames.get(flag, flag)
        if word == "--":
            return [*spelled, word, *words]
        # The value of a view is itself made of flags.
        is_view = command.name == "set" and len(places) == 1 and spelled[-1].startswith("views.")
        if not word.startswith("-") or (
            flag not in options and (is_view or _is_text(name, word, arguments, options))
        ):
            places.append(len(spelled))
            spelled.append(word)
            if not context.allow_interspersed_args:
                return [*spelled, *words]
        elif flag in ("", "=", _ARGUMENT):
            given = [value] if has_value else list(islice(words, 1 if flag else 0))
            spelled += given if flag == _ARGUMENT else []
        elif flag not in options:
            spelled.append(word)
        elif options[flag].is_flag:
            spelled += _switch(options[flag], flag, value if has_value else "true")
        else:
            spelled += [flag, *([value] if has_value else islice(words, 1))]
    if any(spelled[place].startswith("-") and spelled[place] != "-" for place in places):
        flags = [word for place, word in enumerate(spelled) if place not in places]
        spelled = [*flags, "--", *(spelled[place] for place in places)]
    if name == "list" and os.environ.get("BD_AGENT_MODE") == "1" and _UNCUT.isdisjoint(spelled):
        return ["--limit", _AGENT_MODE_LIMIT, *spelled]
    if name in ("update", "close") and not places and streams.is_terminal(sys.stdin):
        return [LAST_TOUCHED, *spelled]
    return spelled


def _renames(command: str) -> dict[str, str]:
    return _EVERYWHERE | _BY_COMMAND.get(command, {})


def _switch(option: click.Option, flag: str, value: str) -> list[str]:
    if _TRUTH.get(value.lower()):
        return [flag]
    if value.lower() not in _TRUTH:
        raise click.UsageError(f"{flag} is true or false, not {value!r}.")
    return option.secondary_opts[:1] if flag in option.opts else option.opts[:1]


def _is_text(name: str, word: str, arguments: list[str], options: dict[str, click.Option]) -> bool:
    if word == "-":
        return True
    if name not in _TEXT_PLACES or word.partition("=")[0] in _renames(name):
        return False
    there, following, *_ = [*arguments[_TEXT_PLACES[name] :], "-", "-"]
    is_in_place = there == word and following.startswith("-")
    if is_in_place and " " in word:
        return True
    if (short := options.get(word[:2])) and not (word[2] == " " or (short.is_flag and " " in word)):
        return False  # as in -p1
    is_title = name == "create" and is_in_place and following in ("-p", "-t")
    return is_title or not re.fullmatch(r"--?[A-Za-z][\w-]*(=.*)?", word, re.DOTALL)
