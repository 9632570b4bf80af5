"""Text from files as editors, Windows and spreadsheets save them."""

from __future__ import annotations

import codecs

from bd.errors import InvalidDocument

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes) -> str:
    """Unicode text without its byte-order mark. Any other encoding is refused, not guessed."""
    encoding = unicode_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as fault:
        raise InvalidDocument(
            f"the text is not valid {encoding.upper()}",
            "Save the file as UTF-8.",
            line=data.count(b"\n", 0, fault.start) + 1,
        ) from None


def unicode_encoding(data: bytes) -> str:
    """The Unicode encoding that a byte-order mark, or the zero bytes of UTF-16, point to."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:8]
    if len(start) == 8 and len(data) % 2 == 0:
        if not any(start[1::2]) and all(start[::2]):
            return "utf-16-le"
        if not any(start[::2]) and all(start[1::2]):
            return "utf-16-be"
    return "utf-8"


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
