"""Standard output that no text and no encoding can make fail."""

from __future__ import annotations

import codecs
import io
import os
import sys

_PLAIN = dict(zip("→←│├┤┼╰╯┴└─●○◐✓·◆…", ["->", "<-", *"|+++\\/+`-*o@x.#", "..."], strict=True))


def prepare() -> None:
    codecs.register_error("bd-plain", _spell_plainly)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="bd-plain")


def is_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"


def is_terminal(stream: object) -> bool:
    return isinstance(stream, io.IOBase) and not stream.closed and stream.isatty()


def _spell_plainly(fault: UnicodeError) -> tuple[str, int]:
    assert isinstance(fault, UnicodeEncodeError)
    characters = fault.object[fault.start : fault.end]
    escaped = (_PLAIN.get(c) or c.encode("ascii", "backslashreplace").decode() for c in characters)
    return "".join(escaped), fault.end
