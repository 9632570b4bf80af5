"""What every part of the Tracker shares: opening a repository, one read, one write."""

from __future__ import annotations

import copy
import errno
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from bd.errors import BdError, InvalidDocument, InvalidInput, NotFound, StorageError, UsageError
from bd.formats import layout
from bd.model.events import Identity
from bd.model.issue import Issue, OwnFields, as_issue, key_of
from bd.model.text import quoted
from bd.store.branch import SANDBOX_HINT
from bd.store.checkout.keeper import Look
from bd.store.index.database import IndexFailure
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.local.session import PendingAnswer, Session
from bd.store.remote.pending_claims import NO_PENDING_CLAIMS
from bd.store.revisions import check_expected
from bd.tracker import shapes

if TYPE_CHECKING:
    from bd.store.local.shown import Shown
    from bd.store.transaction import Transaction
    from bd.store.writer.write import Write, Written
    from bd.store.writer.writer import Writer
    from bd.tracker.rows import AnyRow, Row


T = TypeVar("T")
P = TypeVar("P", bound="TrackerBase")

_LONGEST_BETWEEN_LOOKS = 2.0


class Request(NamedTuple):
    """A write that is not made yet. `operation` may run several times, so it must only decide."""

    operation: Callable[[Transaction], Any]
    named: Sequence[str] = ()
    force: bool = False
    look: Look = "unclosed"  # "folders" is enough if no other issue bears on the write


