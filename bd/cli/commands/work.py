"""A pool of agents that drains the ledger."""

from __future__ import annotations

import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from bd.cli import options, streams
from bd.cli.app import App
from bd.cli.commands.gates.delivery import Launcher
from bd.cli.render import lists
from bd.errors import InvalidInput, NothingReady, Refused
from bd.model import times
from bd.model.filters import Filter
from bd.model.pools import CHOICES
from bd.work.agents import KNOWN
from bd.work.options import (
    DEFAULT_LEASE,
    DEFAULT_TIMEOUT,
    Agent,
    Mode,
    Options,
    read_agent,
    read_until,
)

if TYPE_CHECKING:
    from bd import Row
    from bd.work.pool import Pool

_MODES = {"merge": Mode.MERGE, "worktrees": Mode.REVIEW, "in_place": Mode.IN_PLACE}


def _count(*names: str, **settings: Any) -> options.Decorator[Any]:
    return click.option(*names, cls=options.Number, type=click.IntRange(1), metavar="N", **settings)


@click.command(cls=Launcher)
@click.option(
    "--agent",
    "agents",
    metavar="AGENT",
    multiple=True,
    help=f"One of {', '.join(KNOWN)}, with any --model, --jobs and filters. It may be repeated.",
)
@click.option("--fallback", metavar="AGENT", help="The agent for last attempts, and for outages.")
@click.option(
    "--allow", metavar="CMD", multiple=True, help="Let AGENT run CMD too. It may be repeated."
)
@_count("-j", "--jobs", help="Run up to N jobs at once. Default: 1 for each agent.")
@click.option("--check", metavar="CMD", help="Accept a change only if CMD, run with sh, exits 0.")
@click.option("--setup", metavar="CMD", help="Run CMD with sh before each job and each check.")
@click.option("--merge", is_flag=True, help="Merge each change into the default branch.")
@click.option("--worktrees", is_flag=True, help="Put each change in review. The default.")
@click.option(
    "--pr/--no-pr", help="Open a pull request for each change, which --merge then merges."
)
@click.option("--push/--no-push", help="Push the branch of each change that is put in review.")
@click.option(
    "--merge-accepted/--no-merge-accepted",
    help="Merge changes that reviewers accept. It needs no agent.",
)
@click.option(
    "--into", metavar="BRANCH", help="Merge into this side branch, and start jobs from it."
)
@click.option(
    "--in-place",
    is_flag=True,
    help="For jobs that change no code: run them in this folder, and close their issues.",
)
@click.option(
    "--timeout",
    metavar="TIME",
    default=DEFAULT_TIMEOUT,
    help=f"The time limit of each agent, setup and check, or `never`. Default: {DEFAULT_TIMEOUT}.",
)
@click.option(
    "--lease",
    metavar="TIME",
    default=DEFAULT_LEASE,
    help=f"How long claims last if bd work is killed. Default: {DEFAULT_LEASE}.",
)
@_count("--max-issues", help="Take no more than N issues.")
@click.option(
    "--max-cost",
    cls=options.Number,
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="USD",
    help="Take no more work once the agents have cost this much.",
)
@click.option("--until", metavar="TIME", help="Take no more work after TIME, as in 07:00 or 8h.")
@click.option(
    "--share-output/--no-share-output", help="Put the masked end of a failing check on the issue."
)
@click.option("--watch/--no-watch", help="When nothing is ready, wait for more.")
@click.option("--dry-run", is_flag=True, help="List what is ready to be taken, and run nothing.")
@options.filters
@options.below
@click.pass_obj
def work(app: App, /, dry_run: bool, **given: Any) -> int:
    """Run an agent on each ready issue, until none is left

    For each free slot it claims the best issue, and runs the agent in a worktree on the branch
    bd/ID. The agent's change is checked in a fresh checkout, and put in review or, with --merge,
    merged.

    With --agent, the words after `--` are added to the agent's command line. Without it, they are
    any COMMAND, which gets the prompt on its stdin, and BD_ISSUE, BD_PROMPT_FILE and BD_WORKER.

    Git's config can hold defaults for the options and for COMMAND, as in `git config bd.work.agent
    claude` and `git config bd.work.command "my-agent --headless"`.

    One Ctrl-C lets the jobs finish, and a second stops them. It exits 1 if an issue ended as
    failed, and 4 if there was nothing to do.

    Example:
      bd work --agent claude --jobs 4 --merge --check "make test" --until 07:00
    """
    _require_posix()
    from bd.tracker.gates.pools import Pools
    from bd.work.pool import Pool  # imports psutil
    from bd.work.reports import Reports

    reports = Reports()
    with app.open_tracker(observer=reports, interactive=False) as tracker:
        stored = _stored(Pools.of(tracker).choices(), given)
        given |= {**stored, "is_stored": bool(stored), "is_command_stored": "program" in stored}
        chosen = _options(os.path.abspath(app.directory or "."), given, tracker.now())
        pool = Pool(tracker, chosen, reports)
        if not dry_run:
            return _run(app, pool)
        if not (issues := pool.preview()):
            why = tracker.why_nothing_ready(chosen.where)
            raise NothingReady(why["message"], why["hint"])
    from bd.cli.render import work as render

    app.emit(issues, lambda: [*render.preview(pool), *lists.first_few(issues, "bd ready")])
    return 0


def _require_posix() -> None:
    if os.name != "posix":
        raise Refused("bd work needs Linux or macOS", "On Windows, run it in WSL.")


