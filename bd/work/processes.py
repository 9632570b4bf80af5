"""Ending all the processes of a job, even after `bd work` itself is killed.

A job's *tree* is every process in its command's session or with its *mark*, a random value of
BD_JOB, in the environment, and their descendants. The *guard* is this module run as a program.
"""

from __future__ import annotations

import importlib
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
_GOODBYE = b"0\n"


class ProcessGuard:
    """Starts the guard, which ends all of the pool's trees when the pool closes it or dies.

    If the pool dies, the guard then calls `presence.record_kill` with `pool`.
    """

    def __init__(self, *pool: str) -> None:
        self._mark = os.urandom(8).hex()
        self._marks: dict[psutil.Process, str] = {}
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, self._mark, *pool],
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

    def finds(self, session: int, mark: str) -> bool:
        """Whether a tree has a process left. This is far quicker than `stop`."""
        known = self._marks
        self._marks = marks = {
            it: known[it] if it in known else _mark_of(it) for it in psutil.process_iter()
        }
        with suppress(OSError):
            os.killpg(session, 0)
            return True
        return any(found == mark and _is_alive(it) for it, found in marks.items())

    def close(self) -> None:
        self._process.communicate(_GOODBYE)


def stop(sessions: Collection[int], mark: str = "", grace: float = GRACE_SECONDS) -> None:
    """Ask the trees to end, and kill what is left after `grace` seconds."""
    members = _members(sessions, mark)
    _signal(members, signal.SIGTERM, grace)
    # Search again after each kill, because a process may start another just before it dies.
    for _ in range(5):
        if not (members := members and set(filter(_is_alive, members)) | _members(sessions, mark)):
            return
        _signal(members, signal.SIGKILL, 1)


def _mark_of(process: psutil.Process) -> str:
    with suppress(psutil.Error, OSError):
        return process.environ().get(MARK, "")
    return ""


def _members(sessions: Collection[int], mark: str) -> set[psutil.Process]:
    found: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            process.create_time()  # cached for `_signal`: macOS forgets it when the process ends
            children.setdefault(process.ppid(), []).append(process)
            is_ours = os.getsid(pid) in sessions
            if is_ours or (mark and _mark_of(process).startswith(mark)):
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


def _guard(mark: str, *pool: str) -> None:
    sessions: set[int] = set()
    line = b""
    for line in sys.stdin.buffer:
        if (session := int(line)) > 0:
            sessions.add(session)
        else:
            sessions.discard(-session)
    stop(sessions, mark, grace=1)
    if line != _GOODBYE:
        # By name, because `presence` is far above this module and too heavy to load beforehand.
        importlib.import_module("bd.work.presence").record_kill(*pool)


if __name__ == "__main__":
    _guard(*sys.argv[1:])
