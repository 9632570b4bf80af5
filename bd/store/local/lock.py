"""Locks that the system releases when their process dies, so none is ever left behind."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

from bd.errors import StorageError
from bd.model.text import one_line
from bd.store.local.state import StateFolder

QUIET_SECONDS = 2.0  # a longer wait is explained
_SIGNATURE_BYTES = 80
_OPTIONS_WITH_VALUES = ("-C", "--directory", "--actor", "--worker", "--fields", "--db")


class Busy(StorageError):
    code = "busy"


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed. Returns False at once if someone else has it locked."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def sign(descriptor: int, signature: str) -> None:
    """Write in a locked file who holds it. That is only for messages, so it may fail."""
    with suppress(OSError):
        os.lseek(descriptor, 0, os.SEEK_SET)
        os.write(descriptor, os.fsencode(signature)[:_SIGNATURE_BYTES].ljust(_SIGNATURE_BYTES))


def holder_of(state: StateFolder, name: str) -> str:
    return one_line(state.read(name).decode("utf-8", "replace").strip()) or "another process"


def this_process() -> str:
    """This process's id, program and bd command. Arguments are left out: they may be private."""
    program = os.path.basename(sys.argv[0]) if sys.argv else ""
    if program.removesuffix(".exe") == "bd":
        words = (word for before, word in pairwise(sys.argv) if before not in _OPTIONS_WITH_VALUES)
        program += " " + next((word for word in words if not word.startswith("-")), "")
    return f"process {os.getpid()} ({program.strip() or 'python'})"


class WriteLock:
    """Guards the local branch, the index and the checkout. It is never held over the network."""

    def __init__(
        self, state: StateFolder, timeout: float, warn: Callable[[str], None] | None = None
    ) -> None:
        self._state = state
        self._warn = warn
        self._timeout = timeout
        self._descriptor = -1
        self._depth = 0

    def __enter__(self) -> None:
        if not self._depth:
            self._descriptor = self._acquire()
            sign(self._descriptor, this_process())
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            sign(self._descriptor, "")
            os.close(self._descriptor)

    def _acquire(self) -> int:
        descriptor = self._state.open("lock")
        try:
            started, has_told = time.monotonic(), False
            while not try_lock(descriptor):
                waited = time.monotonic() - started
                if waited > self._timeout:
                    raise Busy(
                        f"Another bd has been busy here for {self._timeout:g} seconds: "
                        + holder_of(self._state, "lock"),
                        "Wait for it to finish, or stop it, and try again.",
                    )
                if self._warn and waited > QUIET_SECONDS and not has_told:
                    has_told = True
                    # One thread that waits for another is no news to the user.
                    if (holder := holder_of(self._state, "lock")) != this_process():
                        self._warn(f"Waiting for {holder}, which holds this clone's lock.")
                time.sleep(min(0.002 + waited / 10, 0.02))
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor
