"""Making commits: of a transaction, and the first of a ledger."""

from __future__ import annotations

from bd.errors import locating
from bd.formats import documents, layout
from bd.git.objects import BLOB
from bd.git.trees import FILE_MODE, Entry
from bd.model import config, times
from bd.model.events import events_of
from bd.model.issue import as_issue
from bd.model.values import Document, Record
from bd.store.branch import Branch
from bd.store.history.past import document_at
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
    if raised := _raised_config(branch, tx, parent):
        blob = git.objects.add(BLOB, documents.dump(raised))
        entries[layout.CONFIG], tx.blobs[blob] = Entry(FILE_MODE, blob), raised
        tx.warn(f"The ledger now has format {config.FORMAT}, so every clone needs bd 0.11.")
    git.expect_rewrite(parent, entries)
    tree = git.trees.rewrite(git.commits.tree(parent), entries)
    return git.commits.create(tree, [parent], tx.message(), tx.act.now // times.SECOND)


def _raised_config(branch: Branch, tx: Transaction, parent: str) -> Record | None:
    """The config with the current format, if the edits are the first that call for it."""
    if tx.config["format"] >= config.FORMAT or not any(
        after and _needs_current_format(path, after) for path, (_, after) in tx.edits.items()
    ):
        return None
    # A config that cannot be read is left for a person, and a later write raises the format.
    old = tx.config if layout.CONFIG in tx.edits else document_at(branch.git, parent, layout.CONFIG)
    return old and {**old, "format": config.FORMAT}


def _needs_current_format(path: str, document: Document) -> bool:
    """Whether a bd that knows only format 2 would start, merge or show what must be held back."""
    kind = layout.kind_of(path)
    if kind != "issue":
        return kind == "pool"
    issue = as_issue(document)
    return "forge_link" in issue or bool(events_of(issue, "filed", "drop", "pull_request"))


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
