"""Bringing the checkout level with the branch, and recording hand edits on the way."""

from __future__ import annotations

import os

from bd.errors import BdError, StorageError
from bd.formats import layout
from bd.store.branch import Branch
from bd.store.checkout.files import EditedFile, Files
from bd.store.checkout.watch import current_stamp
from bd.store.commit import build_commit
from bd.store.index.keeper import IndexKeeper
from bd.store.index.stamps import Stamps
from bd.store.remote.pending_claims import NO_PENDING_CLAIMS
from bd.store.transaction import Transaction


def update_checkout(branch: Branch, index: IndexKeeper, touched: list[str]) -> None:
    """The checkout is a convenience, so a failure here is a warning and never stops a command."""
    if branch.repository.is_checked_out(branch.ref):
        return  # the files may be git's now
    files = Files(branch, index.stamps)
    if index.stamps.of(layout.ROOT) is None:
        touched = [layout.ROOT, *touched]
    try:
        if _is_tracked(branch, index.stamps) or _is_stashed(branch):
            return
        _record_edits(branch, index, files, touched)
        if changed := files.write_due():
            _record_edits(branch, index, files, changed)
            files.write_due()
    except (OSError, StorageError) as error:
        branch.session.warn_once(f"Could not update {layout.ROOT}/: {error}")


def _is_tracked(branch: Branch, stamps: Stamps) -> bool:
    """Whether git tracks the folder. Its files are then the user's or git's, not hand edits."""
    staging = current_stamp(os.path.join(branch.repository.common_dir, "index"))
    if stamps.untracked_at() == staging:  # asking git would cost every write a process
        return False
    if is_tracked := branch.repository.tracks(layout.ROOT):
        branch.session.warn_once(
            f"Git tracks files in {layout.ROOT}/ here, so bd neither reads nor writes that folder. "
            f"Switch to a code branch, or run `git rm -r --cached {layout.ROOT}`."
        )
    else:
        stamps.note_untracked(staging)
    return is_tracked


def _is_stashed(branch: Branch) -> bool:
    """Whether a stash holds the folder. Writing it again would make `git stash pop` fail."""
    is_missing = not os.path.lexists(os.path.join(branch.checkout_root, layout.ROOT))
    if is_stashed := is_missing and branch.repository.has_stashed(layout.ROOT):
        branch.session.warn_once(
            f"A stash holds {layout.ROOT}/, so bd does not write it again. "
            f"Run `git stash pop`, or `mkdir {layout.ROOT}` to have it back without the stash."
        )
    return is_stashed


def _record_edits(branch: Branch, index: IndexKeeper, files: Files, touched: list[str]) -> None:
    if not (edits := files.edited_files(touched)):
        return
    from bd.store.checkout.hand_edits import describe_refusal  # imports the merge

    refusals: dict[str, BdError] = {}
    # A new file may depend on a later one, so retry the refused edits while any succeeds.
    while edits:
        refusals = {}
        for edit in edits:
            try:
                _record_edit(branch, index, edit)
                files.may_replace(edit)
            except BdError as refusal:
                refusals[edit.path] = refusal
        if len(refusals) == len(edits):
            break
        edits = [edit for edit in edits if edit.path in refusals]
    for path, cause in refusals.items():
        index.stamps.keep_watching(path)
        branch.session.warn_once(describe_refusal(path, cause))


def _record_edit(branch: Branch, index: IndexKeeper, edit: EditedFile) -> None:
    from bd.store.checkout.hand_edits import apply_file

    tip = index.catch_up()
    act = branch.session.act()._replace(job=None)  # a job may be the first to notice a hand edit
    tx = Transaction(index.view(), act, NO_PENDING_CLAIMS)
    apply_file(tx, branch.git, edit)
    if tx.edits:
        branch.check_writable()
        if not branch.move({branch.ref: (tip, build_commit(branch, tx, tip))}, tx.subject):
            raise StorageError("the branch moved meanwhile", "Run any command to try again.")
        index.catch_up()
        for message in (f"Recorded a hand edit: {tx.subject}", *tx.warnings):
            branch.session.observer.warn(message)
