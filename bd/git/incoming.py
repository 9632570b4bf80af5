"""Reading commits that are on disk but not on the ledger's branch, for hooks, without dulwich."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from bd.errors import StorageError
from bd.git.process import NO_FETCHING, lines_of, text_of
from bd.git.repository import Repository, checked
from bd.model.values import MAX_FILE_BYTES

# Until a server's hook agrees, git keeps the pushed objects apart.
_QUARANTINE = ("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH")
_BATCH_BYTES = 4 * MAX_FILE_BYTES


class IncomingFile(NamedTuple):
    path: str
    mode: str
    sha: str

    @property
    def is_removed(self) -> bool:
        return not self.mode.strip("0")


class Incoming:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        inherited = {name: os.environ[name] for name in _QUARANTINE if name in os.environ}
        self._environment = NO_FETCHING | inherited

    def has(self, commit: str, path: str) -> bool:
        return bool(self._output("ls-tree", "--full-tree", commit, path))

    def is_ancestor(self, commit: str, tip: str) -> bool:
        return self._repository.is_ancestor(commit, tip, self._environment)

    def changes(self, old: str | None, new: str, folder: str) -> list[IncomingFile]:
        start = old or text_of(self._output("hash-object", "-t", "tree", "--stdin", stdin=b""))
        return self._differences(start, new, "--", folder)

    def changes_since_fork(self, old: str, new: str, folder: str) -> list[IncomingFile]:
        try:
            return self._differences("--merge-base", old, new, "--", folder)
        except StorageError:  # they have no merge base, or several
            return self.changes(old, new, folder)

    def contents(self, names: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Each blob with its size and bytes, read a batch at a time. One too large has no bytes."""
        answers = self._output("cat-file", "--batch-check=%(objectsize)", stdin=lines_of(names))
        sizes = [int(line) if line.isdigit() else 0 for line in answers.splitlines()]
        batches: dict[int, list[str]] = {}
        total = 0
        for name, size in zip(names, sizes, strict=True):
            if 0 < size <= MAX_FILE_BYTES:
                total += size
                batches.setdefault(total // _BATCH_BYTES, []).append(name)
            else:
                yield name, size, b""
        for batch in batches.values():
            found = self._repository.read_objects(batch, self._environment)
            yield from ((name, len(data), data) for name, _, data in found)

    def _differences(self, *arguments: str) -> list[IncomingFile]:
        listing = self._output("diff-tree", "-r", "-z", "--no-renames", *arguments)
        fields = listing.decode("utf-8", "replace").split("\0")
        pairs = zip(fields[::2], fields[1::2], strict=False)
        return [IncomingFile(path, *facts.split()[1:4:2]) for facts, path in pairs]

    def _output(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        return checked(self._repository.run(*arguments, stdin=stdin, environment=self._environment))
