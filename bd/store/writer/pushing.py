"""Taking a process's writes to the remote, as the pusher or as a waiter (see `remote/queue`)."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from bd.errors import RemoteError
from bd.formats import layout
from bd.git.network import Declined, Silent, Stale, Unconfirmed, Unsent
from bd.model import ids
from bd.model.backoff import Backoff
from bd.store.branch import Branch
from bd.store.ledger import Ledger
from bd.store.local.lock import QUIET_SECONDS
from bd.store.remote import retry
from bd.store.remote.exchange import Exchange
from bd.store.remote.queue import PushBatch, PushResult, Queue, ResultKind, Seat
from bd.store.transaction import Need
from bd.store.writer import deciding
from bd.store.writer.write import Write, WriteState

_NAPS = Backoff(0.0026, 0.04, growth=1.3)  # a waiter's pauses between polls
_FRESH_SECONDS = 0.2  # after a longer pause, the remote has probably moved
_SLOW_INDEXING_SECONDS = 0.5
_MOST_FETCHES_PER_TRY = 3


class _Base(NamedTuple):
    """The remote's tip, on which one try builds its batch."""

    tip: str | None  # None if the remote has no ledger branch
    at: float  # when the try began
    is_guess: bool  # True if `tip` is the seen tip, and was not fetched


class _FailedPush(NamedTuple):
    batch: PushBatch
    error: Declined | Unconfirmed


