"""How the processes of one clone share a push. It is all files, and no process is special.

- Whoever locks the *seat* is the *pusher*. Each of the others, a *waiter*, locks a file of its own.
- The pusher opens a *batch* and invites each waiter. A waiter decides its writes on top of the
  batch's commits and adds its own. Then the pusher closes the batch and pushes it.
- Each waiter gets the *result*. Without one, it looks for its commit in the remote's history.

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


_SEAT, _BATCH, _WAITERS = "queue/seat", "queue/batch", "queue/tickets"
_HEARTBEAT_SECONDS = 0.5
_STALLED_SECONDS = 5.0  # without a heartbeat of the pusher
_ANSWER_SECONDS = 2.0  # without any waiter's answer, after which the batch goes as it is


class PushBatch:
    """Commits that wait for one push. Their objects are here, and not yet in the repository."""

    def __init__(self, name: str, base: str | None) -> None:
        self.name = name
        self.base = base  # the remote's tip that it would replace
        self.head: str | None = None  # the commit to push
        self.changes = 0  # how many of its writes were decided without an error
        self.waiters: list[str] = []  # the ids of those who have added writes
        self.objects: Unsaved = {}
        self.documents: dict[str, Document] = {}  # by blob, so that nobody parses them again


ResultKind = Literal[
    "current",  # the push arrived, or there was nothing to push and the remote had not moved
    "unsent",  # the remote does not have the batch
    "unsure",  # the push failed, but may have arrived
    "refused",  # the remote objects to something in the batch
    "silent",  # the remote did not answer in time
]


class PushResult(NamedTuple):
    batch: str
    kind: ResultKind
    at: float = 0  # when the remote was asked
    cause: str = ""


class Queue:
    def __init__(self, state: StateFolder, lock: WriteLock) -> None:
        self._state = state
        self._lock = lock
        self._waiter: tuple[str, int] | None = None  # this waiter's id, and its locked file
        self._beat = (0, 0.0)  # the pusher's last heartbeat, and when this process first saw it

    def take_seat(self) -> Seat | None:
        """The seat, if it is free. A stalled pusher's seat is removed, for a later call to take."""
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
    def waiter_id(self) -> str:
        if self._waiter is None:
            name = ids.random_token()
            with self._lock:  # so that nobody finds it before it is locked
                self._waiter = name, self._state.open(f"{_WAITERS}/{name}")
                try_lock(self._waiter[1])
        return self._waiter[0]

    def leave(self) -> None:
        if self._waiter:
            (name, descriptor), self._waiter = self._waiter, None
            os.close(descriptor)
            self._remove_waiter(name)

    def is_invited(self) -> bool:
        return self._state.exists(f"{_WAITERS}/{self.waiter_id}.invited")

    def answer_invitation(self) -> None:
        self._state.remove(f"{_WAITERS}/{self.waiter_id}.invited")

    def result(self) -> PushResult | None:
        if self._waiter is None:
            return None
        name = f"{_WAITERS}/{self.waiter_id}.verdict"
        found = self._state.recall(name)
        return PushResult(**found) if found and self._state.remove(name) else None

    # The batch, under the write lock

    def open_batch(self) -> PushBatch | None:
        with suppress(EOFError, ValueError):
            batch = PushBatch("", None)
            vars(batch).update(marshal.loads(self._state.read(_BATCH)))
            return batch
        return None

    def save(self, batch: PushBatch) -> None:
        self._state.write(_BATCH, marshal.dumps(vars(batch), 4))

    def close_batch(self, name: str) -> PushBatch | None:
        """None if another process has taken the seat, and opened a batch of its own."""
        batch = self.open_batch()
        return batch if batch and batch.name == name and self._state.remove(_BATCH) else None

    # What the pusher does

    def waiting(self) -> list[str]:
        """The ids of the waiters that are alive. The caller holds the write lock."""
        names = {name.partition(".")[0] for name in self._state.names(_WAITERS)}
        return [name for name in names if self._is_alive(name)]

    def invite(self, waiters: list[str]) -> list[str]:
        """Invite the waiters and return them, except any that ignored its last invitation."""
        awake = [it for it in waiters if not self._state.exists(f"{_WAITERS}/{it}.invited")]
        for name in awake:
            self._state.write(f"{_WAITERS}/{name}.invited", b"")
        return awake

    def await_answers(self, waiters: list[str]) -> None:
        last_answer = time.monotonic()
        while waiters and time.monotonic() - last_answer < _ANSWER_SECONDS:
            time.sleep(0.005)
            left = [it for it in waiters if self._state.exists(f"{_WAITERS}/{it}.invited")]
            if left != waiters:
                waiters, last_answer = left, time.monotonic()

    def tell(self, waiters: list[str], result: PushResult) -> None:
        for name in waiters:
            with suppress(OSError):
                self._state.remember(f"{_WAITERS}/{name}.verdict", result._asdict())

    def _is_alive(self, name: str) -> bool:
        with open(self._state.open(f"{_WAITERS}/{name}"), "rb") as file:
            is_dead = try_lock(file.fileno())
        if is_dead:
            self._remove_waiter(name)
        return not is_dead

    def _remove_waiter(self, name: str) -> None:
        for suffix in ("", ".invited", ".verdict"):
            self._state.remove(f"{_WAITERS}/{name}{suffix}")


class Seat:
    """The pusher's lock. A thread keeps touching the file, so waiters can tell that it runs."""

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
