"""Removing from disk the objects of a history that was replaced, and nothing else."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from bd.git.repository import Repository


def purge(repository: Repository, old_tips: list[str], refs: list[str]) -> bool:
    """`refs` are those whose logs lead to the old history. False if something still keeps it.

    `git gc --prune=now` would also take the user's dropped stashes, and objects being written.
    """
    for ref in refs:
        repository.run("reflog", "expire", "--expire=now", "--expire-unreachable=now", ref)
    kept = ("--not", "--all", "--reflog", "--indexed-objects")
    walk = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any")
    doomed = repository.output(*walk, *old_tips, *kept).split()
    # That walk may also list a tree or a file that an older commit of some other history has.
    needed = set(repository.output(*walk, *kept[1:]).split())
    folder = os.path.join(repository.common_dir, "objects")
    places = {sha: os.path.join(folder, sha[:2], sha[2:]) for sha in doomed if sha not in needed}
    if any(Path(folder).glob("pack/*.pack")):
        repository.run("repack", "-A", "-d", "-l", "-q")  # it leaves unreachable objects loose
    for place in places.values():
        with suppress(OSError):
            os.unlink(place)
    if any(Path(folder).glob("info/commit-graph*")):
        repository.run("commit-graph", "write", "--reachable", "--split=replace")
    return not any(repository.read_objects(old_tips))
