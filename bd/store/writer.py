"""The one path by which anything is written, and the protocol that gives a claim one winner.

With a remote, its ref is the lock. The change is decided on the local branch, which holds all that
bd has seen of the remote, and pushed as a compare-and-swap against that last seen tip. The local
branch moves only after the remote says yes, so a losing claim never enters any history. After a
loss, bd fetches and decides again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from bd.errors import BdError, Contention, OutcomeUnknown, RemoteError
from bd.formats import layout
from bd.model import ids
from bd.model.text import listed
from bd.store.commit import build_commit
from bd.store.ledger import Ledger
from bd.store.remote.pending_claims import LostInMerge
from bd.store.transaction import Need, Transaction

if TYPE_CHECKING:
    from bd.store.remote.exchange import Exchange
    from bd.store.remote.retry import Retry


T = TypeVar("T")


class Written(Generic[T]):
    """A change that is made. `commit` is the branch's tip if there was nothing to change."""

    def __init__(self, value: T, tx: Transaction, commit: str) -> None:
        self.value = value
        self.tx = tx
        self.commit = commit
        self.is_confirmed = False  # whether the remote has it


class _Attempt(NamedTuple):
    parent: str  # the local tip that it was decided on
    base: str | None  # the remote tip that it replaces
    written: Written[Any]


def write(
    ledger: Ledger,
    operation: Callable[[Transaction], T],
    named: Iterable[str] = (),
    *,
    force: bool = False,
) -> Written[T]:
    """Run `operation` and commit what it did. It may run several times, so it must only decide."""
    named = list(named)
    ledger.refresh(named)
    ledger.branch.check_writable()
    writer = _Writer(ledger, operation, force, names_issues=bool(named))
    try:
        written = writer.run()
        ledger.follow_branch()
        writer.discharge_intents(written)
    except BdError:
        if not writer.may_be_made:
            ledger.pending.discharge(writer.operation_id)
        if writer.is_fresh:
            ledger.follow_branch()
        raise
    finally:
        ledger.pending.let_go()
        ledger.git.objects.forget_unsaved()
    for message in written.tx.warnings:
        ledger.session.observer.warn(message)
    return written


