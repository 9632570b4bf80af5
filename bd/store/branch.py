"""The ledger's branch in this repository: its name, its remote, its tip, and moving it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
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
from bd.store.local.lock import WriteLock
from bd.store.local.session import Session
from bd.store.local.state import LastFailure, StateFolder
from bd.store.sharing import DEFAULT_REMOTE, Sharing

if TYPE_CHECKING:
    from bd.git.database import Database
    from bd.model.addresses import Address


DEFAULT_BRANCH = "ledger"
DEFAULT_TIMEOUT = 30.0
_PROMPT_TIMEOUT = 120.0  # a person may be typing a password

SANDBOX_HINT = (
    "Make it writable, or work in a clone. In an agent's sandbox, such as Codex's, ask for "
    "approval to run bd outside it, or use the MCP server (`bd mcp`)."
)
# Each ref's old commit, or None if it must not exist, and its new one.
Moves = Mapping[str, tuple[str | None, str]]


class Branch:
    def __init__(self, repository: Repository, session: Session) -> None:
        self.repository = repository
        self.session = session
        self.state = StateFolder(os.path.join(repository.common_dir, "bd"), repository.shared_mode)
        self.checkout_root = repository.main_work_tree or self.state.root
        self.last_failure = LastFailure(self.state)
        self.last_sync_path = self.state.path("last-sync")
        self.lock = WriteLock(self.state, session.lock_timeout, session.warn_once)
        self.is_writable = all(
            os.access(folder, os.W_OK)
            for folder in (repository.common_dir, self.state.root)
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
    def sharing(self) -> Sharing:
        return Sharing(self.repository, self.state, self.name)

    @property
    def remote_name(self) -> str | None:
        """The remote that the ledger is shared through, if there is one."""
        return self.sharing.remote()

    @property
    def seen_ref(self) -> str:
        return self.sharing.seen_ref(self.remote_name or "")

    @property
    def network_timeout(self) -> float:
        configured = self.repository.config("bd.timeout")
        if configured is None:
            return _PROMPT_TIMEOUT if self.session.interactive else DEFAULT_TIMEOUT
        return read_network_timeout(configured)

    @property
    def push_interval(self) -> float:
        return read_interval(self.repository.config("bd.pushinterval") or "off")

    def tip(self) -> str | None:
        return self.repository.read_ref(self.ref)

    def seen(self) -> str | None:
        """The last tip that bd saw on the remote."""
        return self.sharing.seen(name) if (name := self.remote_name) else None

    def is_any_published(self, paths: Collection[str]) -> bool:
        """Whether the remote had one of these files when bd last saw it."""
        seen = self.seen()
        return bool(seen and any(self.repository.read_objects([f"{seen}:{it}" for it in paths])))

    def address(self) -> Address:
        """Where the ledger is shared or, if it is not, where it is."""
        from bd.model import addresses

        name = self.remote_name
        found = addresses.parse(self.repository.url_of(name) if name else self.checkout_root)
        if found.start:
            return found
        return found._replace(
            path=os.path.join(self.checkout_root, found.path).replace(os.sep, "/")
        )

    def code_repository(self) -> list[str]:
        """The names of the repository that `#12` refers to. The ledger's own may hold no code."""
        from bd.model import addresses

        name, remotes = self.remote_name, self.repository.remotes
        if name != DEFAULT_REMOTE and DEFAULT_REMOTE in remotes:
            branches = self.repository.refs_below(f"refs/remotes/{name}/") if name else []
            if all(ref.rpartition("/")[2] in (self.name, "HEAD") for ref in branches):
                name = DEFAULT_REMOTE
        urls = (remotes[name], self.repository.url_of(name)) if name else ()
        names = [addresses.parse(url).repository for url in urls]
        if site := self.repository.config("bd.forgeurl"):  # whose address may differ from SSH's
            names += [
                addresses.parse("/".join([site, *it.split("/")[-2:]])).repository for it in names
            ]
        return names

    def tracked(self) -> str | None:
        """What the user's own `git fetch` last brought of the remote's branch."""
        return self.sharing.tracked(name) if (name := self.remote_name) else None

    def last_tip(self) -> str | None:
        """Where bd left the branch. If the tip differs, git has moved it."""
        sha = self.state.read(self.last_tip_file).decode("ascii", "replace")
        return sha if len(sha) in (40, 64) and sha.isalnum() else None

    def note_tip(self, tip: str) -> None:
        with suppress(OSError):  # the move stands, even on a full disk
            self.state.write(self.last_tip_file, tip.encode())

    @property
    def last_tip_file(self) -> str:
        return f"branches/{self.name}/last-tip"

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
                SANDBOX_HINT,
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
            self.note_tip(moves[self.ref][1])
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


def read_network_timeout(text: str) -> float:
    try:
        return times.parse_seconds(text)
    except InvalidInput:
        raise InvalidInput(
            f"bd.timeout is {quoted(text)}, not a number of seconds",
            "Run `git config bd.timeout 30`.",
        ) from None


def read_interval(text: str) -> float:
    try:
        return 0 if text.strip().lower() in ("0", "off", "false") else times.parse_seconds(text)
    except InvalidInput:
        raise InvalidInput(
            f"bd.pushInterval is {quoted(text)}, not a length of time",
            "Run `git config bd.pushInterval 10s`, or set it to off.",
        ) from None