class Pushing:
    """The loop in which one thread pushes the writes of all threads."""

    def __init__(self, ledger: Ledger, writes: list[Write[Any]]) -> None:
        self._ledger = ledger
        self._turn = ledger.turn  # a thread holds this while it uses the ledger or the writes
        self._writes = writes  # other threads add to it
        # A second Branch, for use without `_turn` while this thread waits for the network.
        self._branch = Branch(ledger.repository, ledger.session)
        self._queue = Queue(self._branch.state, self._branch.lock)
        self._last_error = ""  # the remote's words, for the message on giving up
        self._explain_at = time.time() + QUIET_SECONDS  # when to tell the user why bd waits

    def run(self, own: Sequence[Write[Any]]) -> None:
        """Return once `own`, this thread's writes, are done, even if other writes are not."""
        nap = 0.0
        try:
            while self._unfinished(own):
                if seat := self._queue.take_seat():
                    with seat:
                        self._read_result()  # from the previous pusher, if any
                        self._queue.leave()
                        self._push(seat, own)
                elif self._follow_pusher():
                    nap = 0.0
                else:
                    time.sleep(nap := _NAPS.after(nap))
        finally:
            self._queue.leave()
            self._branch.close()

    def _unfinished(self, among: Sequence[Write[Any]] | None = None) -> list[Write[Any]]:
        """Fail each write whose preceding write has failed, and return those still unfinished."""
        with self._turn:
            for write in self._writes:
                if write.awaits_remote and write.preceding and write.preceding.error:
                    write.finish(copy.copy(write.preceding.error))
            return [it for it in (self._writes if among is None else among) if it.awaits_remote]

    def _give_up(self, writes: list[Write[Any]], error: RemoteError | None) -> None:
        """Finish these writes without the remote, unless an earlier push of theirs arrived."""
        with self._turn:
            deciding.finish_arrived(self._ledger, writes)
            for write in writes:
                if write.state is not WriteState.DONE:
                    deciding.finish_without_remote(self._ledger, write, error)

    def _give_up_if_overdue(self) -> None:
        limit = time.time() - retry.patience(self._branch)
        waiting = [write for write in self._unfinished() if write.state is WriteState.WAITING]
        if overdue := [write for write in waiting if write.started < limit]:
            self._give_up(overdue, retry.too_busy(self._branch, self._last_error))

    # As a waiter

    def _follow_pusher(self) -> bool:
        """Read the pusher's result and answer its invitation. Returns whether there was either."""
        # The pusher writes a result, then invites. Reading in reverse order misses no result.
        is_invited = self._queue.is_invited()
        has_result = self._read_result()
        if time.time() > self._explain_at and self._unfinished():
            self._explain_at = math.inf
            self._branch.session.warn_once(
                f"Waiting for {self._queue.pusher()}, which is pushing for this clone."
            )
        if is_invited:
            with self._turn, self._ledger.branch.lock:
                batch = self._queue.open_batch()
                # A write is in this batch already if the waiter answered an old invitation late.
                writes = [
                    write
                    for write in self._unfinished()
                    if batch and write.last_batch != batch.name and not write.goes_alone
                ]
                if batch and writes:
                    deciding.add_to_batch(self._ledger, writes, batch)
                    batch.waiters.append(self._queue.waiter_id)
                    self._queue.save(batch)
            self._queue.answer_invitation()
        else:
            self._give_up_if_overdue()
        return is_invited or has_result

    def _read_result(self) -> bool:
        result = self._queue.result()
        if result and result.kind == "silent":
            self._give_up(self._unfinished(), RemoteError(result.cause, "Try again."))
        elif result:
            self._take_result(result)
        return result is not None

    def _take_result(self, result: PushResult) -> None:
        with self._turn:
            for write in self._writes:
                write.take_result(result)
            self._turn.notify_all()

    # As the pusher

    def _push(self, seat: Seat, own: Sequence[Write[Any]]) -> None:
        for write in self._unfinished():
            write.state = WriteState.WAITING  # any earlier batch has lost its pusher
        try:
            self._push_until_done(seat, own)
        except RemoteError as error:
            if isinstance(error.__cause__, Silent):  # spare each waiter the same timeout
                silent = PushResult("", "silent", cause=error.message)
                with self._branch.lock:
                    self._queue.tell(self._queue.waiting(), silent)
            self._branch.last_failure.note("push", error.message)
            self._give_up(self._unfinished(), error)

    def _push_until_done(self, seat: Seat, own: Sequence[Write[Any]]) -> None:
        """Push batches until `own` are done, or another process has taken the seat.

        Each try learns the remote's tip, decides the writes on it, and pushes them. A failed
        push is handled in the next try, because only a fetch shows whether it arrived after all,
        lost a race, or was refused. Raises RemoteError when more tries would not help.
        """
        exchange = Exchange(self._branch)
        refusals, first_seen = retry.Retry(exchange.name), self._branch.seen()
        # The first try saves a fetch by guessing that the remote has not moved.
        guess = None if exchange.pace.expects_rivals() else first_seen
        failed: _FailedPush | None = None
        while self._unfinished(own) and seat.is_mine:
            guess = guess if self._await_pace(exchange) <= _FRESH_SECONDS else None
            with nullcontext() if guess else exchange.turn():
                base = _Base(guess, time.time(), is_guess=True) if guess else self._base(exchange)
                if failed and not self._has_arrived(failed.batch):
                    self._handle_failure(refusals, failed, base.tip)
                guess, failed = None, self._try(exchange, own, base, first_seen)

    def _try(
        self, exchange: Exchange, own: Sequence[Write[Any]], base: _Base, first_seen: str | None
    ) -> _FailedPush | None:
        """Decide the writes on `base`, and push them."""
        self._give_up_if_overdue()
        batch = self._gather(base.tip) if self._unfinished(own) else None
        if batch is None or batch.head is None:
            return None
        if not batch.changes or batch.head == base.tip:
            self._confirm_without_push(exchange, batch, base)
            return None
        if failed := self._send(exchange, batch):
            self._slow_down(exchange, base, failed.error)
        else:
            exchange.pace.note_win(time.time() - base.at, was_alone=batch.base == first_seen)
        return failed

    def _await_pace(self, exchange: Exchange) -> float:
        """Wait until this clone may push. Returns the seconds that it has waited."""
        delay = max(exchange.pace.delay(), 0)
        if delay > retry.patience(self._branch):
            raise retry.too_busy(self._branch, f"it asks for a pause of {delay:.0f} seconds")
        time.sleep(delay)
        return delay

    def _base(self, exchange: Exchange) -> _Base:
        """Fetch the remote's tip, and index it."""
        # The remote has probably moved during a slow update of the index, so fetch again.
        for _ in range(_MOST_FETCHES_PER_TRY):
            began, tip = time.time(), self._fetch(exchange)
            fetched = time.time()
            with self._turn, self._ledger.branch.lock:
                self._ledger.index.mending(self._ledger.level_index)
            if time.time() - fetched < _SLOW_INDEXING_SECONDS:
                break
        return _Base(tip, began, is_guess=False)

    def _confirm_without_push(self, exchange: Exchange, batch: PushBatch, base: _Base) -> None:
        """Confirm a batch that changes nothing, if it was decided on the remote's current tip."""
        is_current = not base.is_guess or self._fetch(exchange) == base.tip
        self._report(batch, "current" if is_current else "unsent", base.at)

    def _slow_down(self, exchange: Exchange, base: _Base, error: Exception) -> None:
        """Lengthen the pause before the next push, unless this one failed only by a wrong guess."""
        if not (base.is_guess and isinstance(error, Stale)):
            oldest = min((write.started for write in self._unfinished()), default=base.at)
            exchange.pace.note_loss(time.time() - base.at, waited=base.at - oldest)

    def _fetch(self, exchange: Exchange) -> str | None:
        tip = exchange.fetch(may_push=True)
        for path in exchange.merger.clashed:
            self._branch.session.warn_once(
                f"An earlier change of yours to {layout.stem(path)} lost to one published first. "
                "`bd conflicts` shows both."
            )
        if tip is None:  # the remote has no ledger, and only a sync may create it there
            self._give_up([it for it in self._unfinished() if it.need is not Need.PUBLISH], None)
        with self._turn:
            deciding.finish_arrived(self._ledger, self._unfinished())
            self._turn.notify_all()
        return tip

    def _has_arrived(self, batch: PushBatch) -> bool:
        git, seen, head = self._branch.git, self._branch.seen(), batch.head or ""
        if not seen or seen == batch.base or not git.objects.find(head):
            return False
        return git.commits.is_ancestor(head, seen)

    def _handle_failure(self, refusals: retry.Retry, failed: _FailedPush, tip: str | None) -> None:
        """If the remote refused the batch, have its writes pushed one by one."""
        batch, error = failed
        try:
            refusals.judge(error, has_moved=tip != batch.base)
        except RemoteError as refusal:
            if refusal.code != "push_refused":
                raise
            if batch.changes > 1 or batch.waiters:
                self._report(batch, "refused")
                return
            with self._turn:
                for write in self._unfinished():
                    if write.last_batch == batch.name and write.ran_ok:
                        self._settle_refused(write, refusal, error)

    def _settle_refused(self, write: Write[Any], refusal: RemoteError, cause: Exception) -> None:
        """Handle a write that the remote refused in a batch of its own."""
        branch, seen = self._branch, self._branch.seen()
        branch.last_failure.note("push", refusal.message)
        write.decisions, write.state = write.decisions[:-1], WriteState.WAITING
        if write.need is Need.PUBLISH or seen is None or retry.is_about_access(cause):
            # Every push would be refused anyway, so keeping the write locally does no harm.
            deciding.finish_without_remote(self._ledger, write, refusal)
        elif write.refusal is None and branch.tip() != seen:
            write.refusal, write.goes_alone = refusal, True  # retry without the unpushed commits
        else:  # drop the write, or every later push would carry it and be refused too
            write.finish(retry.refused_alone(branch.remote_name or "", cause))

    def _gather(self, base: str | None) -> PushBatch | None:
        """Start a batch with this process's writes, and let the waiters add theirs."""
        queue, batch = self._queue, PushBatch(ids.random_token(), base)
        with self._turn, self._ledger.branch.lock:
            writes = self._unfinished()
            alone = [write for write in writes if write.goes_alone]
            if base:
                batch.base = self._branch.seen()  # another process may have fetched a newer tip
            deciding.add_to_batch(self._ledger, alone[:1] or writes, batch)
            invited = [] if alone or base is None else queue.waiting()
            if not invited:
                return batch
            queue.save(batch)
        queue.await_answers(queue.invite(invited))
        with self._branch.lock:
            return queue.close_batch(batch.name)

    def _send(self, exchange: Exchange, batch: PushBatch) -> _FailedPush | None:
        git, head = self._branch.git, batch.head or ""
        git.objects.add_unsaved(batch.objects)
        try:
            if batch.base and not git.commits.is_ancestor(batch.base, head):
                raise Stale("git has moved the local branch")
            exchange.push(batch.base, head)
            sent_at = time.time()
            deleted_tip = None if batch.base else self._branch.seen()
            exchange.merger.take_published(head, replaces=deleted_tip)
        except (Declined, Unconfirmed) as error:
            self._report(batch, "unsent" if isinstance(error, Unsent) else "unsure")
            self._last_error = "" if isinstance(error, Stale) else str(error)
            return _FailedPush(batch, error)
        except RemoteError:
            self._report(batch, "unsent")
            raise
        finally:
            git.objects.take_unsaved()
        self._ledger.index.parsed.update(batch.documents)
        self._report(batch, "current", sent_at)
        return None

    def _report(self, batch: PushBatch, kind: ResultKind, at: float = 0) -> None:
        result = PushResult(batch.name, kind, at)
        self._queue.tell(batch.waiters, result)
        self._take_result(result)
