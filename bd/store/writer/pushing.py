"""Taking a process's waiting writes to the remote: as the pusher, or in another's batch."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Sequence
from typing import Any

from bd.errors import RemoteError
from bd.formats import layout
from bd.git.network import Declined, Silent, Stale, Unconfirmed, Unsent
from bd.model import ids
from bd.store.branch import Branch
from bd.store.ledger import Ledger
from bd.store.local.lock import QUIET_SECONDS
from bd.store.remote import retry
from bd.store.remote.exchange import Exchange
from bd.store.remote.pace import Pace
from bd.store.remote.queue import Batch, Queue, Seat, Verdict, VerdictKind
from bd.store.transaction import Need
from bd.store.writer import deciding
from bd.store.writer.write import State, Write

_LONGEST_NAP = 0.04
# After a longer wait for its turn, the pusher expects that the remote has moved.
_FRESH_SECONDS = 0.2
_SLOW_INDEXING_SECONDS = 0.5
_MOST_FETCHES_A_TRY = 3


class Pushing:
    """One thread runs it, for the writes of all. Others may use the ledger while it waits."""

    def __init__(self, ledger: Ledger, writes: list[Write[Any]]) -> None:
        self._ledger = ledger
        self._turn = ledger.turn
        self._writes = writes  # other threads add to it
        # Objects and a lock of its own, so that other threads may use the ledger's meanwhile.
        self._branch = Branch(ledger.repository, ledger.session)
        self._queue = Queue(self._branch.state, self._branch.lock)
        self._last_words = ""
        self._explain_at = time.time() + QUIET_SECONDS

    def run(self, own: Sequence[Write[Any]]) -> None:
        """Return once these writes are done. The rest are left to their own threads."""
        nap = 0.002
        try:
            while self._undone(own):
                if seat := self._queue.take_seat():
                    with seat:
                        self._hear()
                        self._queue.leave()
                        self._push(seat, own)
                elif self._follow():
                    nap = 0.002
                else:
                    time.sleep(nap := min(nap * 1.3, _LONGEST_NAP))
        finally:
            self._queue.leave()
            self._branch.close()

    def _undone(self, among: Sequence[Write[Any]] | None = None) -> list[Write[Any]]:
        """The writes that still need a batch."""
        with self._turn:
            for write in self._writes:
                if write.is_open and write.after and write.after.error:
                    write.finish(copy.copy(write.after.error))
            return [write for write in (self._writes if among is None else among) if write.is_open]

    def _give_up(self, writes: list[Write[Any]], error: RemoteError | None) -> None:
        with self._turn:
            deciding.find_landed(self._ledger, writes)
            for write in writes:
                if write.state is not State.DONE:
                    deciding.carry_on_alone(self._ledger, write, error)

    def _give_up_if_overdue(self) -> None:
        limit = time.time() - retry.patience(self._branch)
        if overdue := [
            it for it in self._undone() if it.started < limit and it.state is State.WAITING
        ]:
            self._give_up(overdue, retry.too_busy(self._branch, self._last_words))

    # As a waiter

    def _follow(self) -> bool:
        """Do what the pusher asks for, if anything. Returns whether there was news."""
        # In this order, because a batch's verdict is written before the next invitation.
        is_invited = self._queue.is_invited()
        has_heard = self._hear()
        if time.time() > self._explain_at and self._undone():
            self._explain_at = math.inf
            self._branch.session.warn_once(
                f"Waiting for {self._queue.pusher()}, which is pushing for this clone."
            )
        if is_invited:
            with self._turn, self._ledger.branch.lock:
                batch = self._queue.open_batch()
                # After a late answer to an old invitation, a write may be in this batch already.
                writes = [
                    write
                    for write in self._undone()
                    if batch and write.last_batch != batch.name and not write.goes_alone
                ]
                if batch and writes:
                    self._board(writes, batch)
                    batch.tickets.append(self._queue.ticket)
                    self._queue.save(batch)
            self._queue.answer_invitation()
        else:
            self._give_up_if_overdue()
        return is_invited or has_heard

    def _hear(self) -> bool:
        verdict = self._queue.verdict()
        if verdict and verdict.kind == "silent":
            self._give_up(self._undone(), RemoteError(verdict.cause, "Try again."))
        elif verdict:
            self._apply(verdict)
        return verdict is not None

    def _apply(self, verdict: Verdict) -> None:
        with self._turn:
            for write in self._writes:
                write.hear(verdict)
            self._turn.notify_all()

    def _board(self, writes: list[Write[Any]], batch: Batch) -> None:
        self._ledger.index.mending(self._ledger.level_index)
        deciding.board(self._ledger, writes, batch)

    # As the pusher

    def _push(self, seat: Seat, own: Sequence[Write[Any]]) -> None:
        for write in self._undone():
            write.state = State.WAITING  # whoever had its batch is gone
        try:
            self._push_until_done(seat, own)
        except RemoteError as error:
            if isinstance(error.__cause__, Silent):  # or each waiter would wait as long again
                with self._branch.lock:
                    self._queue.tell(
                        self._queue.waiting(), Verdict("", "silent", cause=error.message)
                    )
            self._give_up(self._undone(), error)

    def _push_until_done(self, seat: Seat, own: Sequence[Write[Any]]) -> None:
        branch, exchange = self._branch, Exchange(self._branch)
        judge, base = retry.Retry(exchange.name), branch.seen()
        failed: tuple[Batch, Declined | Unconfirmed] | None = None
        must_fetch, fetched_at = base is None or exchange.pace.expects_rivals(), 0.0
        last_seen = base
        while self._undone(own) and seat.is_mine:
            has_waited = self._wait_for_turn(exchange.pace) > _FRESH_SECONDS
            began = time.time()
            if must_fetch or has_waited:
                base, began = self._catch_up(exchange)
                fetched_at = began
            if failed and not self._has_landed(failed[0]):
                self._judge(judge, *failed, has_moved=base != failed[0].base)
            failed, must_fetch = None, True
            self._give_up_if_overdue()
            batch = self._gather(base) if self._undone(own) else None
            if batch is None or batch.head is None:
                continue
            if not batch.changes or batch.head == base:
                # Refusals and writes that change nothing need only a current view.
                if not fetched_at and self._fetch(exchange) == base:
                    fetched_at = began
                self._tell(batch, "current" if fetched_at else "unsent", fetched_at)
            elif error := self._send(exchange, batch, was_alone=batch.base == last_seen):
                failed = batch, error
                # A first push only guesses that nothing has changed, so it loses no race.
                if fetched_at or not isinstance(error, Stale):
                    waited = began - min((it.started for it in self._undone()), default=began)
                    exchange.pace.note_loss(time.time() - began, waited)

    def _wait_for_turn(self, pace: Pace) -> float:
        delay = max(pace.delay(), 0)
        if delay > retry.patience(self._branch):
            raise retry.too_busy(self._branch, f"it asks for a pause of {delay:.0f} seconds")
        time.sleep(delay)
        return delay

    def _catch_up(self, exchange: Exchange) -> tuple[str | None, float]:
        """The remote's tip, and when it was asked for.

        After slow indexing it fetches again, because what is decided on an old tip is wasted.
        """
        for _ in range(_MOST_FETCHES_A_TRY):
            began, tip = time.time(), self._fetch(exchange)
            fetched = time.time()
            with self._turn, self._ledger.branch.lock:
                self._ledger.index.mending(self._ledger.level_index)
            if time.time() - fetched < _SLOW_INDEXING_SECONDS:
                break
        return tip, began

    def _fetch(self, exchange: Exchange) -> str | None:
        tip = exchange.fetch(may_push=True)
        for path in exchange.merger.clashed:
            self._branch.session.warn_once(
                f"An earlier change of yours to {layout.stem(path)} lost to one published first. "
                "It is kept: see `bd conflicts`."
            )
        if tip is None:  # only a sync makes the branch
            self._give_up([it for it in self._undone() if it.need is not Need.PUBLISH], None)
        with self._turn:
            deciding.find_landed(self._ledger, self._undone())
            self._turn.notify_all()
        return tip

    def _has_landed(self, batch: Batch) -> bool:
        git, seen = self._branch.git, self._branch.seen()
        return bool(
            seen
            and seen != batch.base
            and git.objects.find(batch.head or "")
            and git.commits.is_ancestor(batch.head or "", seen)
        )

    def _judge(
        self, judge: retry.Retry, batch: Batch, error: Declined | Unconfirmed, *, has_moved: bool
    ) -> None:
        """After a refusal each write goes alone, so that only the one that it is about fails."""
        try:
            judge.judge(error, has_moved=has_moved)
        except RemoteError as refusal:
            if refusal.code != "push_refused":
                raise
            if batch.changes > 1 or batch.tickets:
                self._tell(batch, "refused")
                return
            with self._turn:
                for write in self._undone():
                    if write.last_batch == batch.name and write.wants_push:
                        self._settle_refused(write, refusal, error)

    def _settle_refused(self, write: Write[Any], refusal: RemoteError, cause: Exception) -> None:
        """A refused write is not kept, because every later push of the clone would carry it.

        If the clone may push nothing at all, keeping the write stops nobody.
        """
        branch, seen = self._branch, self._branch.seen()
        write.attempts, write.state = write.attempts[:-1], State.WAITING
        if write.need is Need.PUBLISH or seen is None or retry.is_about_access(cause):
            deciding.carry_on_alone(self._ledger, write, refusal)
        elif write.refusal is None and branch.tip() != seen:
            write.refusal, write.goes_alone = refusal, True
        else:
            write.finish(retry.refused_alone(branch.remote_name or "", cause))

    def _gather(self, base: str | None) -> Batch | None:
        """Decide this process's writes, and give the others their chance to add theirs."""
        queue, batch = self._queue, Batch(ids.random_token(), base)
        with self._turn, self._ledger.branch.lock:
            writes = self._undone()
            alone = [write for write in writes if write.goes_alone]
            if base:
                batch.base = self._branch.seen()  # a waiter's poll may have fetched since
            self._board(alone[:1] or writes, batch)
            invited = [] if alone or base is None else queue.waiting()
            if not invited:
                return batch
            queue.save(batch)
        queue.await_answers(queue.invite(invited))
        with self._branch.lock:
            return queue.close_batch(batch.name)

    def _send(
        self, exchange: Exchange, batch: Batch, *, was_alone: bool
    ) -> Declined | Unconfirmed | None:
        git, head = self._branch.git, batch.head or ""
        git.objects.add_unsaved(batch.objects)
        try:
            if batch.base and not git.commits.is_ancestor(batch.base, head):
                raise Stale("git has moved the local branch")
            exchange.push(batch.base, head)
            sent_at = time.time()
            exchange.merger.take_published(
                head, replaces=None if batch.base else self._branch.seen()
            )
        except (Declined, Unconfirmed) as error:
            self._tell(batch, "unsent" if isinstance(error, Unsent) else "unsure")
            self._last_words = "" if isinstance(error, Stale) else str(error)
            return error
        except RemoteError:
            self._tell(batch, "unsent")
            raise
        finally:
            git.objects.take_unsaved()
        exchange.pace.note_win(was_alone=was_alone)
        self._ledger.index.parsed.update(batch.documents)
        self._tell(batch, "current", sent_at)
        return None

    def _tell(self, batch: Batch, kind: VerdictKind, at: float = 0) -> None:
        verdict = Verdict(batch.name, kind, at)
        self._queue.tell(batch.tickets, verdict)
        self._apply(verdict)
