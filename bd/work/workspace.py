"""What a pool has on this machine: its workers' names, its logs and its worktrees."""

from __future__ import annotations

import itertools
import json
import os
import re
import shutil
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypedDict, Unpack, cast

from bd import Tracker
from bd.git.target import Target
from bd.git.worktrees import BRANCH
from bd.model import times
from bd.store.local.lock import try_lock
from bd.tracker.pools import logs
from bd.tracker.pools.logs import Log
from bd.tracker.pools.pools import Pools
from bd.work.side_branch import SideBranch

_MOST_WORKTREES_MADE_AT_ONCE = 8
_FEWEST_FREE_BYTES = 1 << 20


class Lock:
    """A lock on a file or a folder. The system frees it when this process dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    @property
    def is_taken(self) -> bool:
        return self._descriptor is not None

    def take(self) -> bool:
        if self._descriptor is None:
            descriptor = os.open(self.path, os.O_RDONLY)
            if try_lock(descriptor):
                self._descriptor = descriptor
            else:
                os.close(descriptor)
        return self.is_taken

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


class Traces(TypedDict, total=False):
    """What changed in the user's folder while an agent ran there."""

    files: dict[str, bool]  # whether each was uncommitted afterwards
    head: str  # the commit that was checked out before, if that changed


class MemoFields(TypedDict, total=False):
    ended_well: str | None  # `changes.last_fresh_start` when the agent's last run exited 0
    starts: list[str]  # the tips of the target when jobs began on the issue's branch
    litter: dict[str, int]  # uncommitted files that are not the agent's, with their times
    conflicts: dict[str, int]  # the files that a merge begun by bd left in conflict, likewise
    parked: str  # the commit at which the worktree has let go of its branch, for a review
    finished: str  # the tip of a change that is complete
    judgement: str  # `changes.last_judgement` of the issue when that change was finished
    traces: Traces


