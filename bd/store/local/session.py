"""Who is using the ledger, by which clock, and who hears about what happens."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from bd.errors import Refused
from bd.git.repository import Repository
from bd.model import ids, times
from bd.model.events import Act, Identity
from bd.model.values import as_text

if TYPE_CHECKING:
    from bd.store.local.shown import Shown
    from bd.store.local.state import StateFolder
    from bd.store.local.worker import ClaimsOf

LOCK_TIMEOUT = 120

# Settles a claim that was won but not yet reported. It is told whether the report was delivered.
PendingAnswer = Callable[[bool], None]


class Observer:
    """Hears what bd has to say besides its results. The default logs warnings to `bd`."""

    def warn(self, message: str) -> None:
        import logging

        logging.getLogger("bd").warning(message)

    def progress(self, task: str, done: int, total: int) -> None:
        """Called now and then during long work, and last with `done == total`."""

    def waiting(self) -> None:
        """Called often while bd waits for news. An exception from here ends the wait."""


class _Deaf(Observer):
    def warn(self, message: str) -> None:
        pass


class Session:
    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        *,
        actor: str | None,
        worker: str | None,
        offline: bool | None,
        readonly: bool,
        interactive: bool,
        observer: Observer | None,
        lock_timeout: float = LOCK_TIMEOUT,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """The arguments are those of `Tracker`."""
        variables = os.environ
        if offline is None:
            offline = variables.get("BD_OFFLINE", "").lower() not in ("", "0", "false", "no", "off")
        self.repository = Repository(None if path is None else os.fspath(path))
        self._actor = actor or variables.get("BD_ACTOR") or variables.get("BEADS_ACTOR")
        self._worker = worker or variables.get("BD_WORKER")
        # In a job of `bd work`, the issue that the job is for.
        self.job_issue = variables.get("BD_ISSUE") if variables.get("BD_JOB") else None
        self._clock = clock
        self.offline = offline
        self.readonly = readonly
        self.interactive = interactive
        self.lock_timeout = lock_timeout
        self.observer = observer or Observer()
        self._warned: set[str] = set()
        self._shown: Shown | None = None
        self.claims_of: ClaimsOf = lambda worker: []
        # A list only inside `Tracker.delivering`. The record of each claim in it stays on disk
        # until the caller has passed the claim on.
        self.undelivered: list[PendingAnswer] | None = None

    def as_worker(self, worker: str, actor: str | None) -> Session:
        twin = copy.copy(self)
        twin._actor = actor or self._actor
        twin._worker, twin.undelivered, twin._shown = worker, None, None
        vars(twin).pop("who", None)
        return twin

    def for_peer(self) -> Session:
        """For reading another repository's ledger, whose warnings are not this user's to act on."""
        twin = copy.copy(self)
        twin.offline, twin.observer, twin._warned = True, _Deaf(), set()
        return twin

    def shown(self, state: StateFolder) -> Shown:
        """What this worker has been shown. A worker without a name is known by its worktree."""
        from bd.store.local.shown import Shown

        worktree = os.path.relpath(self.repository.git_dir, self.repository.common_dir)
        self._shown = self._shown or Shown(state, self._worker or f"worktree {worktree}")
        return self._shown

    def now(self) -> int:
        return round(self._clock() * times.SECOND)

    def act(self, operation: str | None = None, *, force: bool = False) -> Act:
        return Act(self.who, self.now(), operation or ids.random_token(), force, self.job_issue)

    def check_writable(self) -> None:
        """Every write calls this: to the ledger, to git's config and to the user's files."""
        if self.readonly:
            raise Refused("bd was told to be read-only", "Leave out --readonly.", code="read_only")

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.observer.warn(message)

    @cached_property
    def who(self) -> Identity:
        from bd.store.local.worker import identify, is_of_clone  # most reads need no identity

        repository = self.repository
        names = (
            self._actor,
            repository.config("user.name"),
            *map(repository.environment.get, ("GIT_AUTHOR_NAME", "USER", "USERNAME")),
        )
        actor = next((name.strip() for name in names if name and name.strip()), None)
        if actor is None:
            raise Refused(
                "bd does not know who you are",
                'Run `git config --global user.name "Your Name"`, or pass --actor.',
                code="no_identity",
            )
        if self._worker:
            who = Identity(as_text(actor), as_text(self._worker), explicit_worker=True)
        else:
            worker, inherited = identify(repository, self.claims_of)
            who = Identity(as_text(actor), worker)
            who.inherited = inherited
        who.shares_clone_with = partial(is_of_clone, repository)
        return who