class Connection:
    """An open repository. Several parts of the Tracker can work on the same one."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.ledger = Ledger(session.repository, session)

    @cached_property
    def writer(self) -> Writer:
        from bd.store.writer.writer import Writer  # imports dulwich

        return Writer(self.ledger)


class TrackerBase:
    """The base of every part. A command that needs one part loads only that part's modules."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._session = connection.session
        self._ledger = connection.ledger

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Close the files that the tracker has open. A later call opens them again."""
        with self._ledger.turn:
            self._ledger.close()

    @contextmanager
    def batch_reads(self) -> Iterator[None]:
        """Look for hand edits once for all the reads in this block, and not before each.

        Other threads wait for the block to end. Other processes do not, so the ledger may change.
        """
        with self._using_ledger() as ledger:
            ledger.refresh()
            with ledger.checkout.trusted():
                yield

    @property
    def identity(self) -> Identity:
        """The actor and worker that changes are made as."""
        return self._session.who

    def now(self) -> int:
        """The tracker's clock, in microseconds since the epoch."""
        return self._session.now()

    def wait_for_change(self, seconds: float, *, since: str | None = None) -> bool:
        """Wait until the ledger's tip is no longer `since`, or what it is now. False on timeout.

        All who wait in one clone share one poll of the remote, which slows down while it is quiet.
        It also fetches the peers that work waits for, and news from one ends the wait.
        """
        from bd.store.peers import poll_awaited  # imports the network

        ledger = self._ledger
        with _as_bd_errors():
            tip = since or ledger.branch.tip()
            return ledger.wait_for_change(tip, seconds, lambda: poll_awaited(ledger))

    def as_worker(self, worker: str, *, actor: str | None = None) -> Self:
        """A tracker that acts as another worker. The two share open files and pushes."""
        twin = copy.copy(self)
        twin._session = self._session.as_worker(worker, actor)
        return twin

    @contextmanager
    def delivering(self) -> Iterator[None]:
        """For a block that passes claims on to someone else.

        If it raises or the process dies, the same worker's next claim gets them again.
        """
        answers: list[PendingAnswer] = []
        outer, self._session.undelivered = self._session.undelivered, answers
        is_delivered = False
        try:
            yield
            is_delivered = True
        finally:
            self._session.undelivered = outer
            for settle in answers:
                settle(is_delivered)

    def check_writable(self) -> None:
        """Raise Refused if the tracker is read-only. For changes made beside it, such as hooks."""
        self._session.check_writable()

    def _part(self, kind: type[P]) -> P:
        """Another part, on the same open repository and acting as the same worker."""
        part = kind(self._connection)
        part._session = self._session  # after `as_worker`, it is not the connection's
        return part

    @property
    def _shown(self) -> Shown:
        return self._session.shown(self._ledger.branch.state)

    @contextmanager
    def _using_ledger(self) -> Iterator[Ledger]:
        """Keep other threads off the ledger, and turn any failure of its files into a BdError."""
        with _as_bd_errors(), self._ledger.turn:
            self._ledger.repository.follow_config()
            yield self._ledger

    def _read(self, question: Callable[[View], T], named: Iterable[str] = ()) -> T:
        with self._using_ledger() as ledger:
            return ledger.read(question, named)

    def _write(
        self,
        operation: Callable[[Transaction], T],
        named: Iterable[str] = (),
        *,
        force: bool = False,
        look: Look = "unclosed",
    ) -> Written[T]:
        [write] = self._make(Request(operation, list(named), force, look))
        return write.result()

    def _write_in_turn(
        self, first: Request, second: Request
    ) -> tuple[Written[Any], Written[Any] | BdError]:
        """Two writes in one push. The first stands even if the second is refused."""
        one, other = self._make(first, second)
        return one.result(), other.error or other.result()

    def _make(self, *requests: Request) -> list[Write[Any]]:
        """Make the writes in order. Each is made only if the one before it succeeds.

        If a write claims an issue that waits for a peer, the peer is fetched and the write is
        decided again.
        """
        fetched: set[str] = set()
        checked = [it._replace(operation=partial(_after_peers, it, fetched)) for it in requests]
        made: list[Write[Any]] = []
        while rest := checked[len(made) :]:
            for write in self._make_once(rest):
                if isinstance(write.error, _PeersNotFetched):
                    self._fetch_peers(write.error.names)
                    fetched.update(write.error.names)
                    break
                made.append(write)
        return made

    def _make_once(self, requests: Sequence[Request]) -> list[Write[Any]]:
        from bd.store.writer.write import Write

        writes = [Write(self._session, self._ledger.branch.state, *it) for it in requests]
        for earlier, later in pairwise(writes):
            later.preceding = earlier
        with self._using_ledger():  # so that two threads cannot each make a writer
            writer = self._connection.writer
        with _as_bd_errors():
            writer.make(writes)
            for write in writes:
                if isinstance(write.error, InvalidDocument):
                    write.error = _without_place(write.error)
        return writes

    def _wait_for(self, found: Callable[[], T], seconds: float) -> T:
        """Ask until the answer is true or the time is up. In between, the remote is polled."""
        deadline = time.monotonic() + seconds
        while True:
            tip = self._ledger.branch.tip()
            if (answer := found()) or (left := deadline - time.monotonic()) <= 0:
                return answer
            # Leases and deferrals end without a commit.
            self.wait_for_change(min(left, _LONGEST_BETWEEN_LOOKS), since=tip)

    def _fetch_peers(self, names: Collection[str] | None = None) -> None:
        from bd.store.peers import fetch_all  # imports the network

        if not (self._session.offline or self._session.readonly):
            with _as_bd_errors():
                fetch_all(self._ledger, names)

    def _rehearse(self, operation: Callable[[Transaction], T]) -> T:
        """Run a write with all its checks against the local ledger, and keep nothing."""
        from bd.store.transaction import Transaction

        def rehearse(view: View) -> T:
            tx = Transaction(view, self._session.act(), NO_PENDING_CLAIMS)
            value = operation(tx)
            tx.finish()
            return value

        return self._read(rehearse)

    def _change(
        self,
        verb: str,
        references: Sequence[str],
        change: Callable[[Transaction, Issue], object],
        *,
        expected_revision: str | None = None,
        force: bool = False,
        confirm: bool = False,
        even_deleted: bool = False,
        look: Look = "unclosed",
    ) -> list[Row]:
        """Let `change` alter each named issue, in one commit, and return the receipts.

        With `confirm`, the change is decided on the remote's latest state, and so is a refusal.
        """
        request = self._changing(
            verb,
            references,
            change,
            expected_revision=expected_revision,
            force=force,
            confirm=confirm,
            even_deleted=even_deleted,
        )
        [write] = self._make(request._replace(look=look))
        written = write.result()
        return self._receipts(written, written.value)

    def _changing(
        self,
        verb: str,
        references: Sequence[str],
        change: Callable[[Transaction, Issue], object],
        *,
        expected_revision: str | None = None,
        force: bool = False,
        confirm: bool = False,
        even_deleted: bool = False,
    ) -> Request:
        from bd.model.lifecycle import guard_job
        from bd.store.transaction import Need

        if not references or (expected_revision is not None and len(references) > 1):
            amount = "exactly one issue with --expected-revision" if references else "an issue"
            raise UsageError(f"Name {amount} to {verb}", "Run `bd list` to see the ids.")

        def operation(tx: Transaction) -> list[Issue]:
            if confirm or expected_revision is not None:
                tx.require(Need.CONFIRM)
            found = (tx.issue(reference, even_deleted=even_deleted) for reference in references)
            saved = []
            for issue_id in dict.fromkeys([issue["id"] for issue in found]):
                issue = tx.issue(issue_id, even_deleted=True)
                if expected_revision is not None:
                    check_expected(self._ledger, tx.view, issue, expected_revision)
                change(tx, issue)
                if issue_id == tx.act.job:
                    guard_job(issue, tx.act, self._has_work)
                saved.append(tx.save(issue))
            tx.describe(verb, *saved)
            return saved

        return Request(operation, references, force)

    def _has_work(self, branch: str) -> bool:
        from bd.git.worktrees import has_work
        from bd.store.code.link_cache import code_of

        default = code_of(self._ledger).default_branch(self._ledger.branch.remote_name)
        return has_work(self._ledger.repository, branch, default[1] if default else "HEAD")

    def _receipts(self, written: Written[Any], issues: Iterable[OwnFields]) -> list[Row]:
        from bd.model.notices import notices_of

        who = written.tx.act.who
        for path, (before, after) in written.tx.edits.items():
            if after and path.startswith(layout.ISSUES):
                old = as_issue(before) if before else None
                self._shown.add_written(old, as_issue(after), who.actor)
                if old:  # to act on an issue is to have looked at it
                    own = [it.id for it in notices_of(old) if it.is_for(who.actor)]
                    self._shown.add_notices(who, key_of(old), own, keep=True)
        with self._using_ledger() as ledger:
            return shapes.receipts(ledger, written, issues)

    def _code_commit(self, revision: str) -> str:
        """The SHA of the code commit that a user named."""
        if "\0" in revision or not revision.strip():
            raise InvalidInput(f"{quoted(revision)} is not a commit", "Give a SHA, or HEAD.")
        if (sha := self._ledger.repository.resolve(revision)) is None:
            raise NotFound(
                f"This repository has no commit {quoted(revision)}",
                "Check it with `git log`, or run `git fetch`.",
                code="unknown_commit",
            )
        return sha

    def _warn(self, message: str) -> None:
        self._session.observer.warn(message)


