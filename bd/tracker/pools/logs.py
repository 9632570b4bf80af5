"""The logs of attempts and checks. They stay on this machine, since output may hold secrets."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 16 << 20
KEPT_DAYS = 14
MOST_BYTES_IN_ALL = 1 << 30
_KEPT_AT_EACH_END = 1 << 20
_CUT = b"\n[bd work: the middle of this log is cut]\n"
_OWN_LINE = "[bd work, "
_END_BYTES = 2000


def work_folder(git_dir: str) -> Path:
    """Where a clone's pools keep their files. Its folder `logs` has one for each issue."""
    return Path(git_dir, "bd-work")


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path

    def say(self, text: str) -> None:
        line = f"{_OWN_LINE}{time.strftime('%Y-%m-%d %H:%M:%S')}] {text}\n"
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

    def last_output(self) -> str:
        """The end of what the latest command has printed."""
        length = 1 << 16
        before, own_line, after = whole_words(self.end(length + 1), length).rpartition(_OWN_LINE)
        return after.partition("\n")[2] if own_line else before + after


def whole_words(end: bytes, length: int) -> str:
    """The end of some output. If it is longer than `length`, its first word is cut, and left out.

    The rest of a credential could not be recognised, and masked.
    """
    text = end.decode(errors="replace")
    return text if len(end) <= length else re.sub(r"\A\S*\s*", "… ", text)


def numbered(folder: Path) -> dict[int, Log]:
    """The logs of an issue's jobs, oldest first."""
    paths = {int(it.stem): it for it in folder.glob("*.log") if it.stem.isdecimal()}
    return {number: Log(paths[number]) for number in sorted(paths)}


def prune(folder: Path, now: float) -> None:
    """Remove the logs that are too old, and then the oldest until the rest are small enough."""
    found = []
    for path in folder.glob("**/*.log"):
        with suppress(OSError):  # another pool may be pruning too
            found.append((path.stat(), path))
    size = 0
    for status, path in sorted(found, key=lambda it: -it[0].st_mtime):
        size += status.st_size
        if size > MOST_BYTES_IN_ALL or now - status.st_mtime > KEPT_DAYS * 86400:
            path.unlink(missing_ok=True)
