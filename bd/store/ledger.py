"""One repository's ledger: the branch, and keeping the index and the checkout level with it."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from bd.errors import BdError, InvalidInput, Refused, StorageError
from bd.git.repository import Repository, is_ref_name
from bd.model import times
from bd.model.text import quoted
from bd.model.values import Record
from bd.store import index as index_module
from bd.store import watch
from bd.store.index import Index, is_damage
from bd.store.lock import Busy, WriteLock
from bd.store.session import Session
from bd.store.view import View

if TYPE_CHECKING:
    from bd.git.database import Database
    from bd.store.claim_notes import ClaimNotes

T = TypeVar("T")

DEFAULT_BRANCH = "ledger"
DEFAULT_REMOTE = "origin"
DEFAULT_TIMEOUT = 30.0
_PROMPT_TIMEOUT = 120.0  # a person may be typing a password


class Ledger:
    """A warm read runs only this class's cheap paths. The rest is imported when it is needed."""

    def __init__(self, repository: Repository, session: Session) -> None:
        self.repository = repository
        self.session = session
        self.state_folder = os.path.join(repository.common_dir, "bd")
        self.checkout_root = repository.main_work_tree or self.state_folder
        self.index_path = os.path.join(self.state_folder, index_module.FILE_NAME)
        self.last_sync_path = os.path.join(self.state_folder, "last-sync")
        self.lock = WriteLock(os.path.join(self.state_folder, "lock"), session.lock_timeout)
        self.is_writable = all(
            os.access(folder, os.W_OK)
            for folder in (repository.common_dir, self.state_folder)
            if os.path.exists(folder)
        )
        # Documents just written, by blob, so that the index need not parse them again.
        self.parsed: dict[str, Record] = {}
        self._is_checkout_trusted = False
        self._lookout = watch.Lookout(self.checkout_root)
        self._index: Index | None = None

    @property
    def branch(self) -> str:
        name = self.repository.config("bd.branch") or DEFAULT_BRANCH
        if name != DEFAULT_BRANCH and not is_ref_name(name):
            raise Refused(f"{quoted(name)} cannot name a branch", "Mend `git config bd.branch`.")
        return name

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def remote_name(self) -> str | None:
        """The remote that the ledger is shared through, if there is one."""
        chosen = self.repository.config("bd.remote")
        name = chosen or DEFAULT_REMOTE
        if name != "none" and self.repository.config(f"remote.{name}.url"):
            return name
        if chosen in (None, "", "none"):
            return None
        raise Refused(
            f"bd.remote is {quoted(name)}, but this repository has no such remote",
            f"Run `git remote add {name} URL`, or `bd config set bd.remote NAME`.",
            code="unknown_remote",
        )

    @property
    def seen_ref(self) -> str:
        """Holds the last tip that bd saw on the remote, where `git pull` cannot move it."""
        return f"refs/bd/remotes/{self.remote_name}/{self.branch}"

    @property
    def network_timeout(self) -> float:
        configured = self.repository.config("bd.timeout")
        if configured is None:
            return _PROMPT_TIMEOUT if self.session.interactive else DEFAULT_TIMEOUT
        return read_timeout(configured)

    def tip(self) -> str | None:
        return self.repository.read_ref(self.ref)

    def seen(self) -> str | None:
        return self.repository.read_ref(self.seen_ref) if self.remote_name else None

    def tracked(self) -> str | None:
        """What the user's own `git fetch` last brought of the remote's branch."""
        name = self.remote_name
        return self.repository.read_ref(f"refs/remotes/{name}/{self.branch}") if name else None

    def unpushed_count(self) -> int:
        tip, seen = self.tip(), self.seen()
        return self.repository.count_changes(seen, tip) if tip and tip != seen else 0

    @cached_property
    def git(self) -> Database:
        from bd.formats import layout
        from bd.git.database import Database

        return Database(self.repository, layout.is_folder)

    @cached_property
    def notes(self) -> ClaimNotes:
        from bd.store.claim_notes import ClaimNotes

        return ClaimNotes(self.state_folder)

    @property
    def index(self) -> Index:
        if self._index is None:
            open_index = Index.open if self.is_writable else Index.in_memory
            self._index = open_index(self.index_path)
        return self._index

    def view(self) -> View:
        return View(self.index, self.session.now())

    def indexed_config_blob(self) -> str | None:
        """The config that this bd has already accepted, so that it need not parse it again."""
        if self._index is None:
            return None
        blob: str | None = self._index.value("SELECT blob FROM files WHERE kind = 'config'")
        return blob

    def close(self) -> None:
        self._close_index()
        if "git" in self.__dict__:
            self.__dict__.pop("git").objects.close()

    def read(self, question: Callable[[View], T], named: Iterable[str] = ()) -> T:
        """Answer from one snapshot of a current index. `named` are ids that the user typed."""

        def answer() -> T:
            self.refresh(named)
            view = self.view()
            with view.index.transaction():
                for problem in view.problems()[:10]:
                    self.session.warn_once(f"{problem}. It is set aside; see `bd doctor`.")
                return question(view)

        return self.mending_index(answer)

    @contextmanager
    def trusting_checkout(self) -> Iterator[None]:
        """Straight after a look at the checkout, reads need look only at the files they name."""
        was_trusted, self._is_checkout_trusted = self._is_checkout_trusted, True
        try:
            yield
        finally:
            self._is_checkout_trusted = was_trusted

    def mending_index(self, work: Callable[[], T]) -> T:
        """Run `work`, and once more on a new index if it finds the old one missing or damaged."""
        if self._index and self._index.is_replaced:
            self._close_index()
        try:
            return work()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as fault:
            if not is_damage(fault):
                raise
        self.replace_index()
        return work()

    def replace_index(self, *, even_if_sound: bool = False) -> None:
        from bd.store import opening

        opening.existing_tip(self)  # a repository without a ledger gets no files from bd
        self._close_index()
        if not self.is_writable:
            self._index = Index.in_memory(os.path.join(self.state_folder, "none"))
            return
        with self.lock:
            with suppress(sqlite3.DatabaseError):
                # Another process may have replaced it while this one waited for the lock.
                if not even_if_sound and self.index.value("PRAGMA quick_check(1)") == "ok":
                    self.index.meta("commit")
                    return
            self._close_index()
            self._index = Index.create(self.index_path)

    def refresh(self, named: Iterable[str] = (), *, everything: bool = False) -> None:
        """Level the index with the branch, record hand edits, and level the checkout."""
        tip = self.tip()
        indexed = self.index.meta("commit")
        touched = self._touched(named, everything)
        if tip and tip == indexed and not touched and not self._has_files_due():
            return
        from bd.store import opening, upkeep

        tip = tip or opening.existing_tip(self)
        try:
            upkeep.level(self, tip, touched)
        except Busy:
            if indexed is None:
                raise
            self.session.warn_once("Another bd is busy here, so this answer may be out of date.")

    def check_writable(self) -> None:
        if self.session.readonly:
            raise Refused("bd was told to be read-only", "Leave out --readonly.", code="read_only")
        if not self.is_writable:
            raise StorageError(
                f"{self.repository.common_dir} is read-only",
                "Make it writable, or work in a clone.",
                code="read_only",
            )
        if self.repository.is_checked_out(self.ref):
            raise Refused(
                f"The branch {self.branch} is checked out, so bd must not move it",
                "Run `git switch` to another branch in that worktree.",
                code="checked_out",
            )

    def _has_files_due(self) -> bool:
        return self.is_writable and watch.has_files_due(self.index)

    def _touched(self, named: Iterable[str], everything: bool) -> list[str]:
        if not self.is_writable:
            return []
        view, paths = self.view(), []
        for reference in named:
            with suppress(BdError):
                paths.append(view.file_column("path", view.resolve(reference)) or "")
        scope = watch.ALL if everything else watch.NONE if self._is_checkout_trusted else watch.LIVE
        return self._lookout.touched_paths(self.index, paths, scope)

    def _close_index(self) -> None:
        if self._index is not None:
            self._index.close()
            self._index = None


def read_timeout(text: str) -> float:
    try:
        return times.parse_seconds(text)
    except InvalidInput:
        raise InvalidInput(
            f"bd.timeout is {quoted(text)}, not a number of seconds",
            "Run `git config bd.timeout 30`.",
        ) from None
