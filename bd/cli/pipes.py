"""Standard streams on pipes that do not block, as a parent such as Node may leave them.

Python takes such a pipe's "not yet" for its end, and drops the rest without a word. The mode is
shared with the parent, so bd waits instead of changing it.
"""

from __future__ import annotations

import io
import os
import select
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


def wait_on(name: str) -> None:
    """Replace `sys.stdin`, `sys.stdout` or `sys.stderr` with a stream that waits."""
    old = getattr(sys, name)
    raw = _Waiting(old.fileno(), is_input=name == "stdin")
    buffer = io.BufferedReader(raw) if raw.readable() else io.BufferedWriter(raw)
    setattr(sys, name, io.TextIOWrapper(buffer, old.encoding, line_buffering=True))


class _Waiting(io.RawIOBase):
    def __init__(self, descriptor: int, *, is_input: bool) -> None:
        self.name = descriptor
        self._is_input = is_input

    def fileno(self) -> int:
        return self.name

    def isatty(self) -> bool:
        return os.isatty(self.name)

    def readable(self) -> bool:
        return self._is_input

    def writable(self) -> bool:
        return not self._is_input

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        while True:
            try:
                data = os.read(self.name, len(view))
            except BlockingIOError:
                select.select([self], [], [])
            else:
                view[: len(data)] = data
                return len(data)

    def write(self, data: ReadableBuffer) -> int:
        while True:
            try:
                return os.write(self.name, data)
            except BlockingIOError:
                select.select([], [self], [])
