"""Text from files as editors, Windows and spreadsheets save them."""

from __future__ import annotations

import codecs
import contextlib
import re

from bd.errors import InvalidDocument

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What Excel writes in Western locales: on Windows, on a Mac, and as "CSV (MS-DOS)".
_WESTERN = ("cp1252", "mac-roman", "cp850")
_ODD_IN_WESTERN = (
    r"[^\x00-\x7fÀ-ÏÑ-ÖØ-Üß-ïñ-öø-üœ€£°§©®«»¿¡–—‘’“”„…•\xa0]"
    r"|(?<=[a-z])[À-Ü]|(?<=[A-Za-z])[‘“”„…•–](?=[a-z])"
)


def decode(data: bytes) -> str:
    """Unicode text without its byte-order mark. Any other encoding is refused, not guessed."""
    encoding = unicode_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise InvalidDocument(
            f"the text is not valid {encoding.upper()}",
            "Save the file as UTF-8.",
            line=data.count(b"\n", 0, error.start) + 1,
        ) from None


def decode_any(data: bytes) -> tuple[str, str | None]:
    """Text in any encoding that a spreadsheet saves, and the encoding's name if it is a guess."""
    try:
        return decode(data), None
    except InvalidDocument:
        if unicode_encoding(data) != "utf-8" or _is_damaged_utf8(data):
            raise
        encoding = _legacy_encoding(data)
        if encoding is None:
            raise
    return data.decode(encoding), encoding


def _is_damaged_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    return data.startswith(codecs.BOM_UTF8) or sound >= broken


def _legacy_encoding(data: bytes) -> str | None:
    # Statistics misjudge a few accents among ASCII, so they are asked only about other scripts.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", data)))
    if 3 * in_runs > len(data) - len(data.decode("ascii", "ignore")):
        from charset_normalizer import from_bytes

        best = from_bytes(data).best()
        return best.encoding if best else None
    oddities = {}
    for encoding in _WESTERN:
        with contextlib.suppress(UnicodeDecodeError):
            oddities[encoding] = len(re.findall(_ODD_IN_WESTERN, data.decode(encoding)))
    return min(oddities, key=oddities.__getitem__)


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
