"""Clones that each run `bd work`, with jobs that only sleep, through a slow link."""

import argparse
import compileall
import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import bd
from bd.model import times
from benchmarks import boards
from benchmarks.fleet import slow_down
from benchmarks.timing import FLOOR, medians, table
from benchmarks.workshop import BD, Workshop, run

_IDLE_SECONDS = 60
# From half to one and a half times $0 seconds, by the process id.
_JOB = "exec sleep $(($0 / 2 + $$ * 7919 % ($0 + 1)))"


class Fleet(NamedTuple):
    clones: int = 20
    jobs: int = 50
    work: int = 60  # seconds, on average
    rounds: int = 5  # issues for each slot
    round_trip_ms: int = 100


def drain(workshop: Workshop, fleet: Fleet = Fleet()) -> list[str]:  # noqa: B008
    total = fleet.clones * fleet.jobs * fleet.rounds
    board = [task._replace(blockers=[]) for task in boards.tasks(total, closed_share=0)]
    origin = workshop.ledger(board)
    remote = workshop.publish(origin)
    run(remote, "git", "config", "core.logAllRefUpdates", "true")  # counts the pushes
    clones = [workshop.clone(remote) for _ in range(fleet.clones)]
    for clone in clones:
        run(clone, BD, "ready")
        slow_down(clone, remote, fleet.round_trip_ms / 1000)
    os.sync()

    began, most = time.time(), 0.0
    runners = [_start(clone, fleet) for clone in clones]
    guards = [guard_of(runner) for runner in runners]
    while any(runner.poll() is None for runner in runners):
        most = max(most, *map(megabytes, runners, guards))
        time.sleep(5)
    lines = [line for clone in clones for line in _output(clone).read_text().splitlines()]
    reports = [json.loads(line) for line in lines if line.startswith("{")]
    started = [it["id"] for it in reports if it.get("event") == "started"]
    closes = [seconds_of(it) - began for it in reports if it.get("event") == "closed"]
    faults = [it for it in reports if it.get("event") not in ("started", "closed", "summary")]
    for fault in faults[:10]:
        print(fault)
    run(origin, BD, "sync")
    left = json.loads(run(origin, BD, "count", "--status", "open,in_progress", "--json"))["count"]
    pushes = len(run(remote, "git", "reflog", "show", "ledger").splitlines())
    rate = len(closes) / max(closes) * 60
    exits = sum(bool(it.returncode) for it in runners)
    rows = [
        ["Agents", f"{fleet.clones} clones of {fleet.jobs}"],
        ["F, ms", medians({"F": FLOOR})["F"]],
        ["Issues closed", f"{len(closes):,} in {max(closes):.0f} s"],
        ["Issues a minute, from start to end", rate],
        ["Pushes an issue", f"{pushes / total:.2f}"],
        ["Double claims", len(started) - len(set(started))],
        ["Failed commands and warnings", len(faults) + exits],
        ["Issues left unclosed on the remote", left],
        ["Memory of a runner and its guard, at most", f"{most:.0f} MB"],
        ["Processor time of an idle runner", f"{_idle(clones[0], fleet):.1f}% of a core"],
    ]
    return table(["", "Measured"], rows)


def _output(clone: Path) -> Path:
    return clone.with_suffix(".jsonl")


def _start(clone: Path, fleet: Fleet, *options: str) -> psutil.Popen:
    command = [BD, "work", "--json", "--in-place", f"--jobs={fleet.jobs}", *options]
    with _output(clone).open("w") as output:
        return psutil.Popen(
            [*command, "--", "sh", "-c", _JOB, str(fleet.work)],
            cwd=clone,
            stdout=output,
            stderr=subprocess.STDOUT,
        )


def seconds_of(report: dict[str, str]) -> float:
    return times.to_instant(report["at"]) / times.SECOND


def guard_of(runner: psutil.Popen) -> psutil.Process:
    while runner.poll() is None:
        with suppress(psutil.Error):
            for child in runner.children():
                if "bd.work.processes" in child.cmdline():
                    return child
        time.sleep(1)
    raise SystemExit(f"A runner ended at once, with status {runner.returncode}")


def megabytes(runner: psutil.Process, guard: psutil.Process) -> float:
    """The runner's resident size, and what its guard does not share with it."""
    try:
        return (runner.memory_info().rss + guard.memory_full_info().uss) / 1e6
    except psutil.Error:
        return 0


def _idle(clone: Path, fleet: Fleet) -> float:
    """With its children, such as the polls of the remote, once those have slowed down."""
    runner = _start(clone, fleet, "--watch")
    time.sleep(_IDLE_SECONDS)
    before = sum(runner.cpu_times()[:4])
    time.sleep(_IDLE_SECONDS)
    used = sum(runner.cpu_times()[:4]) - before
    runner.send_signal(signal.SIGINT)
    runner.wait()
    return 100 * used / _IDLE_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.pools", description=__doc__)
    for name, default in Fleet._field_defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    fleet = Fleet(**vars(parser.parse_args()))
    compileall.compile_dir(Path(bd.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory(prefix="bd-bench-") as folder:
        print(*drain(Workshop(Path(folder)), fleet), sep="\n")


if __name__ == "__main__":
    main()
