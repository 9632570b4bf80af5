"""What a server checks of a push to the ledger branch. It needs no index and no checkout."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from bd.errors import InvalidDocument, StorageError
from bd.formats import documents, layout
from bd.git.code_history import CodeHistory, without_fetching
from bd.model.checks import doubt, fault
from bd.model.text import one_line
from bd.model.values import MAX_FILE_BYTES, Record
from bd.store.ledger import Ledger

# Until the hook agrees, git keeps the pushed objects apart.
_QUARANTINE = ("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH")
_BATCH_BYTES = 4 * MAX_FILE_BYTES


class _File(NamedTuple):
    path: str
    mode: str
    sha: str

    @property
    def is_removed(self) -> bool:
        return not self.mode.strip("0")


def faults_of(ledger: Ledger, old: str | None, new: str | None) -> list[Record]:
    """Of moving the branch from `old` to `new`. None means that it does not exist."""
    git = without_fetching(ledger.repository, ledger.branch, *_QUARANTINE)
    if not git.output("ls-tree", "--full-tree", str(old or new), layout.CONFIG):
        return []  # some other branch of that name
    if new is None:
        message = f"The branch {ledger.branch} holds the issues, and may not be deleted"
        return [fault("ledger_deleted", message, "Leave it out of the push.")]
    if old and not git.is_ancestor(old, new):
        message = f"The push would rewind the branch {ledger.branch}, and lose changes"
        return [fault("ledger_rewound", message, "Run `bd sync`, which merges instead.")]
    changed = _changes(git, old, new)
    faults = [
        fault("file_removed", f"{file.path} is removed", "Restore it; `bd delete` hides an issue.")
        for file in changed
        if file.is_removed and layout.kind_of(file.path) in ("issue", "config")
    ]
    if later := _later_format(git, new):
        unchecked = f"{later.message}, so its files are not checked"
        return [doubt(later.code, unchecked, later.hint)]
    for file, size, data in _contents(git, [file for file in changed if not file.is_removed]):
        try:
            if not file.mode.startswith("100"):
                raise InvalidDocument("it is not a regular file")
            documents.check_size(size)
            documents.load(file.path, data)
        except InvalidDocument as problem:
            message = problem.located(one_line(file.path)).message
            faults.append(fault("invalid_file", message, "Mend it, or run `bd doctor --fix`."))
    return faults


def _changes(git: CodeHistory, old: str | None, new: str) -> list[_File]:
    start = old or git.output("hash-object", "-t", "tree", "--stdin", stdin=b"").decode().strip()
    listing = git.output("diff-tree", "-r", "-z", "--no-renames", start, new, "--", layout.ROOT)
    fields = listing.decode("utf-8", "replace").split("\0")
    pairs = zip(fields[::2], fields[1::2], strict=False)
    return [_File(path, *facts.split()[1:4:2]) for facts, path in pairs]


def _later_format(git: CodeHistory, commit: str) -> StorageError | None:
    config = _File(layout.CONFIG, "100644", f"{commit}:{layout.CONFIG}")
    [(_, _, data)] = _contents(git, [config])
    try:
        with suppress(InvalidDocument):  # reported with the other files, if this push broke it
            documents.load(layout.CONFIG, data)
    except StorageError as refusal:
        return refusal
    return None


def _contents(git: CodeHistory, files: list[_File]) -> Iterator[tuple[_File, int, bytes]]:
    """Each file with its size and bytes, read a batch at a time. One too large has no bytes."""
    answers = git.output("cat-file", "--batch-check=%(objectsize)", stdin=_request(files))
    sizes = [int(line) if line.isdigit() else 0 for line in answers.splitlines()]
    batches: dict[int, dict[_File, int]] = {}
    total = 0
    for file, size in zip(files, sizes, strict=True):
        if 0 < size <= MAX_FILE_BYTES:
            total += size
            batches.setdefault(total // _BATCH_BYTES, {})[file] = size
        else:
            yield file, size, b""
    for batch in batches.values():
        stream, end = git.output("cat-file", "--batch", stdin=_request(list(batch))), -1
        for file, size in batch.items():
            start = stream.index(b"\n", end + 1) + 1
            end = start + size
            yield file, size, stream[start:end]


def _request(files: list[_File]) -> bytes:
    return "".join(f"{file.sha}\n" for file in files).encode()
