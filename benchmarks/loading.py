"""The two jobs that must read every issue: the first read in a fresh clone, and an import."""

import os
import statistics
from pathlib import Path

from benchmarks import boards
from benchmarks.peers import YyloLedger
from benchmarks.timing import (
    FLOOR,
    against,
    medians,
    milliseconds,
    peak_megabytes,
    table,
    time_once,
)
from benchmarks.workshop import BD, Workshop, run

_ROUNDS = {10_000: 3, 100_000: 1}


def first_read_and_import(workshop: Workshop) -> list[str]:
    imports, first_reads, peaks, floors = {}, {}, {}, []
    for size, rounds in _ROUNDS.items():
        source = boards.write_jsonl(list(boards.tasks(size)), workshop.place("board.jsonl"))
        floors.append(medians({"F": FLOOR})["F"])
        runs = [_import(workshop, source) for _ in range(rounds)]
        imports[size] = statistics.median(time for _, time, _ in runs)
        peaks[size] = max(peak for _, _, peak in runs)
        remote = workshop.publish(runs[0][0])
        first_reads[size] = statistics.median(
            _first(workshop, remote, BD, "ready", "--limit", 20) for _ in range(rounds)
        )
    peer = YyloLedger(workshop, list(boards.tasks(10_000)))
    theirs = _first(workshop, peer.folder, peer.program, *peer.READY)
    floor = statistics.median(floors)
    small, large = _ROUNDS
    rows = [
        ["first `ready` of yylo-ledger, 10,000", theirs, "", ""],
        [
            "first `ready`, 10,000",
            first_reads[small],
            *against(first_reads[small] / theirs, 0.2, " of yylo-ledger's"),
        ],
        [
            "first `ready`, 100,000",
            first_reads[large],
            *against(first_reads[large] / first_reads[small], 12, "×", 1),
        ],
        ["import, 10,000", imports[small], *against(imports[small] / floor, 150, " F", 0)],
        ["import, 100,000", imports[large], *against(imports[large] / imports[small], 12, "×", 1)],
        ["peak memory of that import", "", *against(peaks[large], 600, " MB", 0)],
    ]
    return [f"F is {floor:.0f} ms.", "", *table(["Work", "ms", "Figure", "Target"], rows)]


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