def _stored(choices: dict[str, list[str]], given: dict[str, Any]) -> dict[str, Any]:
    """The values in git's config for the options that the command line leaves out."""
    context = click.get_current_context()
    known = {
        flag.replace("-", ""): option
        for option in context.command.params
        for flag in option.opts
        if flag.startswith("--") and option.name in given
    }
    typed = {
        name for name in given if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    typed |= _MODES.keys() if typed & _MODES.keys() else set()
    if given["program"] and not given["program"][0].startswith("-"):
        typed.add("agents")  # those words are a command, and not an agent's arguments
    found: dict[str, Any] = {}
    for name, values in choices.items():
        key, option = f"{CHOICES}{name}", known.get(name.replace("-", ""))
        hint = f"Mend it with `git config {key} VALUE`, or `git config --unset-all {key}`."
        if not option and name != "command":
            hint = f"Run `git config --unset-all {key}`, and see `bd work --help`."
            raise InvalidInput(f"Git's config has {key}, which is no option of bd work", hint)
        try:
            if not (option or given["program"] or given["agents"]):
                found["program"] = shlex.split(values[-1])
            elif option and option.name and option.name not in typed:
                found[option.name] = option.process_value(
                    context, values if option.multiple else values[-1]
                )
        except (click.BadParameter, ValueError) as error:
            raise InvalidInput(f"{key} in git's config: {error}", hint) from None
    return found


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


def _options(folder: str, given: dict[str, Any], now: int) -> Options:
    specs, words, is_stored = map(given.pop, ("agents", "program", "is_command_stored"))
    only_merges = given["merge_accepted"] and not (specs or words or given["fallback"])
    agents = [] if only_merges else _agents(specs, words, is_stored)
    modes = [mode for name, mode in _MODES.items() if given.pop(name)] or [Mode.REVIEW]
    if Mode.IN_PLACE in modes[1:]:
        raise click.UsageError("--in-place makes no change to merge or review. Choose one of them.")
    source = click.get_current_context().get_parameter_source("push")
    if given["pr"] and source is ParameterSource.COMMANDLINE and not given["push"]:
        raise click.UsageError("A pull request needs its branch pushed. Leave out --no-push.")
    timeout, fallback, until = map(given.pop, ("timeout", "fallback", "until"))
    return Options(
        agents,
        folder,
        jobs=given.pop("jobs") or sum(agent.jobs or 1 for agent in agents) or 1,
        fallback=None if fallback is None else read_agent(fallback),
        until=None if until is None else read_until(until, now),
        mode=Mode.REVIEW if given["pr"] and modes[0] is Mode.MERGE else modes[0],
        merge_pull_requests=given["pr"] and modes[0] is Mode.MERGE,
        push=given.pop("push") or given["pr"],
        timeout=_seconds(timeout),
        **{name: given.pop(name) for name in given.keys() & Options._fields},
        where=options.as_filter(given),
    )


def _seconds(timeout: str) -> float | None:
    return None if timeout == "never" else times.parse_seconds(timeout)


def _run(app: App, pool: Pool, *, render_summary: bool = True) -> int:
    from bd.cli.render import work as render

    app.release_notes()
    with ExitStack() as screen, _signals(pool), closing(pool.run()) as reports:
        say = None
        if streams.is_terminal(sys.stdout) and not (app.json or app.quiet):
            from bd.cli.render.work_table import live_table  # imports rich

            say = screen.enter_context(live_table(pool))
        for report in reports:
            if report["event"] == "summary":
                screen.close()
                whole = partial(render.summary, report, pool)
                app.emit(report, whole if render_summary else partial(render.error, report))
                return report["exit_code"]
            if say:
                say(render.line(report))
            elif not app.quiet or report["event"] in ("failed", "note"):
                app.emit(report, partial(list, [render.line(report)]))
                sys.stdout.flush()
    return 1


@contextmanager
def _signals(pool: Pool) -> Iterator[None]:
    def interrupt(number: int, _: object) -> None:
        if number == signal.SIGINT and pool.interrupts > 1:
            raise KeyboardInterrupt  # the releases are waiting for the remote
        pool.interrupt(stop_jobs=number != signal.SIGINT)

    handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM), interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        handlers[signal.SIGHUP] = interrupt
    # Ctrl-Z would halt the renewals, but not the jobs.
    handlers[signal.SIGTSTP] = lambda *_: None
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, before in earlier.items():
            signal.signal(number, before)


def merge_accepted(app: App, issue: Row, check: str | None) -> int:
    """Run a pool that merges this one issue, with the check and the setup that git's config has."""
    _require_posix()
    from bd.tracker.gates.pools import Pools
    from bd.work.pool import Pool
    from bd.work.reports import Reports

    reports, name = Reports(), issue["id"]
    with app.open_tracker(observer=reports, interactive=False) as tracker:
        stored = {key: values[-1] for key, values in Pools.of(tracker).choices().items()}
        chosen = Options(
            [],
            os.path.abspath(app.directory or "."),
            Filter(ids=[name]),
            merge_accepted=True,
            setup=stored.get("setup"),
            check=stored.get("check") if check is None else check,
            timeout=_seconds(stored.get("timeout", DEFAULT_TIMEOUT)),
        )
        code = _run(app, Pool(tracker, chosen, reports), render_summary=False)
        if code == NothingReady.exit_code and (why := Pools.of(tracker).why_not_merged(name)):
            hint = f"Once that is over, run `bd review {name} --accept --merge` again."
            raise Refused(f"{name} is accepted, but not merged. {why}", hint)
        return 0 if tracker.get(name)["status"] == "closed" else code or 1
