"""The issues as a hook sees them: the index, and whatever is newer that is already on disk.

That is what `git fetch` has brought of the remote's branch, and the local branch itself if a busy
lock kept the index behind. Nothing is merged or written, and the network is never used.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from bd.errors import BdError, InvalidDocument
from bd.formats import layout
from bd.git.code_history import without_fetching
from bd.git.incoming import Incoming, IncomingFile
from bd.model import times
from bd.model.events import Identity
from bd.model.issue import Issue, as_issue
from bd.store.index.view import View
from bd.store.ledger import Ledger


class HookView:
    def __init__(self, ledger: Ledger, view: View, commits: Sequence[str] = ()) -> None:
        """`commits` are those being checked, whose folders may be gone by now."""
        self._commits = commits
        self._ledger = ledger
        self._view = view
        self._git = Incoming(ledger.repository)
        self._found: dict[str, Issue | None] = {}
        self.config = view.config

    def find(self, word: str) -> Issue | None:
        key = self._view.key_for(word)
        if key not in self._found:
            newer = (self._load(file) for file in self._newer.get(key, ()))
            self._found[key] = max(
                filter(None, (self._view.find(key), *newer)),
                key=lambda issue: times.to_instant(issue["updated_at"]),
                default=None,
            )
        return self._found[key]

    def claimed_by(self, who: Identity) -> list[Issue]:
        workers = dict.fromkeys([who.worker, *who.inherited.values()])
        found = (self.find(key) for worker in workers for key in self._view.claimed_by(worker))
        return [issue for issue in found if issue]

    def is_unreadable(self, word: str) -> bool:
        key = word.lower()
        return self.find(key) is None and (self._view.exists(key) or key in self._newer)

    def completion(self, word: str) -> str | None:
        with suppress(BdError):
            return self._view.id_of(self._view.resolve(word))
        return None

    def has_ids_of(self, prefix: str, length: int) -> bool:
        return self._view.has_ids_of(prefix, length)

    def is_folder(self, name: str) -> bool:
        code = without_fetching(self._ledger.repository, self._ledger.branch.name)
        return code.has_folder(name, self._commits)

    @cached_property
    def _newer(self) -> dict[str, list[IncomingFile]]:
        """The files of each issue that has changed on a branch ahead of the index."""
        ledger, indexed = self._ledger, self._view.commit
        tracked = ledger.branch.tracked()
        is_merged = tracked in (None, indexed) or tracked == ledger.branch.seen()
        places: dict[str, list[IncomingFile]] = {}
        for commit in {ledger.branch.tip(), None if is_merged else tracked} - {indexed}:
            for file in (
                self._git.changes_since_fork(indexed, commit, layout.ISSUES) if commit else ()
            ):
                if not file.is_removed:
                    places.setdefault(layout.stem(file.path), []).append(file)
        return places

    def _load(self, file: IncomingFile) -> Issue | None:
        from bd.formats import documents

        for _, _, data in self._git.contents([file.sha]):
            with suppress(InvalidDocument):
                return as_issue(documents.load(file.path, data))
        return None
