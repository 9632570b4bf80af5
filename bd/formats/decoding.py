"""Reading a user's file up to a limit, and turning its bytes into text."""

from __future__ import annotations

import codecs
import json
import re
from typing import BinaryIO

from bd.errors import InvalidDocument, UsageError
from bd.model.text import quoted

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SAVE_AS_UTF8 = "Save it as UTF-8, or convert it, as with `iconv -f cp1252 -t utf-8`."
# For `bd import`, the one command that takes --encoding.
NAME_THE_ENCODING = (
    "If the rest of the file is UTF-8, retype that line. Otherwise name the file's encoding, "
    "as in --encoding cp1252 for Excel in Western Europe and the Americas."
)


def read_limited(file: BinaryIO, limit: int, hint: str) -> bytes:
    """All of a file, pipe or device. Raises InvalidDocument as soon as it passes `limit` bytes."""
    data = file.read(limit + 1)
    if len(data) > limit:
        raise too_large(limit, hint)
    return data


def too_large(limit: int, hint: str) -> InvalidDocument:
    return InvalidDocument(f"the input is larger than the limit of {limit >> 20} MiB", hint)


def decode(data: bytes, encoding: str | None = None, *, hint: str = _SAVE_AS_UTF8) -> str:
    """Text without its byte-order mark. It must be Unicode, unless `encoding` names another.

    A byte-order mark outranks `encoding`, since the file itself says what it is.
    """
    if not encoding or data.startswith(_MARKS):
        encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        before = str(error.object[: error.start], encoding, "ignore")
        raise InvalidDocument(
            f"the text is not valid {encoding.upper().removesuffix('-SIG')}",
            hint,
            line=unix_lines(before).count("\n") + 1,
        ) from None
    except (LookupError, ValueError):
        raise UsageError(
            f"{quoted(encoding)} is not an encoding of text", "Use a name such as utf-8 or cp1252."
        ) from None


def is_utf8(data: bytes) -> bool:
    """Whether the first bytes point to UTF-8, rather than to UTF-16 or UTF-32."""
    return json.detect_encoding(data).startswith("utf-8")


def unwrapped(text: str) -> str:
    """A file without DOS's end mark, or the code fence that comes along from a chat."""
    text = text.rstrip("\x1a")
    opening, rest = re.match(r"\s*```\w*", text), text.rstrip()
    return rest[opening.end() : -3] if opening and rest.endswith("\n```") else text


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
