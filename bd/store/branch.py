"""Making a transaction into a commit, and moving the local branch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from bd.errors import InvalidDocument
from bd.formats import documents, layout
from bd.git.objects import BLOB
from bd.git.trees import FILE_MODE, Entry
from bd.model import times
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction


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
