"""The two jobs that must read every issue: the first read in a fresh clone, and an import."""

import os
import statistics
from collections import defaultdict
from pathlib import Path

from benchmarks import boards
from benchmarks.timing import (
    FLOOR,
    medians,
    milliseconds,
    peak_megabytes,
    table,
    time_once,
)
from benchmarks.workshop import BD, Workshop, run

_ROUNDS = {10_000: 3, 100_000: 1}


def first_read_and_import(workshop: Workshop) -> list[str]:
    rows = []
    for size, rounds in _ROUNDS.items():
        source = boards.write_jsonl(list(boards.tasks(size)), workshop.place("board.jsonl"))
        samples = defaultdict(list)
        for _ in range(rounds):
            folder, time, peak = _import(workshop, source)
            remote = workshop.publish(folder)
            samples["F, ms"].append(medians({"F": FLOOR})["F"])
            samples["first `ready`, ms"].append(_first(workshop, remote, BD, "ready"))
            samples["first `next`, ms"].append(_first(workshop, remote, BD, "next"))
            samples["import, ms"].append(time)
            samples["import, MB"].append(peak)
        rows += [[f"{size:,}", work, statistics.median(them)] for work, them in samples.items()]
    return table(["Issues", "Work", "Median"], rows)


def _import(workshop: Workshop, source: Path) -> tuple[Path, float, float]:
    folder, peak = workshop.repository(), []
    run(folder, BD, "init", "--prefix", "bd")
    os.sync()
    time = milliseconds(lambda: peak.append(peak_megabytes(folder, BD, "import", source)))
    return folder, time, peak[0]


def _first(workshop: Workshop, source: Path, *command: object) -> float:
    folder = workshop.clone(source)
    os.sync()
    return time_once(folder, *command)
