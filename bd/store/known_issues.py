"""The issues as a hook sees them: the index, and whatever is newer that is already on disk.

That is what `git fetch` has brought of the remote's branch, and the local branch itself if a busy
lock kept the index behind. Nothing is merged or written, and the network is never used.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

from bd.errors import BdError, InvalidDocument, StorageError
from bd.git.code_history import without_fetching
from bd.model import times
from bd.model.issue import Issue
from bd.store.ledger import Ledger
from bd.store.view import View

_CLAIMED_BY = """
SELECT issues.key FROM issues CROSS JOIN files ON kind = 'issue' AND files.key = issues.key
WHERE claim IS NOT NULL AND json_extract(body, '$.claim.worker') = ?
"""


class KnownIssues:
    def __init__(self, ledger: Ledger, view: View) -> None:
        self._ledger = ledger
        self._view = view
        self._git = without_fetching(ledger.repository, ledger.branch)
        self._found: dict[str, Issue | None] = {}
        self.config = view.config

    def find(self, word: str) -> Issue | None:
        key = word.lower()
        if key not in self._found:
            newer = (self._load(*place) for place in self._newer.get(key, ()))
            self._found[key] = max(
                filter(None, (self._view.find(key), *newer)),
                key=lambda issue: times.to_instant(issue["updated_at"]),
                default=None,
            )
        return self._found[key]

    def claimed_by(self, worker: str) -> list[Issue]:
        found = map(self.find, self._view.index.column(_CLAIMED_BY, (worker,)))
        return [issue for issue in found if issue]

    def is_unreadable(self, word: str) -> bool:
        key = word.lower()
        return self.find(key) is None and (self._view.exists(key) or key in self._newer)

    def completion(self, word: str) -> str | None:
        with suppress(BdError):
            return self._view.id_of(self._view.resolve(word))
        return None

    def has_ids_of(self, prefix: str, length: int) -> bool:
        sql = "SELECT 1 FROM issues WHERE key GLOB ? LIMIT 1"
        return bool(self._view.index.value(sql, (f"{prefix}-{'?' * length}",)))

    @cached_property
    def _newer(self) -> dict[str, list[tuple[str, str]]]:
        """(commit, path) for each issue that has changed on a branch ahead of the index."""
        ledger, indexed = self._ledger, self._view.index.meta("commit")
        tracked = ledger.tracked()
        is_merged = tracked in (None, indexed) or tracked == ledger.seen()
        places: dict[str, list[tuple[str, str]]] = {}
        for commit in {ledger.tip(), None if is_merged else tracked} - {indexed}:
            for path in self._changed_paths(indexed, commit) if commit else ():
                key = path.rpartition("/")[2].removesuffix(".yaml")
                places.setdefault(key, []).append((str(commit), path))
        return places

    def _changed_paths(self, indexed: str, commit: str) -> list[str]:
        command = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d")
        sides = (indexed, commit, "--", ".ledger/issues")
        try:
            listing = self._git.output(*command, "--merge-base", *sides)
        except StorageError:  # they have no merge base, or several
            listing = self._git.output(*command, *sides)
        return listing.decode("utf-8", "replace").split("\0")[:-1]

    def _load(self, commit: str, path: str) -> Issue | None:
        from bd.formats import documents

        with suppress(InvalidDocument):
            return documents.load(path, self._git.output("cat-file", "blob", f"{commit}:{path}"))
        return None
