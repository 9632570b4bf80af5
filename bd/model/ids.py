"""Issue ids: their shape, and how new ones are made."""

from __future__ import annotations

import os
import re

from bd.errors import InvalidInput
from bd.model.text import quoted

ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"  # no 0, 1, i, l or o
RANDOM_LENGTH = 6
SHORTEST_FRAGMENT = 3
ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,119}"

# Windows cannot make a file with one of these names, whatever its extension.
_DEVICE_NAME = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


def is_file_name(text: str) -> bool:
    """Whether `text` can name a file on every platform. Every id can."""
    return bool(re.fullmatch(ID_PATTERN, text)) and not re.fullmatch(_DEVICE_NAME, text)


def check_id(text: str) -> str:
    if not is_file_name(text):
        raise InvalidInput(
            f"{quoted(text)} cannot be an id",
            "Use up to 120 letters, digits, dots, underscores and hyphens, as in bd-k7m2xq",
        )
    return text


def check_prefix(text: str) -> str:
    prefix = text.strip().rstrip("-.")
    if len(prefix) > 40 or not is_file_name(f"{prefix}-x"):
        raise InvalidInput(
            f"{quoted(text)} cannot be an id prefix",
            "Use up to 40 letters, digits, underscores and hyphens, as in `web`.",
        )
    return prefix


def prefix_from_name(name: str) -> str:
    """The prefix that a folder's name suggests."""
    words = re.findall(r"[a-z0-9_]+", name.lower().removesuffix(".git"))
    return "-".join(words)[:24].strip("-_") or "bd"


def tail(issue_id: str) -> str:
    """What follows the prefix."""
    return issue_id.rpartition("-")[2]


def completes(start: str, key: str) -> bool:
    """Whether `start`, typed as a short id, may stand for `key`, which begins with it.

    SHOP-123 and t-abc.1 are whole ids even in a clone that lacks them. So a number or a dotted
    suffix is never completed, and neither is a further part such as `.1` added.
    """
    typed, rest = tail(start), key[len(start) :]
    if "." in typed or typed.isdecimal() or not rest.isalnum():
        return False
    is_drawn = len(tail(key)) == RANDOM_LENGTH and set(tail(key)) <= set(ALPHABET)
    return is_drawn or not (typed[-1].isdecimal() and rest.isdecimal())


def in_order(issue_id: str) -> str:
    """What ids are sorted by, so that bd-x.2 comes before bd-x.10."""
    parts = re.split(r"([-._])", issue_id.lower())
    return "".join(f"{len(part):03}{part}" if part.isdecimal() else part for part in parts)


def random_token() -> str:
    """A fresh name for an operation, a comment or an event."""
    return os.urandom(8).hex()


def random_id(prefix: str) -> str:
    return derived_id(prefix, random_token())


def derived_id(prefix: str, seed: str) -> str:
    """An ordinary-looking id that every clone derives alike from `seed`."""
    import hashlib  # it loads OpenSSL, which a list of issues does not need

    digest = seed.encode("utf-8", "replace")
    while True:
        digest = hashlib.sha256(digest).digest()
        number = int.from_bytes(digest, "big")
        letters = "".join(
            ALPHABET[number // len(ALPHABET) ** place % len(ALPHABET)]
            for place in range(RANDOM_LENGTH)
        )
        # A digit keeps ids from spelling words, so that prose is never taken for one.
        if not letters.isalpha():
            return f"{prefix}-{letters}"


def displaced_id(issue_id: str, created_at: str) -> str:
    """The new id of an issue whose own turned out to belong to a published one."""
    prefix = issue_id.rpartition("-")[0] or issue_id
    return derived_id(prefix[:100], f"{issue_id.lower()} {created_at}")
