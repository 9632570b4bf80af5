"""Ending all the processes of a job, even after `bd work` itself is killed.

A job's *tree* is every process in its command's session or with its *mark*, a random value of
BD_JOB, in the environment, and their descendants. The *guard* is this module run as a program.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "BD_JOB"
GRACE_SECONDS = 5.0


class ProcessGuard:
    """Starts the guard, which ends all of the pool's trees when the pool closes it or dies."""

    def __init__(self) -> None:
        self._mark = os.urandom(8).hex()
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, self._mark],
            cwd=Path(__file__).parents[2],  # so that Python imports nothing from the user's folder
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def new_mark(self) -> str:
        """A job's mark. It starts with the guard's own, by which the guard finds every job."""
        return self._mark + os.urandom(8).hex()

    def note(self, session: int, *, is_running: bool) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(b"%d\n" % (session if is_running else -session))

    def close(self) -> None:
        self._process.communicate()


def stop(sessions: Collection[int], mark: str = "", grace: float = GRACE_SECONDS) -> None:
    """Ask the trees to end, and kill what is left after `grace` seconds."""
    members = _members(sessions, mark)
    _signal(members, signal.SIGTERM, grace)
    # Search again after each kill, because a process may start another just before it dies.
    for _ in range(5):
        if not (members := members and set(filter(_is_alive, members)) | _members(sessions, mark)):
            return
        _signal(members, signal.SIGKILL, 1)


def has_members(group: int) -> bool:
    with suppress(OSError):
        os.killpg(group, 0)
        return True
    return False


def _members(sessions: Collection[int], mark: str) -> set[psutil.Process]:
    found: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            process.create_time()  # cached for `_signal`: macOS forgets it when the process ends
            children.setdefault(process.ppid(), []).append(process)
            is_ours = os.getsid(pid) in sessions
            if is_ours or (mark and process.environ().get(MARK, "").startswith(mark)):
                found.append(process)
    for process in found:
        found += children.pop(process.pid, ())
    return set(filter(_is_alive, found))


def _signal(members: set[psutil.Process], number: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    # Parents first, or a script would go on to its next line when its child ends.
    for process in sorted(members, key=lambda it: (it.create_time(), it.pid)):
        with suppress(psutil.Error):
            process.send_signal(number)
    # psutil's own wait would reap children that others are waiting for.
    while any(map(_is_alive, members)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _guard(mark: str) -> None:
    sessions: set[int] = set()
    for session in map(int, sys.stdin):
        if session > 0:
            sessions.add(session)
        else:
            sessions.discard(-session)
    stop(sessions, mark, grace=1)


if __name__ == "__main__":
    _guard(sys.argv[1])
