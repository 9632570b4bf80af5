"""What a pool has on this machine: its workers' names, its logs and its worktrees."""

from __future__ import annotations

import itertools
import os
import re
import threading
import zlib
from contextlib import suppress
from pathlib import Path

from bd import Tracker
from bd.git.worktrees import Worktrees
from bd.model import times
from bd.store.local.lock import try_lock
from bd.work.options import Options

_LOG_END_BYTES = 2000


class Lock:
    """A lock on a file or a folder. The system frees it when this process dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def take(self) -> bool:
        if self._descriptor is None:
            descriptor = os.open(self.path, os.O_RDONLY)
            if try_lock(descriptor):
                self._descriptor = descriptor
            else:
                os.close(descriptor)
        return self._descriptor is not None

    def free(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class Worker(Lock):
    """A worker's name, as a file that its job locks. The file holds the job's process mark.

    So a claim under a name whose file is not locked has no job: an earlier run left it behind.
    """

    @property
    def name(self) -> str:
        return self.path.name


class Workspace:
    def __init__(self, tracker: Tracker, options: Options) -> None:
        clone = Path(tracker.folders()["git_common_dir"])
        place = f"{zlib.crc32(os.fsencode(f'{os.uname().nodename} {clone}')):08x}"
        who = tracker.identity
        # Pools in two clones may be given one --worker, and must not take up each other's claims.
        self._prefix = f"{who.worker}-{place[:6]}" if who.explicit_worker else who.worker
        self._prefix = re.sub(r"[^\w.@-]", "_", self._prefix)[-100:]
        self.name = f"{self._prefix}-pool"  # the worker name of the pool itself
        self._folder = clone / "bd-work"
        self.logs = self._folder / "logs"
        self.merge_turn = threading.Lock()  # held by the one job that is merging
        self.worktrees: Worktrees | None = None
        if options.worktrees:
            # Not in the git directory, where agents refuse to edit.
            state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
            name = f"{(clone.parent if clone.name == '.git' else clone).name}-{place}"
            ledger = tracker.where()
            self.worktrees = Worktrees(
                options.folder,
                str(state.absolute() / "bd" / "worktrees" / name),
                ledger["remote"],
                ledger["branch"],
                times.parse_seconds(tracker.setting("bd.timeout")),
            )

    def worker(self, name: str) -> Worker | None:
        """Lock the worker of this name. None if it is another workspace's, or a job has it."""
        if not re.fullmatch(rf"{re.escape(self._prefix)}-[0-9]+", name):
            return None
        worker = Worker(self._made_folder() / name)
        worker.path.touch()
        return worker if worker.take() else None

    def free_worker(self) -> Worker:
        names = (f"{self._prefix}-{number}" for number in itertools.count(1))
        return next(filter(None, map(self.worker, names)))

    def issue_lock(self, issue_id: str) -> Lock:
        """The lock that guards an issue's worktree. What is locked is the folder of its logs."""
        self._made_folder()
        (self.logs / issue_id).mkdir(parents=True, exist_ok=True)
        return Lock(self.logs / issue_id)

    def new_log(self, issue_id: str) -> Path:
        paths = (self.logs / issue_id / f"{number}.log" for number in itertools.count(1))
        return next(path for path in paths if not path.exists())

    def end_of_last_log(self, issue_id: str) -> str:
        """The last output of the issue's previous attempt, or "" if none was made here."""
        new = self.new_log(issue_id)
        with suppress(OSError), open(new.with_stem(str(int(new.stem) - 1)), "rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - _LOG_END_BYTES, 0))
            return log.read(_LOG_END_BYTES).decode(errors="replace")
        return ""

    def _made_folder(self) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)  # logs may hold secrets
        return self._folder
