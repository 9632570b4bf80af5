"""Running a write's function, on the local branch or on top of a batch, under the write lock."""

from __future__ import annotations

import copy
import math
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from bd.errors import BdError, Contention, OutcomeUnknown, RemoteError, StorageError
from bd.formats import documents
from bd.model import ids
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, UNIT
from bd.model.issue import differences, same_birth
from bd.store.commit import build_commit
from bd.store.history.past import document_at
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.remote.pending_claims import LostInMerge
from bd.store.transaction import DocumentEdit, Need, OnNeed, Transaction
from bd.store.writer.write import Decision, Write, WriteState, Written

if TYPE_CHECKING:
    from bd.store.remote.queue import PushBatch


class _NeedsRemote(Exception):
    """Stops a write's local run as soon as the write turns out to need the remote."""


def begin(ledger: Ledger, write: Write[Any]) -> None:
    """Make the write if it needs no remote, and otherwise leave it WAITING."""

    def note_named(view: View) -> None:
        for reference in write.named:
            with suppress(BdError):
                write.named_issues.append(view.issue(reference))

    ledger.read(note_named, write.named, write.look)
    ledger.branch.check_writable()
    if write.preceding and write.preceding.error:
        write.finish(write.preceding.error)
    elif write.preceding and write.preceding.awaits_remote:
        write.state, write.fork_error = WriteState.WAITING, write.preceding.fork_error
    elif not _finish_locally(ledger, write):
        write.state, write.fork_error = WriteState.WAITING, ledger.branch.sharing.fork()
        if write.fork_error and write.need is Need.CONFIRM:
            write.finish(write.fork_error)
        elif unclear_remote := ledger.branch.sharing.doubt():
            finish_without_remote(ledger, write, unclear_remote)


def _finish_locally(ledger: Ledger, write: Write[Any]) -> bool:
    """Finish the write on the local branch, or return False if it needs the remote."""

    def stop_if_remote(need: Need) -> None:
        write.need = need
        if _uses_remote(ledger, write):
            raise _NeedsRemote
        # If two remotes have the ledger, an offline claim could later be published on either.
        if need is Need.CONFIRM and (fork := ledger.branch.sharing.fork(max_age=math.inf)):
            raise fork

    try:
        _make_locally(ledger, write, on_need=stop_if_remote)
    except _NeedsRemote:
        return False
    except BdError as refusal:
        # Someone else holds the issue, but may have released it since this clone last fetched.
        may_be_stale = isinstance(refusal, Contention) and not isinstance(refusal, LostInMerge)
        if may_be_stale and ledger.branch.remote_name and not write.session.offline:
            return False
        write.finish(refusal)
    return True


def add_to_batch(ledger: Ledger, writes: list[Write[Any]], batch: PushBatch) -> None:
    """Merge the local branch into the batch, and decide each write on top, adding its commit."""
    from bd.store.history.reconcile import Merger  # slow to import

    branch, index, objects = ledger.branch, ledger.index, ledger.git.objects
    tip = index.mending(ledger.level_index)
    for write in writes:
        write.state = WriteState.WAITING  # any earlier batch has lost its pusher
    finish_arrived(ledger, writes)
    objects.add_unsaved(batch.objects)
    try:
        head = Merger(branch).joined(tip, batch.head, "merge") if batch.head else tip
        with index.trial():
            for write in writes:
                if not (write.awaits_remote and write.may_run):
                    continue
                index.parsed.update(batch.documents)
                outcome = _decide_in_batch(ledger, write, index.catch_up(head))
                if isinstance(outcome, LostInMerge | RemoteError):
                    write.finish(outcome)
                    continue
                write.join_batch(Decision(batch.name, batch.base, outcome))
                if isinstance(outcome, Written):
                    head = outcome.commit
                    batch.documents |= outcome.tx.blobs
                    batch.changes += 1
        batch.head = head
    finally:
        batch.objects |= objects.take_unsaved()


