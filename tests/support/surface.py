"""What programs can rely on, each fact as one line of text."""

import inspect
import json
import re
import shlex
from pathlib import Path

import anyio
import click

import bd
from bd import errors
from bd.cli import beads_compat
from bd.cli.beads_compat import flags
from bd.cli.commands import beads
from bd.cli.registry import cli
from bd.mcp.server import build_server
from bd.model.edits import IssueFields
from bd.web.routes import make_app
from bd.web.site import Site

# Between them these give every command's JSON. Each runs on what the earlier ones left.
SCRIPT = """
init; version; where; info; quickstart; config set claims.lease 2h; config get prefix; config list
create Epic --id bd-epic -t epic; q Quick; create A --id bd-a --parent epic -l x -d Text -e 5
create B --id bd-b --parent epic --blocked-by a; create C --id bd-c --gate; create D --id bd-d
dep add d c; dep list d; dep tree d; dep cycles; deps d; dep remove d c
label add a y; label list a; label list-all; label remove a y
comment a Seen; comments a; note a Noted; update a -p 1; defer d --until +1d; undefer d
ready; ready --summary; list; search Text; blocked; stale --days 0; count; count --by-status; stats
order; critical-path; bottlenecks; graph; epic status; orphans --no-project
sync; next; renew; release a --note Yours; claim a; status; show a; reclaim
escalate d --reason Why; mark closed a --response Done; reopen a; close a; undo; history a
delete d; delete d --force; conflicts; epic close-eligible --dry-run
dispatch c; take c; plan c Steps --scope src; plan c; reject c --reason No --actor bob
approve c --actor bob; stage c testing; checkpoint c; land c --allow-empty; show c
commits b; orphans; verify; hooks install; hooks list; hooks uninstall
remember Note --key k; memories; recall k; prime; forget k; setup agents
export -o all.jsonl; import all.jsonl; doctor; show nothing
"""
# The keys of these are data.
_OPEN_ENDED = ("memories", "changes", "by_status")

_GLOBAL = {option.name for option in cli.params}


def of(ana):
    """`ana` is a clone with a remote and an empty ledger."""
    return {
        *_command_line(cli, "bd"),
        *_hidden_spellings(),
        *_library(),
        *_words_in_source(),
        *_servers(ana),
        *_json_keys(ana),
    }


def _command_line(command, path):
    context = click.Context(command)
    yield f"command {path}"
    for option in command.params:
        if isinstance(option, click.Option) and not (
            option.hidden and option.name in _GLOBAL and path != "bd"
        ):
            value = "" if option.is_flag else " VALUE"
            yield from (
                f"flag {path} {name}{value}" for name in option.opts + option.secondary_opts
            )
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _command_line(command.get_command(context, name), f"{path} {name}")


def _hidden_spellings():
    yield from (f"alias {name}" for name in beads_compat.ALIASES)
    yield from (f"synonym {' '.join(words)}" for words in beads_compat._SYNONYMS)
    for name in ["", *flags._BY_COMMAND]:
        yield from (
            f"hidden flag {name or 'bd'} {flag}"
            for flag in flags._BY_COMMAND.get(name, flags._EVERYWHERE)
        )
    for name in ("sync", "ready", "init", "doctor", "migrate", "hook", "merge", "help"):
        yield from _command_line(beads.find(name), f"beads' {name}")


def _words_in_source():
    """Codes are passed as arguments and variables are read where needed, so no table has them."""
    source = "".join(path.read_text("utf-8") for path in Path(bd.__file__).parent.rglob("*.py"))
    codes = re.findall(r'(?:\bcode ?= ?|check_(?:error|warning)\(\s*)"(\w+)"', source)
    yield from (f"code {code}" for code in codes)
    yield from (f"variable {name}" for name in re.findall(r'"((?:BD|BEADS)_[A-Z_]+)"', source))


def _servers(ana):
    for tool in anyio.run(build_server(ana.tracker).list_tools):
        yield " ".join(
            [f"tool {tool.name} requires", ", ".join(tool.input_schema.get("required", ()))]
        ).strip()
        yield from (f"tool {tool.name}: {name}" for name in tool.input_schema["properties"])
    for route in make_app(Site(ana.tracker)).routes:
        yield from (f"route {method} {route.path}" for method in getattr(route, "methods", ["GET"]))


def _library():
    yield from (f"name bd.{name}" for name in bd.__all__ if hasattr(bd, name))
    yield from (f"filter {name}" for name in bd.Filter._fields)
    yield from (f"field {name}" for name in IssueFields.__annotations__)
    for made in (
        bd.Page([], {}),
        bd.Closed([], []),
        bd.Deleted([], 0),
        bd.Ordering([], [], []),
        bd.Observer(),
    ):
        names = (name for name in set(dir(made)) - set(dir([])) if not name.startswith("_"))
        yield from (f"attribute {type(made).__name__}.{name}" for name in names)
    for name, kind in inspect.getmembers(errors, inspect.isclass):
        for base in kind.__mro__[1:-2]:
            yield f"error {name} is {base.__name__}, code {kind.code}, exit {kind.exit_code}"
    for name, member in inspect.getmembers(bd.Tracker):
        if name == "__init__" or not name.startswith("_"):
            yield f"method {name}"
            if callable(member):
                yield from _parameters(name, inspect.signature(member).parameters.values())


def _parameters(method, parameters):
    required = []
    for position, it in enumerate(parameters):
        place = position if it.kind is it.POSITIONAL_OR_KEYWORD else it.kind.description
        default = "Filter()" if it.default == bd.Filter() else repr(it.default)
        if it.default is it.empty:
            required += [it.name] * (it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD))
        if position:
            yield f"method {method}: {it.name} ({place})" + f" = {default}" * (
                it.default is not it.empty
            )
    yield f"method {method} requires {', '.join(required)}"


def _json_keys(ana):
    ana.commit("Begin\n\nRefs: bd-b")
    for line in SCRIPT.strip().replace("\n", "; ").split("; "):
        result = ana.bd(*shlex.split(line), "--json", code=int(line == "show nothing"))
        paths = _paths(json.loads(result.out or result.err), "", line in _OPEN_ENDED)
        yield from (f"json {line}: {path}" for path in paths)


def _paths(value, path, is_open_ended):
    if isinstance(value, dict) and not is_open_ended:
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{key}", key in _OPEN_ENDED)
    elif isinstance(value, list) and value:
        for inner in value:
            yield from _paths(inner, f"{path}[]", False)
    else:
        yield f"{path} {type(value).__name__}".strip()
