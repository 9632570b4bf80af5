"""A pool of agents that drains the ledger."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from bd.cli import options, streams
from bd.cli.app import App
from bd.cli.commands.gates.delivery import Launcher
from bd.cli.render import lists
from bd.errors import NothingReady, Refused
from bd.model import times
from bd.work.options import DEFAULT_LEASE, Options

if TYPE_CHECKING:
    from bd.work.pool import Pool


def _count(*names: str, **settings: Any) -> options.Decorator[Any]:
    return click.option(*names, cls=options.Number, type=click.IntRange(1), metavar="N", **settings)


@click.command(cls=Launcher)
@_count("-j", "--jobs", default=1, help="Run up to N jobs at once. Default: 1.")
@click.option("--worktrees", is_flag=True, help="Give each issue a worktree, on the branch bd/ID.")
@click.option("--setup", metavar="CMD", help="Run CMD with sh before each job.")
@click.option("--check", metavar="CMD", help="Accept the work only if CMD, run with sh, exits 0.")
@click.option("--merge", is_flag=True, help="Use worktrees, and push to the default branch.")
@click.option("--timeout", metavar="TIME", help="Fail a job, setup or check that takes longer.")
@click.option(
    "--lease",
    metavar="TIME",
    default=DEFAULT_LEASE,
    help=f"How long claims outlive a dead runner. Default: {DEFAULT_LEASE}.",
)
@_count("--max-issues", help="Take no more than N issues.")
@click.option("--watch", is_flag=True, help="When nothing is ready, wait for more.")
@click.option("--dry-run", is_flag=True, help="List what is ready to be taken, and run nothing.")
@options.filters
@options.below
@click.pass_obj
def work(app: App, /, program: list[str], timeout: str | None, dry_run: bool, **given: Any) -> int:
    """Run an agent on each ready issue, until none is left

    For each free slot it claims the best issue, and runs COMMAND with the prompt on its stdin and
    with BD_ISSUE, BD_PROMPT_FILE and BD_WORKER. If that exits 0 the issue is closed, or with
    --worktrees put in review, or with --merge merged. Anything else is a failed attempt.

    One Ctrl-C lets the jobs finish, and a second stops them. It exits 1 if an issue ended as
    failed, and 4 if there was nothing to do.

    Example:
      bd work --jobs 4 --merge --check "make test" --timeout 30m -- my-agent --headless
    """
    if not program:
        raise click.UsageError("Name the agent's command after `--`, as in `bd work -- ./agent`.")
    if os.name != "posix":
        raise Refused("bd work needs Linux or macOS", "On Windows, run it in WSL.")
    from bd.work.pool import Pool  # imports psutil
    from bd.work.reports import Reports

    chosen = Options(
        program,
        os.path.abspath(app.directory or "."),
        timeout=None if timeout is None else times.parse_seconds(timeout),
        **{name: given.pop(name) for name in given.keys() & Options._fields},
        where=options.as_filter(given),
    )
    reports = Reports()
    with app.open_tracker(observer=reports, interactive=False) as tracker:
        pool = Pool(tracker, chosen, reports)
        if not dry_run:
            return _run(app, pool)
        if not (issues := pool.preview()):
            why = tracker.why_nothing_ready(chosen.where)
            raise NothingReady(why["message"], why["hint"])
    from bd.cli.render import work as render

    app.emit(issues, lambda: [*render.preview(pool), *lists.first_few(issues, "bd ready")])
    return 0


def _run(app: App, pool: Pool) -> int:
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
                app.emit(report, partial(render.summary, report, pool))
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
