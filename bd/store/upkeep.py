"""Moving the local branch, and bringing the index and the checkout along."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping
from contextlib import suppress

from bd.errors import BdError, InvalidDocument, StorageError
from bd.formats import documents, layout
from bd.git.objects import BLOB, MissingObject
from bd.git.trees import FILE_MODE, Entry
from bd.model import times
from bd.store import indexer, opening
from bd.store.checkout import Checkout, EditedFile
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction


def level(ledger: Ledger, tip: str, touched: list[str]) -> None:
    """Bring the index and the checkout to the branch's tip, recording hand edits on the way."""
    if not ledger.is_writable:
        _index_commit(ledger, tip)
        return
    if ledger.index.meta("commit") is None:
        opening.complete_partial_clone(ledger, tip)  # it may use the network, so not under the lock
    with ledger.lock:
        catch_up_index(ledger)
        update_checkout(ledger, touched)


def catch_up_index(ledger: Ledger) -> str:
    """Index the branch's tip and return it. The caller holds the lock."""
    tip = ledger.tip()
    if tip is None:
        raise StorageError(f"The branch {ledger.branch} was just deleted", "Try again.")
    _index_commit(ledger, tip)
    return tip


def update_checkout(ledger: Ledger, touched: list[str]) -> None:
    """The checkout is a convenience, so a failure here is a warning and never stops a command."""
    if ledger.repository.is_checked_out(ledger.ref):
        return  # the files may be git's now
    checkout = Checkout(ledger.checkout_root, ledger.index, ledger.git, ledger.session.observer)
    if not ledger.index.value("SELECT 1 FROM checkout WHERE path = ?", (layout.ROOT,)):
        touched = [layout.ROOT, *touched]
    try:
        _record_edits(ledger, checkout, checkout.edited_files(touched))
        if changed := checkout.write_due():
            _record_edits(ledger, checkout, checkout.edited_files(changed))
            checkout.write_due()
    except (OSError, StorageError) as fault:
        ledger.session.warn_once(f"Could not update {layout.ROOT}/: {fault}")


def build_commit(ledger: Ledger, tx: Transaction, parent: str | None) -> str:
    """A commit of the transaction on top of `parent`. Its objects are not on disk yet."""
    git = ledger.git
    entries: dict[str, Entry | None] = dict.fromkeys(tx.edits)
    for done, (path, edit) in enumerate(tx.edits.items()):
        if done % 500 == 0:
            ledger.session.observer.progress("Writing", done, len(entries))
        if edit.after is not None:
            try:
                blob = git.objects.add(BLOB, documents.dump(edit.after))
            except InvalidDocument as fault:
                raise fault.located(layout.stem(path)) from None
            ledger.parsed[blob] = edit.after
            entries[path] = Entry(FILE_MODE, blob)
    ledger.session.observer.progress("Writing", len(entries), len(entries))
    tree = git.trees.rewrite(git.commits.tree(parent), entries)
    return git.commits.create(
        tree, [parent] if parent else [], tx.message(), tx.act.now // times.SECOND
    )


def move_refs(ledger: Ledger, moves: Mapping[str, tuple[str | None, str]], reason: str) -> bool:
    """Store the new objects, then move the refs. False if someone else moved one first."""
    ledger.git.objects.flush()
    if not ledger.repository.move_refs(moves, f"bd: {reason}"):
        return False
    if ledger.ref in moves:
        _signal_beads_clients(ledger)
    return True


def after_write(ledger: Ledger) -> None:
    """Follow a change that is already made. Nothing that fails here may unsay it."""

    def follow() -> None:
        with ledger.lock:
            catch_up_index(ledger)
            update_checkout(ledger, [])

    try:
        ledger.mending_index(follow)
        ledger.git.objects.tidy()
    except (sqlite3.Error, OSError, StorageError) as fault:
        ledger.session.observer.warn(f"The change is made, but the index is behind: {fault}")


def _index_commit(ledger: Ledger, tip: str) -> None:
    if ledger.index.meta("commit") == tip:
        return
    try:
        opening.check_is_ledger(ledger, tip, f"The branch {ledger.branch}")
        indexer.catch_up(ledger.index, ledger.git, tip, ledger.parsed, ledger.session.observer)
    except MissingObject:
        if ledger.index.meta("commit") is None:
            raise
        # What the index reflects may have been collected since. A rebuild needs only the tip.
        ledger.index.set_meta("commit", None)
        _index_commit(ledger, tip)
    ledger.parsed.clear()


def _record_edits(ledger: Ledger, checkout: Checkout, edits: list[EditedFile]) -> None:
    # A new file may name another that comes later, so go round while any succeeds.
    faults: dict[str, BdError] = {}
    while edits:
        faults = {}
        for edit in edits:
            try:
                _record_edit(ledger, edit)
                checkout.may_replace(edit)
            except BdError as fault:
                faults[edit.path] = fault
        if len(faults) == len(edits):
            break
        edits = [edit for edit in edits if edit.path in faults]
    for path, refusal in faults.items():
        from bd.store.hand_edits import describe_refusal

        checkout.keep_watching(path)
        ledger.session.warn_once(describe_refusal(path, refusal))


def _record_edit(ledger: Ledger, edit: EditedFile) -> None:
    from bd.store import hand_edits
    from bd.store.claim_notes import NO_NOTES

    tip = catch_up_index(ledger)
    tx = Transaction(ledger.view(), ledger.session.act(), NO_NOTES)
    hand_edits.apply_file(tx, ledger.git, edit)
    if tx.edits:
        ledger.check_writable()
        if not move_refs(ledger, {ledger.ref: (tip, build_commit(ledger, tx, tip))}, tx.subject):
            raise StorageError("the branch moved meanwhile", "Run any command to try again.")
        catch_up_index(ledger)
        for message in (f"Recorded a hand edit: {tx.subject}", *tx.warnings):
            ledger.session.observer.warn(message)


def _signal_beads_clients(ledger: Ledger) -> None:
    # They watch this one folder for changes. `bd setup beads` makes the file.
    with suppress(OSError):
        path = os.path.join(ledger.checkout_root, ".beads", "last-write")
        if not os.path.islink(path):
            with open(path, "r+b") as file:
                file.write(os.urandom(8).hex().encode())
            for entry in list(os.scandir(os.path.dirname(path))):
                if entry.name.endswith(".db") and entry.is_file(follow_symlinks=False):
                    os.utime(entry.path)  # beads-ui watches a leftover database instead
