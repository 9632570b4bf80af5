"""How cost follows the size of the ledger and the length of its history."""

from pathlib import Path

from bd import Tracker
from bd.formats.layout import issue_path
from benchmarks import boards
from benchmarks.boards import issue_id
from benchmarks.commands import READS, SIZE, SYNC, WRITES, everyday_jobs, remote_jobs
from benchmarks.timing import medians, peak_megabytes, table
from benchmarks.workshop import Workshop, add_commits, run

_HISTORY = 20_000
_CHANGES = 1000


def at_size(workshop: Workshop) -> list[str]:
    small = list(boards.tasks(1000))
    sized = {size: list(boards.tasks(size, closed_share=0.9)) for size in (10_000, 100_000)}
    ledgers = {
        "1,000 issues": (workshop.ledger(small), small),
        **{f"{size:,} issues": (workshop.ledger(board), board) for size, board in sized.items()},
        f"{_HISTORY:,} commits": (_with_history(workshop, small), small),
    }
    first, _, large, _ = ledgers
    jobs = {
        (kind, name): job
        for kind, (folder, board) in ledgers.items()
        for name, job in everyday_jobs(folder, boards.ready_numbers(board)).items()
    }
    times = medians(jobs)
    peaks = {
        name: peak_megabytes(jobs[large, name].folder, *jobs[large, name].command(17))
        for name in (*READS, *WRITES)
    }
    times |= medians(
        {(kind, SYNC): remote_jobs(workshop, it)[SYNC] for kind, (it, _) in ledgers.items()}
    )
    rows = [
        [
            *(name, times[first, name]),
            *(f"{times[kind, name] / times[first, name]:.2f}×" for kind in list(ledgers)[1:]),
            peaks.get(name, ""),
        ]
        for name in (*READS, *WRITES, SYNC)
    ]
    return table(["Work", f"{first}, ms", *list(ledgers)[1:], "MB at 100,000"], rows)


def _with_history(workshop: Workshop, board: list[boards.Task]) -> Path:
    """A ledger whose closed issues were edited long after the others last changed."""
    folder = workshop.ledger(board)
    paths = [issue_path(issue_id(task.number)) for task in board if task.is_closed]
    files = {path: (folder / path).read_bytes().partition(b"\n")[2] for path in paths}
    edits = ((paths[number % len(paths)], number) for number in range(_HISTORY))
    add_commits(folder, "ledger", ((path, b"%sedit: %d\n" % (files[path], n)) for path, n in edits))
    run(folder, "git", "gc", "-q")
    return folder


def growth(workshop: Workshop) -> list[str]:
    board = list(boards.tasks(SIZE))
    folder = workshop.ledger(board)
    before = _packed_bytes(folder)
    with Tracker(folder) as tracker:
        for task in board[: _CHANGES // 4]:
            tracker.create(task.title, description=task.text)
            [issue] = tracker.next()
            tracker.comment(issue["id"], task.text[:200])
            tracker.close(issue["id"], reason="Done")
    each = (_packed_bytes(folder) - before) / _CHANGES / 1000
    work = (
        f"{_CHANGES:,} changes (create, claim, comment, close) to {SIZE:,} issues, after `git gc`"
    )
    return table(["Work", "Growth a change"], [[work, f"{each:.2f} KB"]])


def _packed_bytes(folder: Path) -> int:
    run(folder, "git", "gc", "-q", "--force", "--prune=now")
    files = (folder / ".git" / "objects").rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file())
