"""Commands that read every version of an issue, as its comments grow tenfold."""

import statistics
from collections import defaultdict
from pathlib import Path

from benchmarks.timing import milliseconds, table, time_once
from benchmarks.workshop import BD, Workshop, add_commits, run

_SIZES = (100, 1_000)
_ROUNDS = 3
_SECRET = "hunter2-hunter2"


def long_thread(workshop: Workshop) -> list[str]:
    samples: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for size in _SIZES * _ROUNDS:
        for command, time in _times(*_thread(workshop, size)).items():
            samples[command][size].append(time)
    rows = []
    for command, by_size in samples.items():
        few, many = (statistics.median(by_size[size]) for size in _SIZES)
        rows.append([f"`{command}`", few, many, f"{many / few:.1f}×"])
    return table(["Command", *(f"{size:,} comments, ms" for size in _SIZES), "Growth"], rows)


def _times(folder: Path, start: str) -> dict[str, float]:
    return {
        "history": time_once(folder, BD, "history", "bd-1"),
        "watch --since": time_once(folder, BD, "watch", "--once", "--since", start),
        "redact": milliseconds(lambda: run(folder, BD, "redact", "-f", stdin=_SECRET.encode())),
    }


def _thread(workshop: Workshop, size: int) -> tuple[Path, str]:
    """One commit for each comment. Every version has the secret."""
    folder = workshop.repository()
    run(folder, BD, "init", "--prefix", "bd")
    run(folder, BD, "create", "Long talk", "--id", "bd-1", "-d", f"It is {_SECRET}")
    start = run(folder, "git", "rev-parse", "ledger").strip()
    paths = run(folder, "git", "ls-tree", "-r", "--name-only", start).split()
    [path] = (it for it in paths if it.endswith("/bd-1.yaml"))
    texts = [run(folder, "git", "show", f"{start}:{path}") + "comments:\n"]
    for n in range(size):
        made = f'  - id: c{n}\n    author: a\n    created_at: "2026-01-01T00:00:00Z"\n'
        texts.append(f"{texts[-1]}{made}    text: note {n}\n")
    add_commits(folder, "ledger", ((path, text.encode()) for text in texts[1:]))
    run(folder, BD, "list")
    return folder, start
