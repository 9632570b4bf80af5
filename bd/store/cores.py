"""Spreading a long job, such as the first read of a fresh clone, over the machine's cores."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

BATCH = 750  # each costs a git process
_FEWEST_BATCHES = 3  # below this, starting the processes costs more than it saves
_MOST_PROCESSES = 4  # beyond this, the one that stores the results cannot keep up

_job: Callable[[int], Any]  # in a child


def in_batches(work: Callable[[Sequence[T]], R], items: Sequence[T]) -> Iterator[R]:
    """The result for each batch, in order. `work` may run in a fork, and so must not use SQLite."""
    batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
    done = 0
    if len(batches) >= _FEWEST_BATCHES and (count := _usable_cores()) > 1:
        for result in _in_forks(lambda number: work(batches[number]), len(batches), count):
            done += 1
            yield result
    yield from map(work, batches[done:])


def _usable_cores() -> int:
    # A fork is safe only on Linux, and without other threads. A fresh interpreter would run the
    # caller's script again.
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _in_forks(job: Callable[[int], R], jobs: int, processes: int) -> Iterator[R]:
    """It stops at any failure. The caller does the rest itself, and meets any real fault again."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        pool = ProcessPoolExecutor(processes, get_context("fork"), _begin, (job,))
        try:
            yield from pool.map(_run, range(jobs))
        finally:
            pool.shutdown(cancel_futures=True)
    except Exception:
        return


def _begin(job: Callable[[int], Any]) -> None:
    import signal
    from multiprocessing import parent_process

    def end_with_parent() -> None:  # or a killed bd's children would keep its lock
        if parent := parent_process():
            parent.join()
        os._exit(1)

    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _run(number: int) -> Any:
    return _job(number)
