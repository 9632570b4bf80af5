"""One write, from its request to its outcome.

NEW      Not run yet. It is DONE at once if it needs no remote, and otherwise WAITING.
WAITING  It needs a place in a batch. It is DONE if an earlier push of it turns out to have arrived,
         or if the remote fails.
IN_BATCH Decided in a batch that is being pushed. DONE if that arrives, and otherwise WAITING again.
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
    from bd.store.remote.queue import PushResult


T = TypeVar("T")


class WriteState(Enum):
    NEW = auto()
    WAITING = auto()
    IN_BATCH = auto()
    DONE = auto()


class Written(Generic[T]):
    """A write's return value and its commit (the parent commit, if it changed nothing)."""

    def __init__(self, value: T, tx: Transaction, commit: str) -> None:
        self.value = value
        self.tx = tx
        self.commit = commit
        self.is_confirmed = False  # whether the remote has the commit


class Decision(NamedTuple):
    """How a write was decided in one batch. The outcome holds if the remote accepts that batch."""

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
        self.named = named  # the ids of issues, as the user typed them
        self.force = force
        self.operation_id = ids.random_token()
        self.pending = PendingClaims(state)
        self.started = time.time()
        self.after: Write[Any] | None = None  # a preceding write, which must succeed first
        self.named_issues: list[Issue] = []  # what `named` meant when the write began
        self.need = Need.LOCAL
        self.goes_alone = False  # whether it needs a batch to itself, after a refused one
        # Set if the remote refused it along with unpushed commits. The next push leaves those out.
        self.refusal: RemoteError | None = None
        self.fork: RemoteError | None = None  # why no claim is safe, if two remotes have the ledger
        self.state = WriteState.NEW
        self.decisions: list[Decision] = []  # the latest, and those whose push may yet arrive
        self.last_batch = ""  # the name of the last batch that it joined
        self.wants_push = False  # False if deciding it in that batch gave an error
        self.written: Written[T] | None = None
        self.error: BdError | None = None

    @property
    def in_doubt(self) -> list[tuple[str | None, Written[T]]]:
        """The base and the change of each decision whose commit may be on the remote."""
        outcomes = ((base, outcome) for _, base, outcome in self.decisions)
        return [(base, it) for base, it in outcomes if isinstance(it, Written) and it.tx.edits]

    @property
    def is_open(self) -> bool:  # whether it still waits for the remote
        return self.state in (WriteState.WAITING, WriteState.IN_BATCH)

    @property
    def is_succeeding(self) -> bool:
        """Whether the write is made, or will be if the remote accepts its batch."""
        return self.wants_push if self.state is WriteState.IN_BATCH else self.written is not None

    def join_batch(self, decision: Decision) -> None:
        self.decisions.append(decision)
        self.last_batch, self.wants_push = decision.batch, isinstance(decision.outcome, Written)
        self.state = WriteState.IN_BATCH

    def take_result(self, result: PushResult) -> None:
        """Finish if this write's batch was confirmed. Otherwise it waits for another batch."""
        if not self.is_open or self.last_batch != result.batch:
            return
        was_in_batch, self.state = self.state is WriteState.IN_BATCH, WriteState.WAITING
        if result.kind == "refused":
            self.goes_alone = True
        elif was_in_batch and result.kind == "unsent":
            self.decisions.pop()
        # An answer from before this write began may be out of date, so it confirms nothing.
        elif was_in_batch and result.kind == "current" and result.at >= self.started:
            self.finish(self.decisions[-1].outcome, is_confirmed=True)

    def finish(self, outcome: Written[T] | BdError, *, is_confirmed: bool = False) -> None:
        self.state = WriteState.DONE
        if isinstance(outcome, BdError):
            self.error = outcome
        else:
            self.written, outcome.is_confirmed = outcome, is_confirmed

    def result(self) -> Written[T]:
        if self.written is None:
            raise self.error or AssertionError("the write is not done")
        return self.written

    def settle_intents(self, is_delivered: bool) -> None:
        """Remove the intents (see `pending_claims`) that no retry of this command will need.

        `is_delivered` says whether the write's result has reached the user.
        """
        written = self.written
        if written and is_delivered:
            settled = {self.operation_id, *written.tx.adopted}
            if written.tx.edits and written.is_confirmed:
                # The branch has moved, so an old push that has not arrived never will.
                settled |= self.pending.taken_over - written.tx.claims_in_force
            for operation in settled:
                self.pending.discharge(operation)
        elif self.error and not self.in_doubt:
            self.pending.discharge(self.operation_id)
        self.pending.let_go()
