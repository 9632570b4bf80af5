"""How the processes of one clone share a push. It is all files, and no process is special.

- Whoever locks the *seat* is the pusher. The others each lock a *ticket*, and wait.
- The pusher opens a *batch* and invites each ticket. A waiter decides on top of the batch's
  commits and adds its own. Then the pusher closes the batch and pushes it.
- Each waiter gets a *verdict*. Without one, it looks for its commit in the confirmed history.

The system releases a dead process's locks. One that stalls is passed over. The remote's ref stays
the only lock that a claim depends on, so the worst that can go wrong here is a wasted push.
"""

from __future__ import annotations

import marshal
import os
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from bd.model import ids
from bd.model.values import Document
from bd.store.local.lock import WriteLock, holder_of, sign, this_process, try_lock
from bd.store.local.state import StateFolder

if TYPE_CHECKING:
    from bd.git.objects import Unsaved


_SEAT, _BATCH, _TICKETS = "queue/seat", "queue/batch", "queue/tickets"
_HEARTBEAT_SECONDS = 0.5
_STALLED_SECONDS = 5.0  # without a heartbeat of the pusher
_LONGEST_BOARDING_PAUSE = 2.0


class Batch:
    """Commits that wait for one push. Their objects are here, and not yet in the repository."""

    def __init__(self, name: str, base: str | None) -> None:
        self.name = name
        self.base = base  # the remote's tip that it would replace
        self.head: str | None = None
        self.changes = 0  # how many writes need it pushed, as opposed to only found current
        self.tickets: list[str] = []
        self.objects: Unsaved = {}
        self.documents: dict[str, Document] = {}  # by blob, so that nobody parses them again


# `current` is a landed push, or a fetch that found nothing new. After `unsure` the batch may have
# landed, and after `unsent` it has not. With `silent`, the remote does not answer.
VerdictKind = Literal["current", "unsent", "unsure", "refused", "silent"]


class Verdict(NamedTuple):
    batch: str
    kind: VerdictKind
    at: float = 0  # when the remote was asked
    cause: str = ""


class Queue:
    def __init__(self, state: StateFolder, lock: WriteLock) -> None:
        self._state = state
        self._lock = lock
        self._ticket: tuple[str, int] | None = None
        self._beat = (0, 0.0)  # the pusher's last heartbeat, and when this process first saw it

    def take_seat(self) -> Seat | None:
        descriptor = self._state.open(_SEAT)
        if try_lock(descriptor) and _is_at(descriptor, self._state.path(_SEAT)):
            sign(descriptor, this_process())
            return Seat(descriptor, self._state.path(_SEAT))
        try:
            beat, now = os.fstat(descriptor).st_mtime_ns, time.monotonic()
            if beat != self._beat[0]:
                self._beat = (beat, now)
            elif now - self._beat[1] > _STALLED_SECONDS:
                with self._lock:
                    if _is_at(descriptor, self._state.path(_SEAT)):
                        self._state.remove(_SEAT)
        finally:
            os.close(descriptor)
        return None

    # What a waiter does

    def pusher(self) -> str:
        return holder_of(self._state, _SEAT)

    @property
    def ticket(self) -> str:
        if self._ticket is None:
            name = ids.random_token()
            with self._lock:  # so that nobody finds it before it is locked
                self._ticket = name, self._state.open(f"{_TICKETS}/{name}")
                try_lock(self._ticket[1])
        return self._ticket[0]

    def leave(self) -> None:
        if self._ticket:
            (name, descriptor), self._ticket = self._ticket, None
            os.close(descriptor)
            self._remove_ticket(name)

    def is_invited(self) -> bool:
        return self._state.exists(f"{_TICKETS}/{self.ticket}.invited")

    def answer_invitation(self) -> None:
        self._state.remove(f"{_TICKETS}/{self.ticket}.invited")

    def verdict(self) -> Verdict | None:
        if self._ticket is None:
            return None
        name = f"{_TICKETS}/{self.ticket}.verdict"
        found = self._state.recall(name)
        return Verdict(**found) if found and self._state.remove(name) else None

    # The batch, under the write lock

    def open_batch(self) -> Batch | None:
        with suppress(EOFError, ValueError):
            batch = Batch("", None)
            vars(batch).update(marshal.loads(self._state.read(_BATCH)))
            return batch
        return None

    def save(self, batch: Batch) -> None:
        self._state.write(_BATCH, marshal.dumps(vars(batch), 4))

    def close_batch(self, name: str) -> Batch | None:
        """None if another process has taken the seat, and opened a batch of its own."""
        batch = self.open_batch()
        return batch if batch and batch.name == name and self._state.remove(_BATCH) else None

    # What the pusher does

    def waiting(self) -> list[str]:
        """The tickets of live processes. The caller holds the write lock."""
        names = {name.partition(".")[0] for name in self._state.names(_TICKETS)}
        return [name for name in names if self._is_alive(name)]

    def invite(self, tickets: list[str]) -> list[str]:
        """Returns those to wait for. One that never answered the last invitation has stalled."""
        awake = [it for it in tickets if not self._state.exists(f"{_TICKETS}/{it}.invited")]
        for name in awake:
            self._state.write(f"{_TICKETS}/{name}.invited", b"")
        return awake

    def await_answers(self, tickets: list[str]) -> None:
        last_answer = time.monotonic()
        while tickets and time.monotonic() - last_answer < _LONGEST_BOARDING_PAUSE:
            time.sleep(0.005)
            left = [it for it in tickets if self._state.exists(f"{_TICKETS}/{it}.invited")]
            if left != tickets:
                tickets, last_answer = left, time.monotonic()

    def tell(self, tickets: list[str], verdict: Verdict) -> None:
        for name in tickets:
            with suppress(OSError):
                self._state.remember(f"{_TICKETS}/{name}.verdict", verdict._asdict())

    def _is_alive(self, name: str) -> bool:
        descriptor = self._state.open(f"{_TICKETS}/{name}")
        is_dead = try_lock(descriptor)
        os.close(descriptor)
        if is_dead:
            self._remove_ticket(name)
        return not is_dead

    def _remove_ticket(self, name: str) -> None:
        for suffix in ("", ".invited", ".verdict"):
            self._state.remove(f"{_TICKETS}/{name}{suffix}")


class Seat:
    """Held by the pusher, with a heartbeat that stops if its process does."""

    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor = descriptor
        self._path = path
        self._left = threading.Event()

    def __enter__(self) -> Seat:
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        os.close(self._descriptor)

    @property
    def is_mine(self) -> bool:
        return _is_at(self._descriptor, self._path)

    def _beat(self) -> None:
        while not self._left.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)


def _is_at(descriptor: int, path: str) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    return False