class Memo:
    """What a job notes on this machine for the next job on the same issue."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _notes(self) -> MemoFields:
        with suppress(OSError, ValueError):
            return cast(MemoFields, json.loads(self._path.read_bytes()))
        return {}

    @property
    def ended_well(self) -> str | None:
        return self._notes.get("ended_well")

    @property
    def starts(self) -> list[str]:
        return self._notes.get("starts", [])

    @property
    def litter(self) -> dict[str, int]:
        return self._notes.get("litter", {})

    @property
    def parked(self) -> str:
        return self._notes.get("parked", "")

    @property
    def conflicts(self) -> dict[str, int]:
        return self._notes.get("conflicts", {})

    @property
    def traces(self) -> Traces:
        return self._notes.get("traces", {})

    def is_finished(self, tip: str, judgement: str) -> bool:
        return (self._notes.get("finished"), self._notes.get("judgement")) == (tip, judgement)

    def update(self, **notes: Unpack[MemoFields]) -> None:
        self._notes.update(notes)
        draft = self._path.with_suffix(".new")
        draft.write_text(json.dumps(self._notes))
        draft.replace(self._path)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._notes = {}


class Workspace:
    def __init__(self, tracker: Tracker, into: str | None = None) -> None:
        self.into = into
        self._tracker = tracker
        self.repository = Pools.of(tracker).repository
        clone = Path(self.repository.common_dir)
        place = f"{zlib.crc32(os.fsencode(f'{os.uname().nodename} {clone}')):08x}"
        who = tracker.identity
        # Pools in two clones may be given one --worker, and must not take up each other's claims.
        self._prefix = f"{who.worker}-{place[:6]}" if who.explicit_worker else who.worker
        self._prefix = re.sub(r"[^\w.@-]", "_", self._prefix)[-100:]
        self.folder = logs.work_folder(self.repository.common_dir)
        self.logs = self.folder / "logs"
        self.target_log = Log(self.logs / "target.log")  # of the checks on the target by itself
        self.making_worktrees = threading.Semaphore(_MOST_WORKTREES_MADE_AT_ONCE)
        # Not in the git directory, where agents refuse to edit.
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        self._state = state.absolute() / "bd"
        self._clone_name = f"{(clone.parent if clone.name == '.git' else clone).name}-{place}"
        self.worktrees = self._state / "worktrees" / self._clone_name

    @cached_property
    def pool(self) -> Worker:
        """The pool's own worker name. Other pools that run in this clone get numbered ones."""
        names = (f"{self._prefix}-pool{n if n > 1 else ''}" for n in itertools.count(1))
        return next(filter(None, map(self._locked, names)))

    @property
    def checkouts(self) -> Path:
        return self._state / "checkouts" / self._clone_name / self.pool.name

    @cached_property
    def target(self) -> Target:
        """The branch that jobs start from: the side branch if there is one, or else the default."""
        return self.default if self.into is None else self.default.beside(self.into)

    @cached_property
    def side_branch(self) -> SideBranch | None:
        folder = str(self.checkouts / "side")
        return SideBranch(self.default, self.target, folder) if self.into else None

    @cached_property
    def default(self) -> Target:
        ledger, timeout = self._tracker.where(), self._tracker.setting("bd.timeout")
        folder = self.repository.work_tree or self.repository.git_dir
        target = Target(folder, ledger["remote"], ledger["branch"], times.parse_seconds(timeout))
        target.refuse_relative_urls()
        return target

    def worker(self, name: str) -> Worker | None:
        """Lock the worker of this name. None if it is another workspace's, or a job has it."""
        is_own = re.fullmatch(rf"{re.escape(self._prefix)}-[0-9]+", name)
        return self._locked(name) if is_own else None

    def free_workers(self, count: int) -> list[Worker]:
        """Lock the first workers that no job has."""
        names = (f"{self._prefix}-{number}" for number in itertools.count(1))
        return list(itertools.islice(filter(None, map(self._locked, names)), count))

    def folders(self, issue_id: str) -> list[str]:
        """The folders that a job's commands run in, which mean nothing on another machine."""
        checkouts = map(str, self.checkouts.glob("*"))
        own = [str(self.worktrees / issue_id), *checkouts, self.repository.work_tree or ""]
        return sorted(filter(None, own), key=len, reverse=True)

    def is_disk_full(self) -> bool:
        folders = filter(os.path.isdir, (self.repository.common_dir, str(self.worktrees)))
        return any(shutil.disk_usage(folder).free < _FEWEST_FREE_BYTES for folder in folders)

    def issue_lock(self, issue_id: str) -> Lock:
        """The lock that guards an issue's worktree. What is locked is the folder of its logs."""
        self._made_folder()
        (self.logs / issue_id).mkdir(parents=True, exist_ok=True)
        return Lock(self.logs / issue_id)

    def issues_with_work(self) -> set[str]:
        """The issues that have a worktree here, or a branch that a job has left for review."""
        folders = self.worktrees.iterdir() if self.worktrees.is_dir() else ()
        start = f"refs/heads/{BRANCH.format(id='')}"
        branches = [
            it.removeprefix(start) for it in self.default.code.branches() if it.startswith(start)
        ]
        own = {name for name in branches if (self.logs / name / "memo.json").exists()}
        return own | {folder.name for folder in folders if folder.is_dir()}

    def memo(self, issue_id: str) -> Memo:
        return Memo(self.logs / issue_id / "memo.json")

    def new_log(self, issue_id: str) -> Log:
        number = 1 + max(logs.numbered(self.logs / issue_id), default=0)
        return Log(self.logs / issue_id / f"{number}.log")

    def end_of_log_before(self, log: Log) -> str:
        """The last output of the issue's previous attempt, or "" if none was made here."""
        return Log(log.path.with_stem(str(int(log.path.stem) - 1))).end().decode(errors="replace")

    def greeting_log(self) -> Log:
        self._made_folder()
        self.logs.mkdir(exist_ok=True)
        return Log(self.logs / "greeting.log")

    @property
    def scripts(self) -> Path:
        """The folder of the files that this pool writes for its agents."""
        return self.folder / "scripts" / self.pool.name

    def write_script(self, name: str, text: str) -> Path:
        (path := self.scripts / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(f"#!/bin/sh\n{text}\n"))
        path.chmod(0o700)
        return path

    @contextmanager
    def scratch_log(self) -> Iterator[Log]:
        with tempfile.TemporaryDirectory(prefix="bd-", ignore_cleanup_errors=True) as folder:
            yield Log(Path(folder, "check.log"))

    def _locked(self, name: str) -> Worker | None:
        worker = Worker(self._made_folder() / name)
        worker.path.touch()
        return worker if worker.take() else None

    def _made_folder(self) -> Path:
        self.folder.mkdir(mode=0o700, exist_ok=True)  # logs may hold secrets
        return self.folder
