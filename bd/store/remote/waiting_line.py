"""One user's processes on one machine take turns at a remote, rather than race each other for it.

This only saves lost pushes. The remote's ref is still the lock, so whatever goes wrong here, a
process just goes ahead.
"""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress

from bd.store.lock import try_lock

# Whoever stays at the front for longer may be stopped or cut off, and is passed over.
_LONGEST_TURN = 10.0
_POLL_WHEN_NEXT = 0.008
_POLL_FOR_EACH_AHEAD = 0.1


class WaitingLine:
    """A folder of tickets, named by their time. A ticket counts while its owner keeps it locked."""

    def __init__(self, destination: str) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        name = hashlib.sha256(os.fsencode(destination)).hexdigest()[:32]
        self._folder = os.path.join(cache, "bd", name) if os.path.isabs(cache) else None
        self._ticket: tuple[int, str] | None = None

    @property
    def is_empty(self) -> bool:
        with suppress(OSError):
            return not any(map(_is_held, self._tickets()))
        return True

    def join(self, patience: float) -> None:
        """Return once all who came earlier have left, or after `patience` seconds."""
        if self._ticket or not self._folder:
            return
        path = os.path.join(self._folder, f"{time.time_ns():020}-{os.urandom(4).hex()}")
        with suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            self._ticket = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), path
            if try_lock(self._ticket[0]):
                self._wait_until_first(path, time.monotonic() + patience)

    def leave(self) -> None:
        if self._ticket:
            (descriptor, path), self._ticket = self._ticket, None
            os.close(descriptor)
            with suppress(OSError):
                os.unlink(path)
                os.rmdir(os.path.dirname(path))

    def _wait_until_first(self, mine: str, deadline: float) -> None:
        first_since: dict[str, float] = {}
        while (now := time.monotonic()) < deadline:
            ahead = [ticket for ticket in self._tickets() if ticket < mine]
            if not ahead:
                return
            first = min(ahead)
            if _is_held(first) and now - first_since.setdefault(first, now) < _LONGEST_TURN:
                time.sleep(_POLL_WHEN_NEXT + _POLL_FOR_EACH_AHEAD * (len(ahead) - 1))
            else:
                with suppress(FileNotFoundError):
                    os.unlink(first)

    def _tickets(self) -> list[str]:
        folder = self._folder
        return [os.path.join(folder, name) for name in os.listdir(folder)] if folder else []


def _is_held(ticket: str) -> bool:
    with suppress(FileNotFoundError), open(ticket, "r+b") as file:
        return not try_lock(file.fileno())
    return False
