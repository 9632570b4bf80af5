"""Memories: short standing notes, each under a key."""

from __future__ import annotations

import re

from bd.errors import InvalidInput
from bd.model import values
from bd.model.ids import is_file_name
from bd.model.readers import as_conflicts, read_fields
from bd.model.values import Record


def normalize_memory(raw: object) -> Record:
    readers = {"key": _as_memory_key, "value": values.as_text, "conflicts": as_conflicts}
    return read_fields(raw, readers, ("key", "value"), 1)


def slug(text: str) -> str:
    """A key made from the first words of `text`."""
    words = re.findall(r"[a-z0-9]+", text.lower())[:8]
    return "-".join(words)[:60].strip("-") or values.content_hash(text)[:8]


def file_stem(key: str) -> str:
    """The key itself where that is a safe file name, else a slug made unique by a hash."""
    if key == key.lower() and is_file_name(key):
        return key
    return f"{slug(key)}-{values.content_hash(key)[:8]}"


def _as_memory_key(value: object) -> str:
    key = values.as_key(value)
    if not key.strip():
        raise InvalidInput("it cannot be empty", "Use a short name, such as test-command.")
    return key
