"""The standard streams. No text and no encoding can make output fail."""

from __future__ import annotations

import io
import os
import sys

import click

_WAS_READ = "bd.stdin_was_read"  # in a context's `meta`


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


def read_stdin(limit: int = -1) -> bytes:
    """A second reader would get nothing, and take that for an empty text."""
    meta = click.get_current_context().meta
    if meta.get(_WAS_READ):
        raise click.UsageError("Two things are to come from stdin. Give one of them in a file.")
    meta[_WAS_READ] = True
    return sys.stdin.buffer.read(limit) if sys.stdin else b""


def is_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"


def is_terminal(stream: object) -> bool:
    return isinstance(stream, io.IOBase) and not stream.closed and stream.isatty()