def finish_arrived(ledger: Ledger, writes: list[Write[Any]]) -> None:
    """Finish each write whose commit is on the remote: its push arrived, but no reply did."""
    seen = ledger.branch.seen()

    @cache
    def published_since(base: str | None) -> set[str]:
        with suppress(StorageError):  # a rewrite may have removed the base
            return set(ledger.git.commits.since(base, seen)) if seen else set()
        return set()

    for write in writes:
        for base, written in write.in_doubt if write.state is not WriteState.DONE else ():
            if written.commit in published_since(base):
                write.finish(written, is_confirmed=True)
        # Once the remote has moved past a decision's base, that push can no longer arrive.
        if write.state is WriteState.WAITING:
            write.decisions = [decision for decision in write.decisions if decision.base == seen]


def finish_without_remote(ledger: Ledger, write: Write[Any], error: RemoteError | None) -> None:
    """Make the write locally, or fail it if it needs the remote's confirmation.

    `error` says how the remote failed. None means that it answered, and that this clone has never
    seen a ledger branch there. For a branch that was deleted, see `Exchange.refusal`.
    """
    sharing = ledger.branch.sharing
    is_shared = sharing.may_be_shared() if error else sharing.is_shared()
    error = copy.copy(error) or RemoteError(
        f"The remote {ledger.branch.remote_name} has no branch {ledger.branch.name}",
        "Run `bd sync` to publish the ledger there.",
        code="remote_branch_deleted",
    )

    def stop_if_unconfirmed(need: Need) -> None:
        if need is Need.PUBLISH or (need is Need.CONFIRM and is_shared):
            raise _NeedsRemote

    try:
        if not write.may_run:
            raise _NeedsRemote
        step = "Run `bd sync` to publish it." if error.may_pass else error.hint
        warning = f"{error.message}\nThe change is kept here. {step}"
        _make_locally(ledger, write, stop_if_unconfirmed, warning if is_shared else "")
    except _NeedsRemote:
        if write.in_doubt and error.code != "push_refused":
            error = OutcomeUnknown(
                f"The push was sent, but bd could not learn whether it arrived. {error.message}",
                "Run the same command again: if it did arrive, you get the same claim.",
            )
        elif write.need is not Need.PUBLISH:
            error.hint += " To go on without the remote, add --offline."
        write.finish(error)
    except BdError as refusal:
        write.finish(refusal)


def _uses_remote(ledger: Ledger, write: Write[Any]) -> bool:
    branch = ledger.branch
    if write.need is Need.LOCAL or write.session.offline:
        return False
    if branch.remote_name is None:
        return branch.sharing.doubt() is not None
    # Even if this clone has seen no ledger on the remote, another may have pushed one.
    return bool(branch.seen()) or write.need >= Need.CONFIRM or branch.sharing.may_be_shared()


def _run(ledger: Ledger, write: Write[Any], parent: str, on_need: OnNeed | None) -> Written[Any]:
    act = write.session.act(write.operation_id, force=write.force)
    tx = Transaction(ledger.index.view(), act, write.pending, on_need)
    _check_same_issues(tx.view, write)
    value = write.operation(tx)
    tx.finish()
    write.need = tx.need
    if tx.gained_claims():
        write.pending.intend(write.operation_id, act.who)
    return Written(value, tx, parent)


def _decide_in_batch(ledger: Ledger, write: Write[Any], parent: str) -> Written[Any] | BdError:
    try:
        written = _run(ledger, write, parent, None)
        if write.fork_error and write.need is Need.CONFIRM:
            return copy.copy(write.fork_error)
        if write.refusal and (published := ledger.branch.seen()):
            if not _leave_out_unpushed(ledger, written.tx, published):
                return write.refusal
            parent = written.commit = published
        if written.tx.edits:
            written.commit = build_commit(ledger.branch, written.tx, parent)
    except BdError as refusal:
        return refusal
    return written


