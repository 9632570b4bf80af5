"""Making a program's words fit for the ledger and for commits, which others read."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir

from bd.model import credentials
from bd.model.text import printable

_MOST_CHARACTERS = 2000
_SECRET_NAME = r"(?i)(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?)(_|$)"
_SHORTEST_SECRET = 8


def masked(words: str, folders: Sequence[str] = (), *, keep_end: bool = False) -> str:
    """The words without credentials, terminal escapes and this machine's folders, and not too long.

    A credential is known by its form, or as the value of a variable such as DB_PASSWORD.
    """
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", words.encode(errors="replace").decode())
    for name, value in sorted(os.environ.items(), key=lambda it: -len(it[1])):
        if len(value) >= _SHORTEST_SECRET and re.search(_SECRET_NAME, name):
            text = text.replace(value, f"[${name}]")
    text = re.sub(r"(://[^\s/:@]*:)[^\s/@]+@", r"\1[a password]@", credentials.masked(text))
    for folder in folders:
        text = _renamed(_renamed(text, f"{folder}/", ""), folder, ".")
    for folder, name in ((str(Path.home()), "~"), (gettempdir(), "$TMPDIR")):
        text = _renamed(text, f"{folder}/", f"{name}/")
    text = printable(text).strip()
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"…{text[1 - _MOST_CHARACTERS :]}" if keep_end else f"{text[: _MOST_CHARACTERS - 1]}…"


def _renamed(text: str, path: str, name: str) -> str:
    """Replace the path where it begins one: `/app` is neither in `src/app` nor in `/apple`."""
    if not path.strip("/"):
        return text
    end = "" if path.endswith("/") else r"(?![\w-]|\.\w)"
    return re.sub(rf"(?:(?<![\w.~-])|(?<=\s-\w)){re.escape(path)}{end}", name, text)
