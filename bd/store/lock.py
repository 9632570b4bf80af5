"""Locks that the system releases when their process dies, so none is ever left behind."""

from __future__ import annotations

import os
import sys
import time

from bd.errors import StorageError
from bd.store.state import StateFolder


class Busy(StorageError):
    code = "busy"


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed, unless someone else has."""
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


class WriteLock:
    """Guards the local branch, the index and the checkout. It is never held over the network."""

    def __init__(self, state: StateFolder, timeout: float) -> None:
        self._state = state
        self._timeout = timeout
        self._descriptor = -1
        self._depth = 0

    def __enter__(self) -> None:
        if not self._depth:
            self._descriptor = self._acquire()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            os.close(self._descriptor)

    def _acquire(self) -> int:
        descriptor = self._state.open("lock")
        try:
            started = time.monotonic()
            while not try_lock(descriptor):
                waited = time.monotonic() - started
                if waited > self._timeout:
                    raise Busy(
                        f"Another bd has been busy here for {self._timeout:g} seconds",
                        "Wait for it to finish, or stop it, and try again.",
                    )
                time.sleep(min(0.002 + waited / 10, 0.02))
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor
