"""Standard output that no text and no encoding can make fail."""

from __future__ import annotations

import io
import os
import sys


def prepare() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe its legacy code page, but the programs that read it expect UTF-8.
            is_windows_pipe = os.name == "nt" and not stream.isatty()
            stream.reconfigure(
                encoding="utf-8" if is_windows_pipe else None, errors="backslashreplace"
            )


def is_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"


def is_terminal(stream: object) -> bool:
    return isinstance(stream, io.IOBase) and not stream.closed and stream.isatty()
