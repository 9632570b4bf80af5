"""The board in a ledger of 100,000 issues, while 1,000 workers hold claims after a busy day."""

import statistics
import time
from pathlib import Path

from bd import Filter, Tracker
from bd.model import times
from bd.tracker.pools.pools import Pools
from benchmarks import board, boards
from benchmarks.timing import table
from benchmarks.workshop import Workshop

ISSUES, POOLS, SLOTS, ROUNDS = 100_000, 20, 50, 3
PAGES = {
    "the fleet's page": ("/fleet", b'id="worker:'),
    "the board": ("/", b'class="card"'),
    "its search for a rare word": (board.SEARCHES[0], b'class="card"'),
    "for two words that most issues hold": (board.SEARCHES[1], b'class="card"'),
    "for two letters": (board.SEARCHES[2], b'class="card"'),
    "the list's search for the rare word": (f"/issues{board.SEARCHES[0][1:]}", b'id="row:'),
    "and for the two common words": (f"/issues{board.SEARCHES[1][1:]}", b'id="row:'),
}


def pages(workshop: Workshop) -> list[str]:
    folder = workshop.ledger(list(boards.tasks(ISSUES)))
    put_to_work(folder)
    return measure(folder)


def put_to_work(folder: Path) -> None:
    """Each pool closes two rounds of issues, fails one attempt, and holds a third round."""
    for number in range(POOLS):
        with Tracker(folder, actor="pool", worker=f"pool{number}") as tracker:
            names, finished = [f"pool{number}-{it}" for it in range(SLOTS)], {}
            [failing] = tracker.next()
            tracker.release(failing["id"], failed=True, note="The check exited with status 1")
            for _ in range(ROUNDS):
                won = tracker.hand_out(
                    names, Filter(), lease="2h", finished=finished, pool=f"pool{number}"
                )
                finished = {it["id"]: it["claim"]["worker"] for it in won}
            now, later = (times.to_stamp(round(time.time() + it) * 10**6) for it in (0, 7200))
            Pools.of(tracker).save(
                {
                    "name": f"pool{number}",
                    "run": "run",
                    "actor": "pool",
                    "machine": f"machine{number}",
                    "started_at": now,
                    "updated_at": now,
                    "expires_at": later,
                }
            )


def measure(folder: Path) -> list[str]:
    with Tracker(folder) as tracker:
        assert len(tracker.workers()) == POOLS * SLOTS
    with board.serving(folder) as url:
        found = {name: board.page_times(url, *page)[1:] for name, page in PAGES.items()}
    return table(
        ("Page", "ms"), ((name, f"{statistics.median(it):.0f}") for name, it in found.items())
    )
