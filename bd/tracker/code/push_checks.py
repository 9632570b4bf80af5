"""What a server checks of a push to the ledger branch. It needs no index and no checkout."""

from __future__ import annotations

from contextlib import suppress

from bd.errors import InvalidDocument, StorageError
from bd.formats import documents, layout
from bd.git.incoming import Incoming, IncomingFile
from bd.model.checks import CheckResult, check_error, check_warning
from bd.model.text import one_line
from bd.store.ledger import Ledger


def incoming_faults(ledger: Ledger, old: str | None, new: str | None) -> list[CheckResult]:
    """Check a push that moves the ledger from `old` to `new`. None means no branch."""
    git = Incoming(ledger.repository)
    if not git.has(str(old or new), layout.CONFIG):
        return []  # some other branch of that name
    if new is None:
        message = f"The branch {ledger.branch.name} holds the issues, and may not be deleted"
        return [check_error("ledger_deleted", message, "Leave it out of the push.")]
    if old and not git.is_ancestor(old, new):
        message = f"The push would rewind the branch {ledger.branch.name}, and lose changes"
        return [check_error("ledger_rewound", message, "Run `bd sync`, which merges instead.")]
    changed = git.changes(old, new, layout.ROOT)
    faults = [
        check_error(
            "file_removed", f"{file.path} is removed", "Restore it; `bd delete` hides an issue."
        )
        for file in changed
        if file.is_removed and layout.kind_of(file.path) in ("issue", "config")
    ]
    if later := _later_format(git, new):
        unchecked = f"{later.message}, so its files are not checked"
        return [check_warning(later.code, unchecked, later.hint)]
    files_of: dict[str, list[IncomingFile]] = {}
    for file in changed:
        if not file.is_removed:
            files_of.setdefault(file.sha, []).append(file)
    for sha, size, data in git.contents(files_of):
        faults += filter(None, (_file_fault(file, size, data) for file in files_of[sha]))
    return faults


def _file_fault(file: IncomingFile, size: int, data: bytes) -> CheckResult | None:
    try:
        if not file.mode.startswith("100"):
            raise InvalidDocument("it is not a regular file")
        documents.check_size(size)
        documents.load(file.path, data)
    except InvalidDocument as problem:
        message = problem.located(one_line(file.path)).message
        return check_error("invalid_file", message, "Mend it, or run `bd doctor --fix`.")
    return None


def _later_format(git: Incoming, commit: str) -> StorageError | None:
    [(_, _, data)] = git.contents([f"{commit}:{layout.CONFIG}"])
    try:
        with suppress(InvalidDocument):  # reported with the other files, if this push broke it
            documents.load(layout.CONFIG, data)
    except StorageError as refusal:
        return refusal
    return None
