"""The standard streams. No text and no encoding can make output fail."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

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


@contextmanager
def blocking() -> Iterator[None]:
    """Make the standard streams wait for their pipes, and then put their mode back.

    A parent such as Node may hand over a pipe that does not block. Python would take that pipe's
    "not yet" for its end, and drop the rest without a word.
    """
    with ExitStack() as restore:
        for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
            if os.name == "posix" and stream and not os.get_blocking(descriptor):
                os.set_blocking(descriptor, True)
                restore.callback(os.set_blocking, descriptor, False)
        yield


def take_stdin() -> BinaryIO:
    """Standard input, once. A second reader would get nothing, and take that for an empty text."""
    meta = click.get_current_context().meta
    if meta.get(_WAS_READ):
        raise click.UsageError("Two things are to come from stdin. Give one of them in a file.")
    meta[_WAS_READ] = True
    return sys.stdin.buffer if sys.stdin else io.BytesIO()


def is_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"


def is_terminal(stream: object) -> bool:
    return isinstance(stream, io.IOBase) and not stream.closed and stream.isatty()
