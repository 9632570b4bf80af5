"""Beads' flags, and the ways of writing them that click does not know."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from itertools import islice

import click

from bd.cli import streams

_ARGUMENT = "ARGUMENT"  # the flag's value is a plain argument here


def _ignored(flags: str) -> dict[str, str]:
    """Table entries that ignore these flags. One that ends in = has a value, also ignored."""
    return {flag.rstrip("="): "=" * flag.endswith("=") for flag in flags.split()}


# These tables map a flag of beads to bd's name for it. "" means that the flag is ignored, and "="
# that the flag and its value are.
_EVERYWHERE = _ignored(
    "--sandbox --no-daemon --no-auto-flush --no-auto-import --no-db --allow-stale --no-color "
    "--dolt-auto-commit= --ignore-schema-skew --profile --cpu-profile --mem-profile="
)
_TEXT = {
    **dict.fromkeys(("--body", "-m", "--message"), "--description"),
    "--acceptance-criteria": "--acceptance",
    "--allow-empty-description": "",
}
_METADATA = dict.fromkeys(("--metadata-field", "--has-metadata-key"), "--metadata")
_LISTS = {
    **_METADATA,
    "--no-assignee": "--unassigned",
    "--title-contains": "--title",
    **_ignored(
        "--no-pager --flat --long --skip-labels --no-pinned "
        "--include-ephemeral --include-gates --include-infra --include-templates"
    ),
}
_TOTALS = _ignored("--all --no-activity --no-blocked")
_BY_COMMAND = {
    "create": {**_TEXT, "--append-notes": "--notes", "--force": ""},
    "update": {**_TEXT, "--session": "="},
    "close": {"-m": "--reason", "--message": "--reason", "--session": "="},
    "show": {
        "--id": _ARGUMENT,
        "--long": "--full",
        **_ignored("--include-dependents --include-comments --brief-deps --local-time"),
    },
    "comments": _ignored("--local-time"),
    "edit": _ignored("--title --description --design --notes --acceptance"),
    "list": {**_LISTS, "--pretty": "--tree"},
    "count": _LISTS,
    "search": {**_LISTS, "--query": _ARGUMENT},
    "ready": {**_METADATA, **_ignored("--plain --pretty")},
    "status": _TOTALS,
    "stats": {**_TOTALS, "--assigned": "--assignee=me"},
    "history": _ignored("--events"),
    "orphans": _ignored("--details"),
    "duplicates": _ignored("--dry-run"),
    "graph": {"--dot": "--format=dot", **_ignored("--all --box --compact --open")},
    "dep add": _ignored("--no-cycle-check"),
    "dep tree": {"--reverse": "--direction=up", "--depth": "--max-depth"},
    "import": {"-i": _ARGUMENT, "--input": _ARGUMENT, "--resolve-collisions": ""},
    "export": _ignored("--include-infra"),
    "sync": _ignored("-m= --message= --no-git-history --attempts= --no-adopt -y --yes"),
    "init": _ignored(
        "--skip-hooks --skip-merge-driver --skip-agents --non-interactive --init-if-missing "
        "--setup-exclude"
    ),
    "prime": _ignored("--stealth --mcp --memories-only --max-memories= --max-memory-chars="),
    "doctor": _ignored("--check= --yes -y --agent --deep --check-health"),
    "hooks install": _ignored("--chain"),
    "config set": _ignored("--force-git-tracked"),
    "completion": _ignored("--no-descriptions"),
    "info": _ignored("--schema"),
}
# The position at which beads' clients put free text. They put no `--` before it, even if it starts
# with a dash.
_TEXT_PLACES = {"create": 0, "q": 0, "remember": 0, "search": 0, "comment": 1, "note": 1}
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_AGENT_MODE_LIMIT = "20"
_UNCUT = {"--all", "--ids"}
# Stands for the id that a person at a terminal left out. No command line can hold it.
LAST_TOUCHED = "\0"


def respell(context: click.Context, arguments: list[str]) -> list[str]:
    """Rewrite the arguments of the context's command into a form that click reads."""
    name = path_of(context)
    options = {
        spelling: parameter
        for parameter in context.command.get_params(context)
        if isinstance(parameter, click.Option)
        for spelling in (*parameter.opts, *parameter.secondary_opts)
    }
    renames = _renames(name)
    spelled: list[str] = []
    places: list[int] = []  # the positions in `spelled` of the words that are not flags
    words = iter(arguments)
    for word in words:
        flag = word.partition("=")[0]
        flag = renames.get(flag, flag)
        if word == "--":
            return [*spelled, word, *words]
        # The value of a view is itself made of flags.
        is_view = name == "config set" and len(places) == 1 and spelled[-1].startswith("views.")
        if not word.startswith("-") or (
            flag not in options and (is_view or _is_text(name, word, arguments, options))
        ):
            places.append(len(spelled))
            spelled.append(word)
            if not context.allow_interspersed_args:
                return [*spelled, *words]
        else:
            spelled += _respell_flag(word, flag, options.get(flag), words)
    return _completed(name, spelled, places)


def _respell_flag(
    word: str, flag: str, option: click.Option | None, rest: Iterator[str]
) -> list[str]:
    """`flag` is bd's name for the typed `word`. A separate value is taken from `rest`."""
    _, has_value, value = word.partition("=")
    if flag in ("", "=", _ARGUMENT):
        given = [value] if has_value else list(islice(rest, 1 if flag else 0))
        return given if flag == _ARGUMENT else []
    if "=" in flag:  # a switch in beads, and one value of an option in bd
        return [flag] if _TRUTH.get(value.lower() or "true") else []
    if option is None:
        return [word]
    if option.is_flag:
        return _switch(option, flag, value if has_value else "true")
    return [flag, *([value] if has_value else islice(rest, 1))]


def _completed(name: str, spelled: list[str], places: list[int]) -> list[str]:
    """Put `--` before arguments that look like flags, and add the defaults that beads has."""
    if any(spelled[place].startswith("-") and spelled[place] != "-" for place in places):
        flags = [word for place, word in enumerate(spelled) if place not in places]
        spelled = [*flags, "--", *(spelled[place] for place in places)]
    if name == "list" and os.environ.get("BD_AGENT_MODE") == "1" and _UNCUT.isdisjoint(spelled):
        return ["--limit", _AGENT_MODE_LIMIT, *spelled]
    if name in ("update", "close") and not places and streams.is_terminal(sys.stdin):
        return [LAST_TOUCHED, *spelled]
    return spelled


def path_of(context: click.Context) -> str:
    """The command's own name after `bd`, as in `dep add`."""
    above = path_of(context.parent) if context.parent else None
    return "" if above is None else f"{above} {context.command.name}".strip()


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
