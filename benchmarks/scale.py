"""How cost follows the size of the ledger and the length of its history."""

from pathlib import Path

from bd import Tracker
from bd.formats.layout import issue_path
from benchmarks import boards
from benchmarks.boards import issue_id
from benchmarks.commands import READS, SIZE, WRITES, everyday_jobs
from benchmarks.timing import against, medians, peak_megabytes, table
from benchmarks.workshop import Workshop, add_commits, run

_HISTORY = 20_000
_CHANGES = 1000


def at_size(workshop: Workshop) -> list[str]:
    small, large = list(boards.tasks(1000)), list(boards.tasks(100_000, closed_share=0.9))
    ledgers = {
        "small": (workshop.ledger(small), small),
        "large": (workshop.ledger(large), large),
        "old": (_with_history(workshop, small), small),
    }
    jobs = {
        (kind, name): job
        for kind, (folder, board) in ledgers.items()
        for name, job in everyday_jobs(folder, boards.ready_numbers(board)).items()
    }
    times = medians(jobs)
    rows = []
    for name in (*READS, *WRITES):
        ratios = [times[kind, name] / times["small", name] for kind in ("large", "old")]
        job = jobs["large", name]
        rows.append(
            [
                name,
                times["small", name],
                *(f"{ratio:.2f}×" for ratio in ratios),
                against(max(ratios), 2, "×")[1],
                *against(peak_megabytes(job.folder, *job.command(17)), 50, " MB", 0),
            ]
        )
    header = ["Command", "1,000 issues, ms", "100,000 issues", f"{_HISTORY:,} commits", "Target"]
    return table([*header, "Memory at 100,000", "Target"], rows)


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
    return table(["Work", "Growth a change", "Target"], [[work, *against(each, 2, " KB")]])


def _packed_bytes(folder: Path) -> int:
    run(folder, "git", "gc", "-q", "--force", "--prune=now")
    files = (folder / ".git" / "objects").rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file())
