"""The board's token: where it is kept, and how a browser gets it without other accounts seeing it.

The files are in the user's state folder, because a repository is shared, copied and archived.
"""

from __future__ import annotations

import html
import os
import secrets
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from bd.errors import InvalidInput, StorageError, UsageError

_SHORTEST_TOKEN = 16


def access_token(key: str, *, read_only: bool, allow_remote: bool, renew: bool) -> str:
    """BD_SERVE_TOKEN, or else the token kept for the clone `key`. `renew` revokes those kept."""
    if token := os.environ.get("BD_SERVE_TOKEN", "").strip():
        if renew:
            raise UsageError(
                "--new-token cannot replace BD_SERVE_TOKEN", "Give the variable another value."
            )
        if not _is_sound(token):
            raise InvalidInput(
                "BD_SERVE_TOKEN is too easy to guess, or is not plain ASCII",
                f"Use {_SHORTEST_TOKEN} or more random letters and digits, or unset it.",
            )
        return token
    # Each kind of board has a token of its own, so that one lent to a display opens no other.
    name = "token" + "-read-only" * read_only + "-remote" * allow_remote
    path = _folder(key) / name
    if renew and path.parent.exists():
        shutil.rmtree(path.parent)
    with suppress(OSError, UnicodeDecodeError):
        if _is_private(path) and _is_sound(token := path.read_text("ascii").strip()):
            return token
    token = secrets.token_urlsafe(24)
    _save_privately(path, token + "\n")
    return token


def opening_page(key: str, url: str) -> str:
    """The address of a private file that leads to `url`, since any account can see arguments."""
    path, link = _folder(key) / "open.html", html.escape(url)
    _save_privately(
        path,
        f'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0;url={link}">'
        f'<title>bd</title><a href="{link}">Open the board</a>\n',
    )
    return path.as_uri()


def _folder(key: str) -> Path:
    chosen = Path(os.environ.get("XDG_STATE_HOME", ""))
    state = chosen if chosen.is_absolute() else Path.home() / ".local" / "state"
    return state / "bd" / "boards" / key


def _is_sound(token: str) -> bool:
    return len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()


def _is_private(path: Path) -> bool:
    """Whether no other account could have read or written the file. Windows' profiles see to it."""
    status = path.stat()
    return os.name == "nt" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


def _save_privately(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=path.parent)  # which only its owner can read
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(temporary, path)
    except OSError as error:
        raise StorageError(
            f"Cannot keep the board's token in {path.parent}: {error.strerror}",
            "Set XDG_STATE_HOME to a folder that you can write to.",
        ) from None
