"""Linux's word that nothing has happened in some folders, which spares a look at each file.

The kernel queues an event before the write that causes it returns, so silence is exact. Nothing
depends on this: wherever it is missing or fails, the answer is that something may have happened.
"""

from __future__ import annotations

import ctypes
import os
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress

# Modify, attributes, moved from, moved to, create, delete, and the folder's own deletion or move.
_EVENTS = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
# A network file system says nothing of what other machines write.
_LONGEST_TRUST_SECONDS = 30


class Inotify:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._process = os.getpid()
        self._trusted_until = 0.0
        if self._descriptor >= 0:
            weakref.finalize(self, os.close, self._descriptor)

    def listen(self, folders: Iterable[str]) -> None:
        """Forget what has happened so far, and listen to these folders from now on."""
        self.distrust()
        if self._descriptor >= 0 and self._process == os.getpid():  # a fork shares the queue
            while self._has_events():
                pass
            add = self._libc.inotify_add_watch
            if all(add(self._descriptor, os.fsencode(folder), _EVENTS) >= 0 for folder in folders):
                self._trusted_until = time.monotonic() + _LONGEST_TRUST_SECONDS

    def distrust(self) -> None:
        self._trusted_until = 0.0

    def is_silent(self) -> bool:
        if self._process != os.getpid() or (self._trusted_until and self._has_events()):
            self.distrust()
        return time.monotonic() < self._trusted_until

    def _has_events(self) -> bool:
        with suppress(BlockingIOError):
            return bool(os.read(self._descriptor, 1 << 16))
        return False
