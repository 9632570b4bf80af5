"""Noticing, by `stat` alone, that something in the checkout is not as bd left it.

Every command runs this, so it imports nothing that a warm read does not need.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from bd.store.index import Index

if TYPE_CHECKING:
    from bd.store.inotify import Inotify

MISSING = -1
# Which files to look at, besides those named.
ALL, LIVE, NONE = "1", "watched", "0"
# A single command looks fewer times than this, and would not earn back the set-up.
_LOOKS_BEFORE_LISTENING = 5


class Lookout:
    """Spares a long-lived process the look at every unclosed issue, where the system can."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._looks = 0
        self._inotify: Inotify | None = None

    def touched_paths(self, index: Index, named: Iterable[str], scope: str) -> list[str]:
        if scope != LIVE or sys.platform != "linux":
            return touched_paths(index, self._root, named, scope)
        if self._inotify and self._inotify.is_silent():
            return touched_paths(index, self._root, named, NONE)
        self._looks += 1
        if self._looks == _LOOKS_BEFORE_LISTENING:
            with suppress(ImportError, OSError, AttributeError):
                from bd.store.inotify import Inotify

                self._inotify = Inotify()
        if self._inotify:  # before the look, so that nothing falls between the two
            folders = index.column(
                "SELECT path FROM checkout WHERE watched AND path NOT GLOB '?*.*'"
            )
            self._inotify.listen(f"{self._root}/{folder}" for folder in [".ledger", *folders])
        touched = touched_paths(index, self._root, named, scope)
        if touched and self._inotify:
            self._inotify.distrust()
        return touched


def stamp_of(status: os.stat_result) -> int:
    return status.st_mtime_ns + status.st_size


def current_stamp(path: str) -> int:
    try:
        return stamp_of(os.lstat(path))
    except OSError:
        return MISSING


def touched_paths(index: Index, root: str, named: Iterable[str], scope: str) -> list[str]:
    """The folders and files that differ from the record, among those `named` or in `scope`."""
    rows = index.rows(f"SELECT path, stamp FROM checkout WHERE {scope}")
    for path in named:
        rows += index.rows("SELECT path, stamp FROM checkout WHERE path = ?", (path,))
    if os.stat in os.supports_dir_fd:
        try:
            return _touched_below(root, rows)
        except OSError:
            pass  # something is missing, which the slower way below allows for
    return [path for path, stamp in rows if current_stamp(f"{root}/{path}") != stamp]


def has_files_due(index: Index) -> bool:
    return bool(index.value("SELECT 1 FROM checkout WHERE due LIMIT 1"))


def _touched_below(root: str, rows: list[tuple[str, int]]) -> list[str]:
    folder = os.open(root, os.O_RDONLY)
    try:
        return [
            path
            for path, stamp in rows
            if (status := os.lstat(path, dir_fd=folder)).st_mtime_ns + status.st_size != stamp
        ]
    finally:
        os.close(folder)
