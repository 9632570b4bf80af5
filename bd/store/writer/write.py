"""One write, from its request to its outcome.

NEW      Not run yet. It is DONE at once if it needs no remote, and otherwise WAITING.
WAITING  It needs a place in a batch. It is DONE if an earlier attempt turns out to have landed,
         or if the remote fails.
ABOARD   Decided in a batch that is being pushed. DONE if that lands, and otherwise WAITING again.
DONE     It has its `written` or its `error`.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from bd.errors import BdError, RemoteError
from bd.model import ids
from bd.model.issue import Issue
from bd.store.local.session import Session
from bd.store.local.state import StateFolder
from bd.store.remote.pending_claims import PendingClaims
from bd.store.transaction import Need, Transaction

if TYPE_CHECKING:
    from bd.store.remote.queue import Verdict


T = TypeVar("T")


class State(Enum):
    NEW = auto()
    WAITING = auto()
    ABOARD = auto()
    DONE = auto()


class Written(Generic[T]):
    """A decided change. `commit` is what it was decided on, if there was nothing to change."""

    def __init__(self, value: T, tx: Transaction, commit: str) -> None:
        self.value = value
        self.tx = tx
        self.commit = commit
        self.is_confirmed = False  # whether the remote has it


class Attempt(NamedTuple):
    """A write's place in one batch. Its outcome holds if that batch lands."""

    batch: str
    base: str | None
    outcome: Written[Any] | BdError


class Write(Generic[T]):
    def __init__(
        self,
        session: Session,
        state: StateFolder,
        operation: Callable[[Transaction], T],
        named: Sequence[str] = (),
        force: bool = False,
    ) -> None:
        self.session = session
        self.operation = operation
        self.named = named
        self.force = force
        self.operation_id = ids.random_token()
        self.pending = PendingClaims(state)
        self.started = time.time()
        self.after: Write[Any] | None = None  # it is not made unless that one is
        self.named_issues: list[Issue] = []  # as they were when it began
        self.need = Need.LOCAL
        self.goes_alone = False  # after the remote has refused a batch that it was in
        # Set if it was refused on top of the clone's unpushed changes. It then goes without them.
        self.refusal: RemoteError | None = None
        self.fork: RemoteError | None = None  # why no remote can confirm it, if two have the ledger
        self.state = State.NEW
        self.attempts: list[Attempt] = []  # the latest, and those that may yet land
        self.last_batch = ""
        self.wants_push = False  # in that batch, as opposed to being refused there
        self.written: Written[T] | None = None
        self.error: BdError | None = None

    @property
    def in_doubt(self) -> list[tuple[str | None, Written[T]]]:
        """The base and the change of each attempt whose commit may be on the remote."""
        outcomes = ((base, outcome) for _, base, outcome in self.attempts)
        return [(base, it) for base, it in outcomes if isinstance(it, Written) and it.tx.edits]

    @property
    def is_open(self) -> bool:
        return self.state in (State.WAITING, State.ABOARD)

    @property
    def stands(self) -> bool:
        """Whether it is made, or will be if its batch lands."""
        return self.wants_push if self.state is State.ABOARD else self.written is not None

    def board(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self.last_batch, self.wants_push = attempt.batch, isinstance(attempt.outcome, Written)
        self.state = State.ABOARD

    def hear(self, verdict: Verdict) -> None:
        if not self.is_open or self.last_batch != verdict.batch:
            return
        was_aboard, self.state = self.state is State.ABOARD, State.WAITING
        if verdict.kind == "refused":
            self.goes_alone = True
        elif was_aboard and verdict.kind == "unsent":
            self.attempts.pop()
        elif was_aboard and verdict.kind == "current" and verdict.at >= self.started:
            self.finish(self.attempts[-1].outcome, is_confirmed=True)

    def finish(self, outcome: Written[T] | BdError, *, is_confirmed: bool = False) -> None:
        self.state = State.DONE
        if isinstance(outcome, BdError):
            self.error = outcome
        else:
            self.written, outcome.is_confirmed = outcome, is_confirmed

    def result(self) -> Written[T]:
        if self.written is None:
            raise self.error or AssertionError("the write is not done")
        return self.written

    def settle_intents(self, is_delivered: bool) -> None:
        """An intent stays for a retry until its claim is known to be lost, or its maker is told."""
        written = self.written
        if written and is_delivered:
            settled = {self.operation_id, *written.tx.adopted}
            if written.tx.edits and written.is_confirmed:
                # The branch has moved, so an old push that has not landed never will.
                settled |= self.pending.held_abandoned() - written.tx.claims_in_force
            for operation in settled:
                self.pending.discharge(operation)
        elif self.error and not self.in_doubt:
            self.pending.discharge(self.operation_id)
        self.pending.let_go()
