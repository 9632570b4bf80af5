"""A pool's Options, from the command line of `bd work` and from `bd.work.*` in git's config."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
from click.core import ParameterSource

from bd.cli import options
from bd.errors import InvalidInput
from bd.model.pools import CHOICES
from bd.model.text import quoted
from bd.work.options import Agent, Mode, Options, read_agent, read_timeout, read_until

# What click has parsed, by the name of each option. The words after `--` are under `program`.
_Given = dict[str, Any]

_MODES = {"merge": Mode.MERGE, "worktrees": Mode.REVIEW, "in_place": Mode.IN_PLACE}
_COMMAND = "command"  # in git's config, it stands for the words after `--`


def read(given: _Given, stored: Mapping[str, list[str]], folder: str, now: int) -> Options:
    """`stored` has the values in git's config. What was typed wins over them."""
    defaults = _defaults(stored, given)
    given = {**given, **defaults, "is_stored": bool(defaults)}
    specs, words, fallback = map(given.pop, ("agents", "program", "fallback"))
    only_merges = given["merge_accepted"] and not (specs or words or fallback)
    agents = [] if only_merges else _agents(specs, words, "program" in defaults)
    mode = _mode([mode for name, mode in _MODES.items() if given.pop(name)])
    push = _pushes(given.pop("push"), given["pr"])
    merges_on_forge = given["pr"] and mode is Mode.MERGE
    jobs, timeout, until = map(given.pop, ("jobs", "timeout", "until"))
    return Options(
        agents,
        folder,
        jobs=jobs or sum(agent.jobs or 1 for agent in agents) or 1,
        fallback=None if fallback is None else read_agent(fallback),
        until=None if until is None else read_until(until, now),
        mode=Mode.REVIEW if merges_on_forge else mode,
        merge_pull_requests=merges_on_forge,
        push=push,
        timeout=read_timeout(timeout),
        **{name: given.pop(name) for name in given.keys() & Options._fields},
        where=options.as_filter(given),
    )


def check(work: click.Command, key: str, value: str) -> None:
    """Refuse a key or a value of git's config that would stop every later `bd work`."""
    name = key.removeprefix(CHOICES).lower()
    option = _option_named(work, name)
    if not option and name != _COMMAND:
        raise InvalidInput(f"{quoted(key)} names no option of bd work", "See `bd work --help`.")
    try:
        _parsed(click.Context(work), option, [value])
    except (click.BadParameter, ValueError) as error:
        raise InvalidInput(f"{key}: {error}", "See `bd work --help`.") from None


def _defaults(stored: Mapping[str, list[str]], given: _Given) -> _Given:
    """The values in git's config for the options that the command line leaves out."""
    context, typed = click.get_current_context(), _typed(given)
    found: _Given = {}
    for name, values in stored.items():
        key, option = f"{CHOICES}{name}", _option_named(context.command, name)
        if not option and name != _COMMAND:
            hint = f"Run `git config --unset-all {key}`, and see `bd work --help`."
            raise InvalidInput(f"Git's config has {key}, which is no option of bd work", hint)
        field = str(option.name) if option else "program"
        try:
            if field not in typed:
                found[field] = _parsed(context, option, values)
        except (click.BadParameter, ValueError) as error:
            hint = f"Mend it with `git config {key} VALUE`, or `git config --unset-all {key}`."
            raise InvalidInput(f"{key} in git's config: {error}", hint) from None
    return found


def _typed(given: _Given) -> set[str]:
    """The names of the options that the command line settles."""
    typed = set(filter(_is_typed, given))
    if typed & _MODES.keys():
        typed |= _MODES.keys()
    if given["program"] or given["agents"]:
        typed.add("program")
    if given["program"] and not given["program"][0].startswith("-"):
        typed.add("agents")  # those words are a command, and not an agent's arguments
    return typed


def _is_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def _option_named(work: click.Command, name: str) -> click.Parameter | None:
    """Hyphens do not count, so `maxIssues`, which git lists in lower case, is --max-issues."""

    def spellings(flags: Iterable[str]) -> list[str]:
        return [flag.replace("-", "") for flag in flags if flag.startswith("--")]

    storable = (it for it in work.params if it.expose_value and it.name != "dry_run")
    return next((it for it in storable if name.replace("-", "") in spellings(it.opts)), None)


def _parsed(context: click.Context, option: click.Parameter | None, values: list[str]) -> Any:
    """The value of an option or, without one, the words of the command."""
    if option is None:
        return shlex.split(values[-1])
    return option.process_value(context, values if option.multiple else values[-1])


def _mode(chosen: Sequence[Mode]) -> Mode:
    if Mode.IN_PLACE in chosen[1:]:
        raise click.UsageError("--in-place makes no change to merge or review. Choose one of them.")
    return chosen[0] if chosen else Mode.REVIEW


def _pushes(push: bool, pr: bool) -> bool:
    if pr and _is_typed("push") and not push:
        raise click.UsageError("A pull request needs its branch pushed. Leave out --no-push.")
    return push or pr


def _agents(specs: Sequence[str], words: list[str], is_stored: bool) -> list[Agent]:
    if not (specs or words):
        raise click.UsageError(
            "Name an agent, as in `bd work --agent claude`, or any command after `--`. "
            "`git config bd.work.agent` and `bd.work.command` can keep them."
        )
    if specs and words and is_stored and not words[0].startswith("-"):
        hint = f"Remove one, as with `git config --unset-all {CHOICES}command`."
        raise InvalidInput(f"Git's config has both {CHOICES}agent and {CHOICES}command", hint)
    agents = [read_agent(spec, words) for spec in specs] or [Agent(words)]
    if words and len({agent.command[0] for agent in agents}) > 1:
        raise click.UsageError(
            "These agents are different programs, so give each its own arguments, as in "
            '--agent "claude -- --max-turns 50".'
        )
    return agents