class _PeersNotFetched(BdError):
    def __init__(self, names: set[str]) -> None:
        super().__init__("A claim needs the latest state of its peers")
        self.names = names


def _after_peers(request: Request, fetched: set[str], tx: Transaction) -> object:
    value = request.operation(tx)
    awaited = {name for it in tx.gained_claims() for name in tx.view.peers_awaited_by(key_of(it))}
    if awaited - fetched:
        raise _PeersNotFetched(awaited - fetched)
    return value


def connect(path: str | None, **options: Any) -> Connection:
    """Open a repository with the options of `Tracker`, without loading all its parts."""
    return Connection(Session(path, **options))


def keep_shown(
    connection: Connection, issues: Iterable[AnyRow], parts: Collection[str] | None = None
) -> None:
    """Record on disk which parts of the issues were printed, for the worker's later commands.

    Without `parts`, all of each issue was printed.
    """
    from bd.store.local.shown import PARTS

    wanted = [part for part in PARTS if parts is None or part in parts]
    if not connection.session.readonly:
        shown = connection.session.shown(connection.ledger.branch.state)
        own = [issue for issue in issues if "peer" not in issue]
        shown.add(own, wanted, keep=True)
        for issue in own if parts is None else ():
            # A row of a list, which has `needs`, only points to its notices.
            if "notices" in issue and "needs" not in issue:
                ids = [it["id"] for it in issue["notices"]]
                shown.add_notices(connection.session.who, key_of(issue), ids, keep=True)


@contextmanager
def _as_bd_errors() -> Iterator[None]:
    try:
        yield
    except InvalidDocument as error:
        raise _without_place(error) from None
    except (OSError, IndexFailure) as error:
        raise StorageError(
            f"bd could not use its files: {error}",
            SANDBOX_HINT
            if _is_denied(error)
            else "Check the free space and permissions of the repository, then try again.",
        ) from error


def _without_place(error: InvalidDocument) -> BdError:
    """Reword an error about a field that was given as an argument, and so has no file or line."""
    is_about_field = error.message.startswith(f"{error.field}: ")
    return InvalidInput(f"Invalid {error.message}", error.hint) if is_about_field else error


def _is_denied(error: Exception) -> bool:
    """A sandbox can refuse writes to a folder that looks writable."""
    is_read_only = getattr(error, "errno", None) == errno.EROFS or "readonly database" in str(error)
    return is_read_only or isinstance(error, PermissionError)
