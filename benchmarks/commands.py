"""Whole commands on 10,000 issues: beside other trackers, and with a remote."""

import json
from functools import partial
from pathlib import Path

from bd import Tracker
from benchmarks import boards
from benchmarks.boards import issue_id
from benchmarks.peers import Microbeads, Seeds, YyloLedger
from benchmarks.timing import FLOOR, Job, fixed, medians, table
from benchmarks.workshop import BD, Workshop, run

SIZE = 10_000
_ROUNDS_BESIDE_OTHERS = 35  # the jobs set aside 40 issues for each kind of write
READS = ("ready", "list", "show", "search", "commit-msg hook")
WRITES = ("create", "update", "close", "dep add")
ANALYSES = ("order", "critical-path", "bottlenecks")
SYNC = "sync, ten changes each way"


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
        "update": Job(folder, lambda n: [BD, "update", names[40 + n], "--assignee", "someone"]),
        "close": Job(folder, lambda n: [BD, "close", names[80 + n]]),
        "dep add": Job(folder, lambda n: [BD, "dep", "add", names[-1 - n], names[n]]),
    }


def beside_others(workshop: Workshop) -> list[str]:
    board = list(boards.tasks(SIZE))
    ready = boards.ready_numbers(board)
    others = [kind(workshop, board) for kind in (Seeds, Microbeads, YyloLedger)]
    counts = {other.name: other.ready_count() for other in others}
    # The analyses must not come between a write and its `ready`.
    folder, second = (workshop.ledger(board) for _ in range(2))
    counts["bd"] = len(json.loads(run(folder, BD, "ready", "--limit", 0, "--json")))
    analyses = {it: fixed(second, BD, it) for it in ANALYSES}
    trackers = {"bd": everyday_jobs(folder, ready) | analyses}
    if set(counts.values()) != {len(ready)}:
        raise SystemExit(f"{len(ready)} issues are ready, but the trackers count {counts}")
    trackers |= {other.name: other.jobs(ready) for other in others}
    # Rivals are timed one after another, since the machine's speed drifts within seconds.
    jobs = {
        (name, work): its[work]
        for work in trackers["bd"]
        for name, its in trackers.items()
        if work in its
    }
    times = medians({("F", ""): FLOOR} | jobs, _ROUNDS_BESIDE_OTHERS)
    floor = times["F", ""]
    rows = [
        [work, f"{times['bd', work] / floor:.2f}", *(times.get((it, work), "") for it in trackers)]
        for work in (*READS, "ready after a write", *WRITES, *ANALYSES)
    ]
    heading = f"F is {floor:.0f} ms. All count {len(ready):,} ready issues."
    return [heading, "", *table(["Command", "bd, in F", *(f"{it}, ms" for it in trackers)], rows)]


def with_a_remote(workshop: Workshop) -> list[str]:
    board = list(boards.tasks(SIZE))
    settings = {"bd": 1, "bd, beside 50,000 code commits": 50_000}
    jobs = {
        (name, work): job
        for name, commits in settings.items()
        for work, job in remote_jobs(workshop, workshop.ledger(board, commits)).items()
    }
    times = medians({("F", ""): FLOOR} | jobs)
    floor = times["F", ""]
    rows = [
        [work, *(f"{times[name, work] / floor:.2f} F" for name in settings)]
        for work in dict.fromkeys(work for _, work in jobs)
    ]
    return [f"F is {floor:.0f} ms.", "", *table(["Command", *settings], rows)]


def remote_jobs(workshop: Workshop, folder: Path) -> dict[str, Job]:
    here, there = Tracker(folder), Tracker(workshop.clone(workshop.publish(folder)))
    here.sync()
    # From the end of the order, where `next` does not get to them first.
    unwanted = [issue["id"] for issue in reversed(here.ready())]

    def change_both_sides(changes: int, number: int) -> None:
        there.sync()
        for step in range(changes):
            here.comment(unwanted[50 + step], f"Seen here in round {number}")
            there.comment(unwanted[100 + step], f"Seen there in round {number}")
        there.sync()

    sync = [BD, "sync"]
    return {
        "claim": Job(folder, lambda n: [BD, "claim", unwanted[n]]),
        "next": fixed(folder, BD, "next"),
        "sync, one change each way": Job(folder, lambda _: sync, partial(change_both_sides, 1)),
        SYNC: Job(folder, lambda _: sync, partial(change_both_sides, 10)),
        "ready after that sync": fixed(folder, BD, "ready", "--limit", 20),
    }


def with_peers(workshop: Workshop) -> list[str]:
    """A hundred unclosed issues wait for those of five peers, each as large as the ledger."""
    board = list(boards.tasks(SIZE))
    alone, linked = (workshop.ledger(board) for _ in range(2))
    names = list(map(issue_id, boards.ready_numbers(board)))
    for folder in (alone, linked):
        workshop.publish(folder)
    with Tracker(linked) as tracker:
        for number in range(5):
            tracker.add_peer(f"p{number}", f"../{workshop.publish(workshop.ledger(board)).name}")
            for name in names[number:100:5]:
                tracker.add_dependency(name, f"external:p{number}:{name}")
    commands = ("ready --limit 20", "sync", "ready --limit 20 --peers")
    times = medians(
        {(it, work): fixed(it, BD, *work.split()) for it in (alone, linked) for work in commands}
    )
    rows = [[work, times[alone, work], times[linked, work]] for work in commands]
    return table(["Command", "Without peers, ms", "With five, ms"], rows)
