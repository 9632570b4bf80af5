"""A pool's slots and totals, redrawn below its lines at a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from bd.cli.render.work import totals
from bd.model.text import one_line

if TYPE_CHECKING:
    from bd.work.pool import Pool

_OTHER_LINES = 6


@contextmanager
def live_table(pool: Pool) -> Iterator[Callable[[str], None]]:
    """Gives a function that prints a line above the table."""
    console = Console()
    draw = partial(_picture, pool, console)
    with Live(console=console, get_renderable=draw, refresh_per_second=1, transient=True) as live:

        def say(line: str) -> None:
            console.print(Text.from_ansi(line), soft_wrap=True)
            live.refresh()

        yield say


def _picture(pool: Pool, console: Console) -> Group:
    jobs = sorted(pool.slots.jobs.copy(), key=lambda job: (not job.progress.has_slot, job.began))
    shown = jobs[: max(console.height - _OTHER_LINES, 1)]
    table = Table(
        *(Column(name, no_wrap=True) for name in ("Issue", "Phase", "Attempt", "Time")),
        Column("Title", no_wrap=True, ratio=1),
        box=None,
        pad_edge=False,
        expand=True,
        header_style="dim",
    )
    for job in shown:
        took = timedelta(seconds=round(pool.clock() - job.began))
        title = Text(one_line(job.lease.issue["title"], 200))
        table.add_row(Text(job.id, "cyan"), job.progress.phase, str(job.attempt), str(took), title)
    busy = f"{pool.slots.count - pool.slots.idle} of {pool.slots.count} slots busy"
    more = f"{len(jobs) - len(shown)} not shown" if len(shown) < len(jobs) else ""
    if pool.interrupts > 1:
        state = "stopping the jobs"
    elif pool.is_ending:
        state = "ending; Ctrl-C stops the jobs"
    elif not jobs and pool.roster.is_any_in_doubt():
        state = "waiting for an outage to end; Ctrl-C ends"
    else:
        state = "Ctrl-C lets the jobs finish" if jobs else "waiting for work; Ctrl-C ends"
    footer = " · ".join(
        filter(None, (busy, more, totals(pool.tally.latest.copy().values()), state))
    )
    return Group("", *([table] if jobs else []), Text(footer, "bold"))
