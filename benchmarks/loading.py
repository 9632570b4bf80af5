"""The two jobs that must read every issue: the first read in a fresh clone, and an import."""

import os
import statistics
from collections import defaultdict
from pathlib import Path

from benchmarks import boards
from benchmarks.peers import previous_release
from benchmarks.timing import (
    milliseconds,
    peak_megabytes,
    table,
    time_once,
)
from benchmarks.workshop import BD, Workshop, run

_ROUNDS = {10_000: 3, 100_000: 1}


def first_read_and_import(workshop: Workshop) -> list[str]:
    programs = {"bd": BD, "bd 0.9.0": previous_release(workshop)}
    rows = []
    for size, rounds in _ROUNDS.items():
        source = boards.write_jsonl(list(boards.tasks(size)), workshop.place("board.jsonl"))
        samples = defaultdict(list)
        for _ in range(rounds):
            for bd in programs.values():
                folder, time, peak = _import(workshop, bd, source)
                remote = workshop.publish(folder)
                samples["first `ready`, ms", bd].append(_first(workshop, remote, bd, "ready"))
                samples["first `next`, ms", bd].append(_first(workshop, remote, bd, "next"))
                samples["import, ms", bd].append(time)
                samples["import, MB", bd].append(peak)
        for work in dict.fromkeys(work for work, _ in samples):
            now, before = (statistics.median(samples[work, bd]) for bd in programs.values())
            rows.append([f"{size:,}", work, now, before, f"{now / before:.2f}"])
    return table(["Issues", "Work", *programs, "Ratio"], rows)


def _import(workshop: Workshop, bd: object, source: Path) -> tuple[Path, float, float]:
    folder, peak = workshop.repository(), []
    run(folder, bd, "init", "--prefix", "bd")
    os.sync()
    time = milliseconds(lambda: peak.append(peak_megabytes(folder, bd, "import", source)))
    return folder, time, peak[0]


def _first(workshop: Workshop, source: Path, *command: object) -> float:
    folder = workshop.clone(source)
    os.sync()
    return time_once(folder, *command)
