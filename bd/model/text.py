"""Making users' text safe to show, short enough to quote, and fit to compare."""

from __future__ import annotations

import re

# Control characters and the marks that reorder or break lines can disguise what is on screen.
_DECEPTIVE = [
    *range(0x20),
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
]
_VISIBLE = {code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" for code in _DECEPTIVE}
_BLOCK = {**_VISIBLE, ord("\n"): "\n", ord("\t"): "\t"}
# What Unicode's own folding leaves apart: marks that do not show, and variants of ' - and i.
_ALIKE: dict[int, str | int] = {
    **dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, *range(0xFE00, 0xFE10), 0xFEFF], ""),
    **str.maketrans("‘’‐ı", "''-i"),
}


def printable(text: str) -> str:
    """`text` with terminal escapes spelled out. Line breaks and tabs stay."""
    return text.replace("\r\n", "\n").translate(_BLOCK)


def one_line(text: str, width: int | None = None) -> str:
    """`text` as one printable line of at most `width` characters."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = line.translate(_VISIBLE)
    if width is not None and len(line) > width:
        return line[: max(width - 1, 0)] + "…"
    return line


def folded(text: str) -> str:
    """One spelling for all text that looks the same, whatever its letter case or Unicode form."""
    if text.isascii():
        return text.lower()
    from unicodedata import normalize

    plain = normalize("NFKD", text).casefold().translate(_ALIKE)
    return normalize("NFKC", plain.replace("i\u0307", "i"))  # the Turkish İ keeps its dot


def search_terms(query: str) -> list[str]:
    """The words and "quoted phrases" of a query, folded."""
    text = folded(query).replace("\0", " ").encode("utf-8", "replace").decode()
    return [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', text)]


def same_name(a: object, b: object) -> bool:
    """Whether both name one person, whatever the case. A missing name matches nobody's."""
    return isinstance(a, str) and isinstance(b, str) and (a == b or folded(a) == folded(b))


def quoted(value: object) -> str:
    """A value as an error message quotes it."""
    return f'"{one_line(str(value), 60)}"'


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def cut_off(text: str, length: int, mark: str = "…") -> str:
    """The first `length` characters, and then `mark` if any are left out."""
    return text if len(text) <= length else text[:length] + mark


def listed(names: list[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
