"""A pool's slots. A *slot* is the right to run one job's commands; `--jobs` says how many."""

from __future__ import annotations

import ctypes
import gc
import resource
from contextlib import suppress

from bd.work.job import Job
from bd.work.job_in_place import JobInPlace
from bd.work.options import Agent

_FILES_OF_THE_POOL = 60
_FILES_OF_A_JOB = 8
_FILES_WANTED = 10240  # the most that macOS allows by default
_M_ARENA_MAX = -8  # from malloc.h


class Slots:
    def __init__(self, wanted: int) -> None:
        _save_memory()
        self.jobs: list[Job] = []  # with a slot or without, oldest first
        files = _raise_file_limit(max(_FILES_WANTED, _FILES_OF_THE_POOL + wanted * _FILES_OF_A_JOB))
        self._most_jobs = max((files - _FILES_OF_THE_POOL) // _FILES_OF_A_JOB, 1)
        self.count = min(wanted, self._most_jobs)

    @property
    def idle(self) -> int:
        return self.count - sum(job.progress.has_slot for job in self.jobs)

    @property
    def open(self) -> int:
        """How many new jobs may start. A job that waits without a slot still has files open."""
        return min(self.idle, self._most_jobs - len(self.jobs) + len(self.done()))

    def agents(self) -> list[Agent]:
        """The agent of each slot that is in use."""
        return [job.agent for job in self.jobs if job.progress.has_slot]

    def done(self) -> list[JobInPlace]:
        """The jobs whose issues the next round is to close."""
        return [job for job in self.jobs if isinstance(job, JobInPlace) and job.awaits_round]

    def grant(self, reserved: int) -> None:
        """Give idle slots to jobs that want theirs back, before any new job gets one."""
        wanting = [job for job in self.jobs if job.progress.wants_slot]
        for job in wanting[: max(self.idle - reserved, 0)]:
            job.progress.grant_slot()


def _save_memory() -> None:
    """Set this process up to run for hours, with a thread for each job."""
    gc.set_threshold(1_000)  # the `bd` program collects seldom, which suits only short commands
    # By default glibc keeps up to eight heaps for each core, and seldom shrinks any of them.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _raise_file_limit(wanted: int) -> int:
    """Returns how many files this process may now have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    with suppress(OSError, ValueError):
        raised = max(soft, wanted if hard == resource.RLIM_INFINITY else min(wanted, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        return raised
    return soft
