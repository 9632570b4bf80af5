"""Text from files as editors, Windows and spreadsheets save them."""

from __future__ import annotations

import json
import re

from bd.errors import InvalidDocument, UsageError
from bd.model.text import quoted

# What Excel writes in Western locales: on Windows, on a Mac, and as "CSV (MS-DOS)".
_WESTERN = ("cp1252", "mac-roman", "cp850")
CODE_PAGES = (
    *_WESTERN,
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp866", "koi8-r", "cp874"),
    *("cp932", "euc_jis_2004", "cp949", "gb18030", "big5hkscs"),
)
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# With a few accents among ASCII, the scores are close, and Western files are the commonest.
_WESTERN_WEIGHT = 1.5


def decode(data: bytes, encoding: str | None = None) -> str:
    """Text without its byte-order mark. Unless `encoding` says otherwise, it must be Unicode."""
    encoding = encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise InvalidDocument(
            f"the text is not valid {encoding.upper().removesuffix('-SIG')}",
            "Save the file as UTF-8.",
            line=error.object.count(b"\n", 0, error.start) + 1,
        ) from None
    except (LookupError, ValueError):
        raise UsageError(
            f"{quoted(encoding)} is not an encoding of text", "Use a name such as utf-8 or cp1252."
        ) from None


def guess_encoding(data: bytes) -> str:
    """The likeliest of the encodings that spreadsheets write."""
    import chardet  # it is slow to load

    scores = chardet.detect_all(
        data,
        max_bytes=len(data) or 1,
        include_encodings=(*_UNICODE, *CODE_PAGES),
        ignore_threshold=True,
        compat_names=False,
    )
    best = max(
        scores,
        key=lambda it: it["confidence"] * (_WESTERN_WEIGHT if it["encoding"] in _WESTERN else 1),
    )
    return best["encoding"] or "utf-8"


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
