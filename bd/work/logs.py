"""The log of an attempt or a check. It stays on this machine, since output may hold secrets."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 16 << 20
_KEPT_AT_EACH_END = 1 << 20
_CUT = b"\n[bd work: the middle of this log is cut]\n"
_END_BYTES = 2000


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path

    def say(self, text: str) -> None:
        line = f"[bd work, {time.strftime('%Y-%m-%d %H:%M:%S')}] {text}\n"
        self.write(line.encode("utf-8", "replace"))

    def write(self, data: bytes) -> None:
        """Append. A log that passes its cap, or that the disk cannot hold, loses its middle."""
        with suppress(OSError), open(self.path, "ab", buffering=0) as file:
            if file.write(data) == len(data) and file.tell() <= MOST_BYTES:
                return
        with suppress(OSError), open(self.path, "r+b") as file:
            if file.seek(0, os.SEEK_END) > 3 * _KEPT_AT_EACH_END:
                end = self.end(_KEPT_AT_EACH_END)
                file.seek(file.truncate(_KEPT_AT_EACH_END))
                file.write(_CUT + end)

    def end(self, length: int = _END_BYTES) -> bytes:
        with suppress(OSError), open(self.path, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - length, 0))
            return file.read(length)
        return b""
