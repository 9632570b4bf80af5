"""Bringing the index and the checkout level with the local branch."""

from __future__ import annotations

import sqlite3

from bd.errors import BdError, StorageError
from bd.formats import layout
from bd.git.objects import MissingObject
from bd.store import indexer, opening
from bd.store.branch import build_commit, move_refs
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
        if touched and _is_in_gits_hands(ledger):
            return
        _record_edits(ledger, checkout, checkout.edited_files(touched))
        if (changed := checkout.write_due()) and not _is_in_gits_hands(ledger):
            _record_edits(ledger, checkout, checkout.edited_files(changed))
            checkout.write_due()
    except (OSError, StorageError) as fault:
        ledger.session.warn_once(f"Could not update {layout.ROOT}/: {fault}")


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


def _is_in_gits_hands(ledger: Ledger) -> bool:
    """Tracked files are the user's own, or an old ledger commit. Neither is a hand edit."""
    if is_tracked := ledger.repository.tracks(layout.ROOT):
        ledger.session.warn_once(
            f"Git tracks files in {layout.ROOT}/ here, so bd neither reads nor writes that folder. "
            f"Switch to a code branch, or run `git rm -r --cached {layout.ROOT}`."
        )
    return is_tracked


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
