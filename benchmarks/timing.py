"""Timing whole processes in turn, so that a machine's drift falls on all of them alike."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks.workshop import run

K = TypeVar("K", bound=Hashable)
ROUNDS = 15
# A child's peak starts from its parent's, so the parent must be small.
_PEAK = (
    "import os, sys; process = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ);"
    "_, status, usage = os.wait4(process, 0); print('', usage.ru_maxrss); sys.exit(bool(status))"
)


class Job(NamedTuple):
    folder: Path
    command: Callable[[int], Sequence[object]]  # given the round
    prepare: Callable[[int], object] = lambda _: None  # not timed


def fixed(folder: Path, *command: object) -> Job:
    return Job(folder, lambda _: command)


FLOOR = fixed(Path(sys.prefix), sys.executable, "-c", "import click, sqlite3, json")


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def medians(jobs: Mapping[K, Job], rounds: int = ROUNDS) -> dict[K, float]:
    """Milliseconds for each job. Round 0 warms the caches and does not count."""
    samples: dict[K, list[float]] = {name: [] for name in jobs}
    for number in range(rounds + 1):
        for name, job in jobs.items():
            job.prepare(number)
            os.sync()  # or a commit would wait for what others wrote to reach the disk
            samples[name].append(time_once(job.folder, *job.command(number)))
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def time_once(folder: Path, *command: object) -> float:
    return milliseconds(lambda: run(folder, *command))


def peak_megabytes(folder: Path, *command: object) -> float:
    """The largest resident size of the command or of any child of it."""
    peak = int(run(folder, sys.executable, "-S", "-c", _PEAK, *command).split()[-1])
    return peak / 1e6 * (1 if sys.platform == "darwin" else 1024)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    def cell(value: object) -> str:
        return f"{value:,.0f}" if isinstance(value, float) else str(value)

    return [f"| {' | '.join(map(cell, row))} |" for row in (header, ["---"] * len(header), *rows)]
