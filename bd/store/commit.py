"""Making commits: of a transaction, and the first of a ledger."""

from __future__ import annotations

from bd.errors import locating
from bd.formats import documents, layout
from bd.git.objects import BLOB
from bd.git.trees import FILE_MODE, Entry
from bd.model import config, times
from bd.store.branch import Branch
from bd.store.sharing import STARTED
from bd.store.transaction import Transaction

_README = b"""\
# Issue ledger

This branch holds the issues of this repository, one YAML file each, under `.ledger/`.
The `bd` command (package `bd-ledger`) reads and writes it.

Do not check it out, merge it into a code branch, or rewrite its history.
"""


def build_commit(branch: Branch, tx: Transaction, parent: str) -> str:
    """A commit of the transaction on top of `parent`. Its objects are not on disk yet."""
    git, observer = branch.git, branch.session.observer
    entries: dict[str, Entry | None] = dict.fromkeys(tx.edits)
    for done, (path, edit) in enumerate(tx.edits.items()):
        if done % 500 == 0:
            observer.progress("Writing", done, len(entries))
        if edit.after is not None:
            with locating(layout.stem(path)):
                blob = git.objects.add(BLOB, documents.dump(edit.after))
            tx.blobs[blob] = edit.after
            entries[path] = Entry(FILE_MODE, blob)
    observer.progress("Writing", len(entries), len(entries))
    git.expect_rewrite(parent, entries)
    tree = git.trees.rewrite(git.commits.tree(parent), entries)
    return git.commits.create(tree, [parent], tx.message(), tx.act.now // times.SECOND)


def start_ledger(branch: Branch, prefix: str) -> bool:
    """Make the branch with its first commit. False if another process did that first."""
    branch.check_writable()
    git = branch.git
    files = {
        "README.md": _README,
        layout.CONFIG: documents.dump({"format": config.FORMAT, "prefix": prefix}),
    }
    entries = {path: Entry(FILE_MODE, git.objects.add(BLOB, data)) for path, data in files.items()}
    commit = branch.commit(git.trees.rewrite(None, entries), [], STARTED)
    with branch.lock:
        is_started = branch.move({branch.ref: (None, commit)}, STARTED)
        if is_started and not branch.sharing.is_shared():
            branch.sharing.note_started()
        return is_started
