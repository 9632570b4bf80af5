"""Who is using the ledger, by which clock, and who hears about what happens."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property

from bd.errors import Refused
from bd.git.repository import Repository
from bd.model import ids, times
from bd.model.events import Act, Identity
from bd.model.values import as_text


class Observer:
    """Hears what bd has to say besides its results. The default logs warnings to `bd`."""

    def warn(self, message: str) -> None:
        import logging

        logging.getLogger("bd").warning(message)

    def progress(self, task: str, done: int, total: int) -> None:
        """Called now and then during long work, and last with `done == total`."""


class Session:
    def __init__(
        self,
        repository: Repository,
        *,
        actor: str | None,
        worker: str | None,
        offline: bool,
        readonly: bool,
        interactive: bool,
        lock_timeout: float,
        clock: Callable[[], float],
        observer: Observer,
    ) -> None:
        self._repository = repository
        self._actor = actor
        self._worker = worker
        self._clock = clock
        self.offline = offline
        self.readonly = readonly
        self.interactive = interactive
        self.lock_timeout = lock_timeout
        self.observer = observer
        self._warned: set[str] = set()

    def now(self) -> int:
        return round(self._clock() * times.SECOND)

    def act(self, operation: str | None = None, *, force: bool = False) -> Act:
        return Act(self.who, self.now(), operation or ids.random_token(), force)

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
        repository = self._repository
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
        worker = as_text(self._worker or self._worktree_id())
        return Identity(as_text(actor), worker, bool(self._worker))

    def _worktree_id(self) -> str:
        # A folder's name appears atomically, so first commands that race agree on one id.
        folder = os.path.join(self._repository.git_dir, "bd-worker")
        if not os.path.isdir(folder):
            draft = f"{folder}.{ids.random_token()}"
            name = f"wt-{ids.random_token()[:8]}"
            try:
                os.makedirs(os.path.join(draft, name))
            except OSError:
                return name  # read-only, so nothing can be claimed under it
            # Tools that copy or clean a repository may drop an empty folder.
            open(os.path.join(draft, name, "keep"), "x").close()
            try:
                os.rename(draft, folder)
            except OSError:
                import shutil

                shutil.rmtree(draft, ignore_errors=True)
        return max(os.listdir(folder))
