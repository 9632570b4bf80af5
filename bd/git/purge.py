"""Removing from disk the objects of a history that was replaced, and nothing else.

`git gc --prune=now` would also take the user's dropped stashes, and objects being written.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from bd.git.repository import Repository

_WALK = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing")
_IN_USE = ("--all", "--reflog", "--indexed-objects")


def orphan(repository: Repository, old_tips: list[str], refs: list[str]) -> list[str]:
    """Empty the logs of the refs, and return the objects that then only the old tips lead to."""
    for ref in refs:
        repository.run("reflog", "expire", "--expire=now", "--expire-unreachable=now", ref)
    return repository.output(*_WALK, *old_tips, "--not", *_IN_USE).split()


def purge(repository: Repository, objects: list[str]) -> None:
    """Remove those of the objects that nothing uses. It may be run again after a kill."""
    # `orphan` may also list a tree or a file that an older commit of some other history has.
    needed = set(repository.output(*_WALK, *_IN_USE).split())
    folder = os.path.join(repository.common_dir, "objects")
    if any(Path(folder).glob("pack/*.pack")):
        repository.run("repack", "-A", "-d", "-l", "-q")  # it leaves unreachable objects loose
    for sha in set(objects) - needed:
        with suppress(OSError):
            os.unlink(os.path.join(folder, sha[:2], sha[2:]))
    if any(Path(folder).glob("info/commit-graph*")):
        repository.run("commit-graph", "write", "--reachable", "--split=replace")
