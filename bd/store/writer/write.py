"""One write, from its request to its outcome.

NEW      Not run yet. It is DONE at once if it needs no remote, and otherwise WAITING.
WAITING  Needs a place in a batch. DONE if the remote fails, or has its commit from an earlier push.
IN_BATCH Decided in a batch. DONE if the batch reaches the remote, and otherwise WAITING again.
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
from bd.store.checkout.keeper import Look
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
    """The outcome of a write that succeeded. With no edits, `commit` is the one it ran on."""

    def __init__(self, value: T, tx: Transaction, commit: str) -> None:
        self.value = value
        self.tx = tx
        self.commit = commit
        self.is_confirmed = False  # whether the remote has the commit


class Decision(NamedTuple):
    """How a write was decided in one batch. The outcome holds if the remote accepts that batch."""

    batch: str
    base: str | None  # the remote's tip that the batch would replace
    outcome: Written[Any] | BdError


class Write(Generic[T]):
    def __init__(
        self,
        session: Session,
        state: StateFolder,
        operation: Callable[[Transaction], T],
        named: Sequence[str] = (),
        force: bool = False,
        look: Look = "unclosed",
    ) -> None:
        self.session = session
        self.operation = operation
        self.named = named  # the ids of issues, as the user typed them
        self.force = force
        self.look = look
        self.operation_id = ids.random_token()
        self.pending = PendingClaims(state)
        self.started = time.time()
        self.preceding: Write[Any] | None = None  # must succeed before this write runs
        self.named_issues: list[Issue] = []  # the issues with those ids at the start
        self.need = Need.LOCAL
        self.goes_alone = False  # its batch was refused, so it needs a batch to itself
        # Set if unpushed commits may have caused a refusal. The next push leaves them out.
        self.refusal: RemoteError | None = None
        self.fork_error: RemoteError | None = None  # set if two remotes have a ledger
        self.state = WriteState.NEW
        self.decisions: list[Decision] = []  # those whose push may reach the remote
        self.last_batch = ""  # the name of the last batch that it joined
        self.ran_ok = False  # in that batch
        self.written: Written[T] | None = None
        self.error: BdError | None = None

    @property
    def in_doubt(self) -> list[tuple[str | None, Written[T]]]:
        """The commits of this write that the remote may have, each with its batch's base."""
        outcomes = ((base, outcome) for _, base, outcome in self.decisions)
        return [(base, it) for base, it in outcomes if isinstance(it, Written) and it.tx.edits]

    @property
    def awaits_remote(self) -> bool:
        return self.state in (WriteState.WAITING, WriteState.IN_BATCH)

    @property
    def may_run(self) -> bool:
        """Whether any preceding write has succeeded, or will if the remote accepts its batch."""
        if (first := self.preceding) is None:
            return True
        return first.ran_ok if first.state is WriteState.IN_BATCH else first.written is not None

    def join_batch(self, decision: Decision) -> None:
        self.decisions.append(decision)
        self.last_batch, self.ran_ok = decision.batch, isinstance(decision.outcome, Written)
        self.state = WriteState.IN_BATCH

    def take_result(self, result: PushResult) -> None:
        """Finish if this write's batch was confirmed. Otherwise it waits for another batch."""
        if not self.awaits_remote or self.last_batch != result.batch:
            return
        was_in_batch, self.state = self.state is WriteState.IN_BATCH, WriteState.WAITING
        if result.kind == "refused":
            self.goes_alone = True
        elif was_in_batch and result.kind == "unsent":
            self.decisions.pop()
        # If the remote was asked before this write began, its answer may be out of date.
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
        """Remove the intents (files that let a retry find its claim) that are no longer needed.

        `is_delivered` says whether the write's result has reached the user.
        """
        written = self.written
        if written and is_delivered:
            settled = {self.operation_id, *written.tx.adopted}
            if written.tx.edits and written.is_confirmed:
                # This push moved the remote, so a dead process's push can no longer arrive.
                settled |= self.pending.taken_over - written.tx.claims_in_force
            for operation in settled:
                self.pending.discharge(operation)
        elif self.error and not self.in_doubt:
            self.pending.discharge(self.operation_id)
        self.pending.let_go()
