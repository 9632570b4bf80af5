"""Running a pool in this process: printing its reports, and passing signals on to it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from bd.cli import streams
from bd.cli.app import App
from bd.errors import NothingReady, Refused
from bd.model.filters import Filter
from bd.work.options import DEFAULT_TIMEOUT, Options, read_timeout

if TYPE_CHECKING:
    from bd import Row
    from bd.work.pool import Pool


def require_posix() -> None:
    if os.name != "posix":
        raise Refused("bd work needs Linux or macOS", "On Windows, run it in WSL.")


def run(app: App, pool: Pool, *, render_summary: bool = True) -> int:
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
    require_posix()
    from bd.tracker.pools.pools import Pools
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
            timeout=read_timeout(stored.get("timeout", DEFAULT_TIMEOUT)),
        )
        code = run(app, Pool(tracker, chosen, reports), render_summary=False)
        if code == NothingReady.exit_code and (why := Pools.of(tracker).why_not_merged(name)):
            hint = f"Once that is over, run `bd review {name} --accept --merge` again."
            raise Refused(f"{name} is accepted, but not merged. {why}", hint)
        return 0 if tracker.get(name)["status"] == "closed" else code or 1