def _leave_out_unpushed(ledger: Ledger, tx: Transaction, published: str) -> bool:
    """Redo the edits on the `published` commit. False if one depends on an unpushed change."""
    edits = {}
    for path, (before, after) in tx.edits.items():
        base = document_at(ledger.git, published, path)
        if not (base and before and after):
            return False
        changed = differences(before, after).keys() - APPEND_ONLY_FIELDS
        relied_on = (*changed, *UNIT, "created_at")
        # A new edge may lead to an issue that is not published.
        if "dependencies" in changed or any(base.get(it) != before.get(it) for it in relied_on):
            return False
        redone = {**base, **{field: after.get(field) for field in (*changed, "updated_at")}}
        for field in APPEND_ONLY_FIELDS:
            redone[field] = [*base.get(field, ()), *added(before, after, field)]
        edits[path] = DocumentEdit(base, documents.check(path, redone))
    tx.edits.update(edits)
    tx.warn(
        f"This change is published, but {ledger.branch.remote_name} refuses an earlier change "
        "from this clone. Run `bd sync` to see why."
    )
    return True


def _make_locally(ledger: Ledger, write: Write[Any], on_need: OnNeed, warning: str = "") -> None:
    branch = ledger.branch

    def decide() -> tuple[str, Written[Any]]:
        tip = ledger.level_index()
        return tip, _run(ledger, write, tip, on_need)

    with branch.lock:
        while write.state is not WriteState.DONE:
            tip, written = ledger.index.mending(decide)
            written = _reuse_sent_edits(write, written)
            tx = written.tx
            if tx.edits:
                written.commit = build_commit(branch, tx, tip)
                if write.in_doubt and written.commit != write.in_doubt[-1][1].commit:
                    # The pushed commit has this operation id; a second would look like a rewrite.
                    tx.act = tx.act._replace(operation=ids.random_token())
                    written.commit = build_commit(branch, tx, tip)
                ledger.index.parsed.update(tx.blobs)
                _mark_unconfirmed(ledger, write, tx, warning)
            if not tx.edits or branch.move({branch.ref: (tip, written.commit)}, tx.subject):
                write.finish(written)


def _reuse_sent_edits(write: Write[Any], fresh: Written[Any]) -> Written[Any]:
    """Keep the edits of an unanswered push, if they still apply, so a merge finds them equal."""
    if not write.in_doubt:
        return fresh
    _, sent = write.in_doubt[-1]
    fits = all(fresh.tx.view.document(path) == it.before for path, it in sent.tx.edits.items())
    return Written(sent.value, sent.tx, fresh.commit) if fits else fresh


def _mark_unconfirmed(ledger: Ledger, write: Write[Any], tx: Transaction, warning: str) -> None:
    """Record the claims that were made without the remote, and warn the user."""
    branch, is_offline = ledger.branch, write.session.offline
    if tx.need is Need.LOCAL or not (branch.remote_name or branch.sharing.doubt()):
        return
    for issue in tx.gained_claims() + tx.revived_claims():
        write.pending.mark_unpublished(issue, tx.act.who, provisional=is_offline)
    if warning:
        tx.warn(warning)
    elif is_offline and tx.need is Need.CONFIRM and not tx.gained_claims():
        tx.warn("Offline, so the remote has not confirmed this. Run `bd sync` soon.")


def _check_same_issues(view: View, write: Write[Any]) -> None:
    """Refuse the write if a fetch has given one of its ids to a different issue."""
    for named in write.named_issues if write.state is not WriteState.NEW else ():
        if (now := view.find(named["id"])) and not same_birth(named, now):
            raise Contention(
                f"Nothing was changed, because {named['id']} now means another issue",
                "Run the command again. "
                f"Your issue is now {ids.displaced_id(named['id'], named['created_at'])}",
                code="id_taken",
            )
