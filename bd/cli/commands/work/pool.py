"""A pool of agents that drains the ledger."""

from __future__ import annotations

import os
from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.commands.work import choices, running
from bd.cli.inputs import Launcher
from bd.cli.render import lists
from bd.errors import NothingReady
from bd.work.agents import KNOWN
from bd.work.options import DEFAULT_LEASE, DEFAULT_TIMEOUT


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
    running.require_posix()
    from bd.tracker.pools.pools import Pools
    from bd.work.pool import Pool  # imports psutil
    from bd.work.reports import Reports

    reports = Reports()
    with app.open_tracker(observer=reports, interactive=False) as tracker:
        stored = Pools.of(tracker).choices()
        folder = os.path.abspath(app.directory or ".")
        chosen = choices.read(given, stored, folder, tracker.now())
        pool = Pool(tracker, chosen, reports)
        if not dry_run:
            return running.run(app, pool)
        if not (issues := pool.preview()):
            why = tracker.why_nothing_ready(chosen.where)
            raise NothingReady(why["message"], why["hint"])
    from bd.cli.render import work as render

    app.emit(issues, lambda: [*render.preview(pool), *lists.first_few(issues, "bd ready")])
    return 0