class _Writer(Generic[T]):
    def __init__(
        self,
        ledger: Ledger,
        operation: Callable[[Transaction], T],
        force: bool,
        *,
        names_issues: bool,
    ) -> None:
        self._names_issues = names_issues
        self._ledger = ledger
        self._operation = operation
        self._force = force
        self._uses_remote = not ledger.session.offline
        self._in_doubt: list[_Attempt] = []  # pushes that may yet turn out to have landed
        self._is_made = False
        self._need = Need.LOCAL
        self._refusal: BdError | None = None
        self._excuse = ""  # why a change that wants the remote stays local
        self.operation_id = ids.random_token()
        self.is_fresh = False  # whether the last decision followed a fetch

    @property
    def may_be_made(self) -> bool:
        return self._is_made or bool(self._in_doubt)

    def run(self) -> Written[T]:
        try:
            return self._run_until_made()
        finally:
            self._end_turn()

    def _run_until_made(self) -> Written[T]:
        while True:
            with self._ledger.branch.lock:
                attempt = self._decide()
                if attempt and not self._wants_remote():
                    if self._commit_locally(attempt):
                        return attempt.written
                    continue
            try:
                if written := self._consult_remote(attempt):
                    return written
            except RemoteError as error:
                if written := self._carry_on_without_remote(error):
                    return written

    def discharge_intents(self, written: Written[T]) -> None:
        pending = self._ledger.pending
        pending.discharge(self.operation_id)
        for operation in written.tx.adopted:
            pending.discharge(operation)
        if written.tx.edits and (written.is_confirmed or not self._ledger.branch.remote_name):
            # The branch has moved, so an old push that has not landed never will.
            for operation in pending.held_abandoned() - written.tx.claims_in_force:
                pending.discharge(operation)

    def _decide(self) -> _Attempt | None:
        """Run the operation on the local branch. None means: refused, but look at the remote."""
        ledger = self._ledger
        ledger.git.objects.forget_unsaved()
        try:
            tip, tx, value = ledger.index.mending(self._run_operation)
        except BdError as refusal:
            may_be_stale = self._need is Need.CONFIRM or isinstance(refusal, Contention)
            is_final = self.is_fresh or isinstance(refusal, LostInMerge)
            if is_final or not (may_be_stale and self._has_remote()):
                raise
            self._refusal = refusal
            return None
        self._refusal = None
        if tx.gained_claims():
            ledger.pending.intend(self.operation_id, tx.act.who)
        commit = build_commit(ledger.branch, tx, tip) if tx.edits else tip
        ledger.index.parsed.update(tx.blobs)
        base = ledger.branch.seen() if self._need is not Need.LOCAL else None
        return _Attempt(tip, base, Written(value, tx, commit))

    def _run_operation(self) -> tuple[str, Transaction, T]:
        ledger = self._ledger
        tip = ledger.index.catch_up()
        act = ledger.session.act(self.operation_id, force=self._force)
        tx = Transaction(ledger.index.view(), act, ledger.pending)
        try:
            value = self._operation(tx)
            tx.finish()
        finally:
            self._need = tx.need
        return tip, tx, value

    def _has_remote(self) -> bool:
        return self._uses_remote and self._ledger.branch.remote_name is not None

    def _wants_remote(self) -> bool:
        if self._need is Need.LOCAL or not self._has_remote():
            return False
        # A ledger that was never shared from here may have been shared from another clone.
        return self._ledger.branch.seen() is not None or (
            self._need is Need.CONFIRM and not self.is_fresh
        )

    def _commit_locally(self, attempt: _Attempt) -> bool:
        ledger, tx = self._ledger, attempt.written.tx
        if not tx.edits:
            return True
        if self._need is not Need.LOCAL and ledger.branch.remote_name:
            for issue in tx.gained_claims():
                ledger.pending.mark_unpublished(
                    issue, tx.act.who, provisional=ledger.session.offline
                )
            if self._excuse:
                tx.warn(self._excuse)
            elif ledger.session.offline and self._need is Need.CONFIRM and not tx.gained_claims():
                tx.warn("Offline, so the remote has not confirmed this. Run `bd sync` soon.")
        move = (attempt.parent, attempt.written.commit)
        self._is_made = ledger.branch.move({ledger.branch.ref: move}, tx.subject)
        return self._is_made

    def _consult_remote(self, attempt: _Attempt | None) -> Written[T] | None:
        """Push the attempt if there is one to push, else fetch. None means: decide again."""
        from bd.git.network import Declined, Unconfirmed

        if attempt is None or attempt.base is None:
            return self._fetch()
        base, written = attempt.base, attempt.written
        if written.commit == base or not self._ledger.git.commits.is_ancestor(base, written.commit):
            written.is_confirmed = self.is_fresh and written.commit == base
            return written if written.is_confirmed else self._fetch()
        retry = self._retry  # it times the attempt
        if not self.is_fresh and retry.has_line:
            retry.take_turn()
            return self._fetch()
        self._in_doubt.append(attempt)
        try:
            self._exchange.push(base, written.commit)
        except RemoteError:
            self._in_doubt.pop()
            raise
        except (Declined, Unconfirmed) as error:
            if isinstance(error, Unconfirmed):
                self._ledger.git.objects.flush()
            else:
                self._in_doubt.pop()
                self._ledger.git.objects.forget_unsaved()
            # A first push is a guess that nothing has changed; to lose it is not to lose a race.
            if self.is_fresh or isinstance(error, Unconfirmed):
                retry.pause()
            else:
                retry.take_turn()
            landed = self._fetch()
            if landed is None:
                retry.judge(error, has_moved=self._ledger.branch.seen() != base)
            return landed
        return self._confirmed(written)

    def _fetch(self) -> Written[T] | None:
        """Take in the remote. Returns an earlier attempt if it turns out to have landed."""
        ledger = self._ledger
        ledger.git.objects.forget_unsaved()
        was_shared = ledger.branch.seen() is not None
        tip = self._exchange.fetch()
        self.is_fresh = True
        for path in self._exchange.merger.clashed:
            ledger.session.warn_once(
                f"An earlier change of yours to {layout.stem(path)} lost to one published first. "
                "It is kept: see `bd conflicts`."
            )
        if tip is None:
            if was_shared:
                raise RemoteError(
                    f"The branch {ledger.branch.name} is gone from {self._exchange.name}",
                    "Run `bd sync` to publish it again from this clone.",
                    code="remote_branch_deleted",
                )
            return None
        for _, _, written in self._in_doubt:
            if ledger.git.commits.is_ancestor(written.commit, tip):
                return self._confirmed(written)
        self._in_doubt = [attempt for attempt in self._in_doubt if attempt.base == tip]
        if self._names_issues and (renamed := self._exchange.merger.renamed):
            raise Contention(
                f"Nothing was changed, because {listed(list(renamed))} now means another issue",
                f"Run the command again. Yours is now {listed(list(renamed.values()))}",
                code="id_taken",
            )
        return None

    def _confirmed(self, written: Written[T]) -> Written[T]:
        # The remote has it. If another process has moved the local branch, the two are merged.
        self._is_made = written.is_confirmed = True
        self._end_turn()
        self._exchange.record(written.commit)
        return written

    def _end_turn(self) -> None:
        if "_retry" in vars(self):
            self._retry.end_turn()

    def _carry_on_without_remote(self, error: RemoteError) -> Written[T] | None:
        ledger = self._ledger
        is_shared = ledger.branch.seen() or ledger.branch.tracked()
        if self._need is Need.CONFIRM and is_shared:
            if self._in_doubt:
                raise OutcomeUnknown(
                    f"The push was sent, but bd could not learn whether it landed. {error.message}",
                    "Run the same command again: if it did land, you get the same claim.",
                )
            error.hint += " To go on without the remote, add --offline."
            raise error
        if self._refusal:
            raise self._refusal
        self._uses_remote = False
        if not is_shared:
            return None
        self._excuse = f"{error.message}\nThe change is kept here. Run `bd sync` to publish it."
        if not self._in_doubt:
            return None
        # Keep the very commit that was sent, so that it merges with itself if it did land.
        written: Written[T] = self._in_doubt[-1].written
        self._exchange.merger.take_in(written.commit, "an unconfirmed push", is_published=False)
        written.tx.warn(self._excuse)
        return written

    @cached_property
    def _exchange(self) -> Exchange:
        return self._ledger.exchange()

    @cached_property
    def _retry(self) -> Retry:
        from bd.store.remote.retry import Retry

        return Retry(self._ledger.branch, self._exchange)
