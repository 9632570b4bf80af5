"""The ledger's branch in this repository: its name, its remote, its tip, and moving it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from bd.errors import InvalidInput, Refused, StorageError
from bd.formats import layout
from bd.formats.trailers import commit_message
from bd.git import log
from bd.git.repository import Repository, is_ref_name
from bd.model import times
from bd.model.text import quoted
from bd.store.lock import WriteLock
from bd.store.session import Session

if TYPE_CHECKING:
    from bd.git.database import Database


DEFAULT_BRANCH = "ledger"
DEFAULT_REMOTE = "origin"
DEFAULT_TIMEOUT = 30.0
_PROMPT_TIMEOUT = 120.0  # a person may be typing a password

# Each ref's old commit, or None if it must not exist, and its new one.
Moves = Mapping[str, tuple[str | None, str]]


class Branch:
    def __init__(self, repository: Repository, session: Session) -> None:
        self.repository = repository
        self.session = session
        self.state_folder = os.path.join(repository.common_dir, "bd")
        self.checkout_root = repository.main_work_tree or self.state_folder
        self.last_sync_path = os.path.join(self.state_folder, "last-sync")
        self.lock = WriteLock(os.path.join(self.state_folder, "lock"), session.lock_timeout)
        self.is_writable = all(
            os.access(folder, os.W_OK)
            for folder in (repository.common_dir, self.state_folder)
            if os.path.exists(folder)
        )

    @property
    def name(self) -> str:
        name = self.repository.config("bd.branch") or DEFAULT_BRANCH
        if name != DEFAULT_BRANCH and not is_ref_name(name):
            raise Refused(f"{quoted(name)} cannot name a branch", "Mend `git config bd.branch`.")
        return name

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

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
        return f"refs/bd/remotes/{self.remote_name}/{self.name}"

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
        return self.repository.read_ref(f"refs/remotes/{name}/{self.name}") if name else None

    def unpushed_count(self) -> int:
        tip, seen = self.tip(), self.seen()
        return log.count_changes(self.repository, seen, tip) if tip and tip != seen else 0

    @cached_property
    def git(self) -> Database:
        from bd.git.database import Database  # imports dulwich

        return Database(self.repository, layout.is_folder)

    def check_writable(self) -> None:
        self.session.check_writable()
        if not self.is_writable:
            raise StorageError(
                f"{self.repository.common_dir} is read-only",
                "Make it writable, or work in a clone.",
                code="read_only",
            )
        if self.repository.is_checked_out(self.ref):
            raise Refused(
                f"The branch {self.name} is checked out, so bd must not move it",
                "Run `git switch` to another branch in that worktree.",
                code="checked_out",
            )

    def close(self) -> None:
        if git := vars(self).pop("git", None):
            git.objects.close()

    def commit(self, tree: str, parents: Sequence[str], subject: str) -> str:
        """A commit that bd makes by itself, such as a merge. It is not on the branch yet."""
        act = self.session.act()
        message = commit_message(subject, {"Actor": act.who.actor, "Operation": act.operation})
        return self.git.commits.create(tree, parents, message, act.now // times.SECOND)

    def move(self, moves: Moves, reason: str) -> bool:
        """Store the new objects, then move the refs. False if someone else moved one first."""
        self.git.objects.flush()
        if not self.repository.move_refs(moves, f"bd: {reason}"):
            return False
        if self.ref in moves:
            self._signal_beads_clients()
        return True

    def _signal_beads_clients(self) -> None:
        # They watch this one folder for changes. `bd setup beads` makes the file.
        with suppress(OSError):
            path = os.path.join(self.checkout_root, ".beads", "last-write")
            if not os.path.islink(path):
                with open(path, "r+b") as file:
                    file.write(os.urandom(8).hex().encode())
                for entry in list(os.scandir(os.path.dirname(path))):
                    if entry.name.endswith(".db") and entry.is_file(follow_symlinks=False):
                        os.utime(entry.path)  # beads-ui watches a leftover database instead


def read_timeout(text: str) -> float:
    try:
        return times.parse_seconds(text)
    except InvalidInput:
        raise InvalidInput(
            f"bd.timeout is {quoted(text)}, not a number of seconds",
            "Run `git config bd.timeout 30`.",
        ) from None
