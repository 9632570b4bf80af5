"""The worker id of a worktree. A copy of the worktree gets one of its own.

`bd-worker/` in the git directory holds one folder, named by the first id. In it is a file for each
place where the worktree has been: a machine, a path, and the folder's inode, which a copy changes.
"""

from __future__ import annotations

import json
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress

from bd.git.repository import Repository
from bd.model import ids
from bd.model.values import Record
from bd.store.local.lock import WriteLock
from bd.store.local.state import StateFolder

# The ids of the claims that a worker holds in this clone.
ClaimsOf = Callable[[str], list[str]]


def identify(repository: Repository, claims_of: ClaimsOf) -> tuple[str, dict[str, str]]:
    """The worker id, and the claims that it inherited, each with the former id."""
    root = os.path.join(os.path.realpath(repository.git_dir), "bd-worker")
    try:
        first_id = _first_id(root, repository.shared_mode)
        places = StateFolder(os.path.join(root, first_id), repository.shared_mode)
        here = {"host": _host(), "path": places.root, "inode": os.stat(places.root).st_ino}
        name = f"{zlib.crc32(json.dumps(here).encode()):08x}.json"
        if not places.exists(name):
            _settle(places, name, here, claims_of)
    except OSError:
        return _new_id(), {}  # nothing can be written, so nothing can be claimed under it
    found = places.recall(name)
    worker: str = found.get("worker", first_id)
    with suppress(OSError):
        if not (roll := _roll(repository)).exists(worker):
            roll.write(worker, b"")
    return worker, found.get("inherited", {})


def is_of_clone(repository: Repository, worker: str) -> bool:
    """Whether the id is that of a worktree of this clone, even one that has been removed."""
    return worker in _roll(repository).names("")


def _roll(repository: Repository) -> StateFolder:
    """A file for each worker id of the clone. A copy of the clone starts a folder of its own."""
    place = f"{_host()} {os.stat(repository.common_dir).st_ino}"
    folder = f"{repository.common_dir}/bd/workers/{zlib.crc32(place.encode()):08x}"
    return StateFolder(folder, repository.shared_mode)


def _settle(places: StateFolder, name: str, here: Record, claims_of: ClaimsOf) -> None:
    """Choose the id for a new place. First commands that race agree on it."""
    with WriteLock(places, timeout=60):
        if places.exists(name):
            return
        earlier = [places.recall(it) for it in places.names("") if it.endswith(".json")]
        gone = [place for place in earlier if place and not _is_still_there(place, here)]
        renamed = [it for it in gone if (it["host"], it["inode"]) == (here["host"], here["inode"])]
        if renamed:
            worker = renamed[0]["worker"]
        else:
            worker = _new_id() if earlier else os.path.basename(places.root)
        # It cannot be told from a copy whose original is elsewhere, so it keeps only what it held.
        inherited = {claim: it["worker"] for it in gone for claim in claims_of(it["worker"])}
        places.remember(name, {**here, "worker": worker, "inherited": inherited}, durable=True)


def _is_still_there(place: Record, here: Record) -> bool:
    with suppress(OSError):
        status = os.stat(place["path"])
        is_this_one = os.path.samestat(status, os.stat(here["path"]))
        return place["host"] == here["host"] and status.st_ino == place["inode"] and not is_this_one
    return False


def _first_id(root: str, mode: int | None) -> str:
    # A folder's name appears atomically, so first commands that race agree on one id.
    if not os.path.isdir(root):
        draft, name = StateFolder(f"{root}.{ids.random_token()}", mode), _new_id()
        draft.write(f"{name}/keep", b"")  # tools that copy a repository may drop an empty folder
        try:
            os.rename(draft.root, root)
        except OSError:
            draft.remove(f"{name}/keep")
            os.removedirs(draft.path(name))
    return max(os.listdir(root))


def _new_id() -> str:
    return f"wt-{ids.random_token()[:8]}"


def _host() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename
