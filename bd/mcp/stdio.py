"""The MCP server's standard input.

By itself the SDK reads a line of any length, and puts U+FFFD in place of bytes that are not UTF-8.
So it reads from a pipe, into which bd copies each line that it has checked.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bd.formats.decoding import too_large
from bd.model.values import MAX_FILE_BYTES


@contextmanager
def checked_stdin() -> Iterator[None]:
    """A line past the limit ends the input, and is reported when the server has stopped."""
    original, (reading, writing) = sys.stdin, os.pipe()
    is_too_long = threading.Event()

    def copy() -> None:
        with open(writing, "wb") as pipe:
            while original and (line := original.buffer.readline(MAX_FILE_BYTES + 1)):
                if len(line) > MAX_FILE_BYTES:
                    is_too_long.set()
                    break
                # A stray byte becomes an escape such as \udce9, which the SDK refuses.
                text = line.decode("utf-8", "surrogateescape")
                pipe.write(text.encode("utf-8", "backslashreplace"))
                pipe.flush()

    threading.Thread(target=copy, daemon=True).start()
    sys.stdin = open(reading, encoding="utf-8")  # noqa: SIM115
    try:
        yield
    finally:
        sys.stdin = original
    if is_too_long.is_set():
        hint = "Send one message a line, and start the server again."
        raise too_large(MAX_FILE_BYTES, hint).located("A line on stdin")
