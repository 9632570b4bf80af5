"""Whole commands on 10,000 issues: beside the peers, and with a remote."""

import json
from pathlib import Path

from bd import Tracker
from benchmarks import boards
from benchmarks.boards import issue_id
from benchmarks.peers import Microbeads, YyloLedger
from benchmarks.timing import FLOOR, Job, against, fixed, medians, table
from benchmarks.workshop import BD, Workshop, run

SIZE = 10_000
READS = ("ready", "list", "show", "search", "commit-msg hook")
WRITES = ("create", "update", "close", "dep add")
ANALYSES = ("order", "critical-path", "bottlenecks")
_TARGETS = {
    **dict.fromkeys(READS, 1.4),
    "ready after a write": 1.6,
    **dict.fromkeys(WRITES, 2.5),
    **dict.fromkeys(ANALYSES, 8),
}


def everyday_jobs(folder: Path, ready: list[int]) -> dict[str, Job]:
    """The writes come last, so that the next round begins straight after one."""
    names = list(map(issue_id, ready))
    message = folder / ".git" / "BENCH_MSG"
    message.write_text(f"Speed up the basket\n\nRefs: {names[0]}\n")
    run(folder, BD, "hooks", "install")
    return {
        "ready after a write": fixed(folder, BD, "ready", "--limit", 20),
        "ready": fixed(folder, BD, "ready", "--limit", 20),
        "list": fixed(folder, BD, "list"),
        "show": Job(folder, lambda n: [BD, "show", names[n]]),
        "search": fixed(folder, BD, "search", boards.RARE_WORD, "--limit", 20),
        "commit-msg hook": fixed(folder, folder / ".git" / "hooks" / "commit-msg", message),
        "create": fixed(folder, BD, "create", "Something else to do"),
        "update": Job(folder, lambda n: [BD, "update", names[20 + n], "--status", "blocked"]),
        "close": Job(folder, lambda n: [BD, "close", names[40 + n]]),
        "dep add": Job(folder, lambda n: [BD, "dep", "add", names[-1 - n], names[n]]),
    }


def beside_peers(workshop: Workshop) -> list[str]:
    board = list(boards.tasks(SIZE))
    ready = boards.ready_numbers(board)
    folder = workshop.ledger(board)
    peers = [Microbeads(workshop, board), YyloLedger(workshop, board)]
    counts = {peer.name: peer.ready_count() for peer in peers}
    counts["bd"] = len(json.loads(run(folder, BD, "ready", "--limit", 0, "--json")))
    if set(counts.values()) != {len(ready)}:
        raise SystemExit(f"{len(ready)} issues are ready, but the trackers count {counts}")

    ours = everyday_jobs(folder, ready)
    second = workshop.ledger(board)  # the analyses must not come between a write and its `ready`
    ours |= {name: fixed(second, BD, name) for name in ANALYSES}
    jobs = {("F", ""): FLOOR} | {("bd", name): job for name, job in ours.items()}
    jobs |= {(peer.name, name): job for peer in peers for name, job in peer.jobs(ready).items()}
    times = medians(jobs)
    floor = times["F", ""]
    rows = [
        [
            name,
            times["bd", name],
            *against(times["bd", name] / floor, target, " F"),
            *(times.get((peer.name, name), "") for peer in peers),
        ]
        for name, target in _TARGETS.items()
    ]
    header = ["Command", "bd, ms", "bd", "Target", *(f"{peer.name}, ms" for peer in peers)]
    return [
        f"F is {floor:.0f} ms. All count {len(ready):,} ready issues.",
        "",
        *table(header, rows),
    ]


def with_a_remote(workshop: Workshop) -> list[str]:
    board = list(boards.tasks(SIZE))
    histories = (1, 50_000)
    jobs = {("F", 0): FLOOR} | {
        (name, commits): job
        for commits in histories
        for name, job in _remote_jobs(workshop, board, commits).items()
    }
    times = medians(jobs)
    floor = times["F", 0]
    targets = {"claim": 5, "next": 5, "sync, ten changes each way": 5, "ready after that sync": 1.6}
    rows = [
        [
            name,
            *(f"{times[name, commits] / floor:.2f} F" for commits in histories),
            against(max(times[name, commits] for commits in histories) / floor, target, " F")[1],
        ]
        for name, target in targets.items()
    ]
    header = ["Command", "Beside 1 code commit", "Beside 50,000", "Target"]
    return [f"F is {floor:.0f} ms.", "", *table(header, rows)]


def _remote_jobs(workshop: Workshop, board: list[boards.Task], commits: int) -> dict[str, Job]:
    folder = workshop.ledger(board, commits)
    here, there = Tracker(folder), Tracker(workshop.clone(workshop.publish(folder)))
    here.sync()
    # From the end of the order, where `next` does not get to them first.
    unwanted = [issue["id"] for issue in reversed(here.ready())]

    def change_both_sides(number: int) -> None:
        there.sync()
        for step in range(10):
            here.comment(unwanted[100 + step], f"Seen here in round {number}")
            there.comment(unwanted[200 + step], f"Seen there in round {number}")
        there.sync()

    return {
        "claim": Job(folder, lambda n: [BD, "claim", unwanted[n]]),
        "next": fixed(folder, BD, "next"),
        "sync, ten changes each way": Job(folder, lambda _: [BD, "sync"], change_both_sides),
        "ready after that sync": fixed(folder, BD, "ready", "--limit", 20),
    }
