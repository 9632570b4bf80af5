"""Noticing that something in the checkout is not as bd left it. Every command runs this."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from bd.formats import layout
from bd.store.index.stamps import Stamps

if TYPE_CHECKING:
    from inotify_simple import INotify


MISSING = -1
# A single command checks fewer times than this, and so never pays for setting up inotify.
_LOOKS_BEFORE_LISTENING = 5
# inotify does not report what other machines write to a network file system.
_LONGEST_TRUST_SECONDS = 30


class Lookout:
    """On Linux, spares a long-lived process the `stat` of every unclosed issue's file.

    The kernel queues an event before the write that causes it returns, so no event means no change.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._looks = 0
        self._inotify: INotify | None = None
        self._process = os.getpid()
        self._trusted_until = 0.0

    def touched_among_watched(self, stamps: Stamps) -> list[str]:
        # A forked child shares the queue of events, and must leave it to its parent.
        may_listen = sys.platform == "linux" and self._process == os.getpid()
        inotify = self._inotify if may_listen else None
        if inotify and time.monotonic() < self._trusted_until and not inotify.read(timeout=0):
            return []
        self._looks += 1
        self._trusted_until = 0.0
        if may_listen and self._looks >= _LOOKS_BEFORE_LISTENING:
            with suppress(OSError):  # before the look, so that no change falls between the two
                self._listen([layout.ROOT, *dict(stamps.watched_folders())])
        if found := touched(self._root, stamps.watched()):
            self._trusted_until = 0.0
        return found

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify, self._looks = None, 0

    def _listen(self, folders: list[str]) -> None:
        from inotify_simple import INotify, flags

        self._inotify = self._inotify or INotify()
        self._inotify.read(timeout=0)
        events = flags.MODIFY | flags.ATTRIB | flags.MOVED_FROM | flags.MOVED_TO | flags.CREATE
        events |= flags.DELETE | flags.DELETE_SELF | flags.MOVE_SELF
        for folder in folders:
            self._inotify.add_watch(f"{self._root}/{folder}", events)
        self._trusted_until = time.monotonic() + _LONGEST_TRUST_SECONDS


def stamp_of(status: os.stat_result) -> int:
    """A file's *stamp*: a number that changes when the file is written."""
    return status.st_mtime_ns + status.st_size


def current_stamp(path: str) -> int:
    try:
        return stamp_of(os.lstat(path))
    except OSError:
        return MISSING


def touched(root: str, recorded: list[tuple[str, int]]) -> list[str]:
    """The folders and files whose stamp is not the recorded one."""
    if recorded and os.stat in os.supports_dir_fd:
        with suppress(OSError):  # something is missing, which the slower way below allows for
            return _touched_below(root, recorded)
    return [path for path, stamp in recorded if current_stamp(f"{root}/{path}") != stamp]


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
