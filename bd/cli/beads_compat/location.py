"""Beads' ways of naming a store, read as the repository that holds it."""

from __future__ import annotations

import os
from contextlib import suppress

from bd import Tracker
from bd.errors import NoLedger

# Beads' own folder, and those that `bd where` gives as `path` and `database_path`.
_STORE_FOLDERS = (".beads", ".ledger", "bd")


def other_repository(database: str | None) -> str | None:
    if database:
        source, given = "--db", database
    else:
        source = "BEADS_DIR" if os.environ.get("BEADS_DIR") else "BEADS_DB"
        given = os.environ[source]
    path = os.path.abspath(os.path.expanduser(given))
    is_folder = source == "BEADS_DIR" or os.path.isdir(path)
    parent, name = os.path.split(path if is_folder else os.path.dirname(path))
    # A scratch database must not be mistaken for the real ledger around it.
    named = _git_folder(parent) if name in _STORE_FOLDERS else None
    if named is None:
        raise NoLedger(
            f"{source} names {given}, which is not in the .beads folder of a git repository",
            "bd keeps one ledger a repository. Leave that out, or name a repository with -C DIR.",
            code="no_repository",
        )
    # Worktrees share a ledger, but each is its own worker and has its own HEAD.
    return None if named == _git_folder(None) else parent


def _git_folder(path: str | None) -> str | None:
    with suppress(NoLedger), Tracker(path) as tracker:
        return os.path.realpath(str(tracker.folders()["git_common_dir"]))
    return None
