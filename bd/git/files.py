"""Putting bytes on disk so that a crash leaves the old content or the new."""

from __future__ import annotations

import errno
import os
import stat
import time
from contextlib import suppress

TEMPORARY_PREFIX = ".bd-tmp-"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def replace_file(
    path: str,
    data: bytes,
    *,
    durable: bool = False,
    mtime_ns: int | None = None,
    mode: int | None = None,
) -> None:
    """Write `data` beside `path`, then rename it into place."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            os.chmod(temporary, mode)
        if mtime_ns is not None:
            os.utime(temporary, ns=(mtime_ns, mtime_ns))
        _rename(temporary, path)
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)
        raise
    if durable:
        flush(folder)


def create_file(path: str, data: bytes, *, mtime_ns: int, mode: int | None) -> None:
    """Write a file that does not exist yet. Without a rename, it takes half the time."""
    descriptor = os.open(path, _NEW_FILE, 0o666)
    try:
        if os.write(descriptor, data) != len(data):
            os.ftruncate(descriptor, 0)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
    finally:
        os.close(descriptor)
    if mode is not None:
        os.chmod(path, mode)
    os.utime(path, ns=(mtime_ns, mtime_ns))


def save_users_file(path: str, data: bytes) -> None:
    """Like `replace_file`, but it keeps a link and the mode, and writes to a device or pipe."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:
            file.write(data)
        return
    path = os.path.realpath(path)
    replace_file(path, data, mode=os.stat(path).st_mode if os.path.exists(path) else None)


def flush(path: str) -> None:
    """Make a file, or a rename in a folder, durable, where the platform allows that."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def share(path: str, mode: int | None) -> None:
    """Give a file or folder the mode of a shared repository, if this user owns it."""
    if mode is not None:
        with suppress(OSError):
            folder_bits = (mode & 0o444) >> 2 | stat.S_ISGID if os.path.isdir(path) else 0
            os.chmod(path, mode | folder_bits)


def make_folder(path: str, mode: int | None) -> None:
    """Make the folder and any missing ones above it."""
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path), mode)
        os.makedirs(path, exist_ok=True)
        share(path, mode)


def move_into(source: str, target: str, mode: int | None) -> None:
    """Move a file into a folder that others may create or, while it is empty, remove."""
    while True:
        try:
            return _rename(source, target)
        except FileNotFoundError:
            if not os.path.exists(source):
                raise
        except PermissionError:  # Windows keeps a read-only target, which has the same content
            if not os.path.exists(target):
                raise
            os.chmod(source, stat.S_IWRITE)
            return os.unlink(source)
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(target))
            share(os.path.dirname(target), mode)


def _rename(source: str, target: str) -> None:
    # On Windows a virus scanner or an editor may hold the target open for a moment.
    for pause in (0.01, 0.05, 0.2):
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)
