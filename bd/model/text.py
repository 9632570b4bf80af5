"""Making users' text safe to show, and short enough to quote."""

from __future__ import annotations

# Control characters and the marks that reorder or break lines can disguise what is on screen.
_DECEPTIVE = [
    *range(0x20),
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
]
_VISIBLE = {code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" for code in _DECEPTIVE}
_BLOCK = {**_VISIBLE, ord("\n"): "\n", ord("\t"): "\t"}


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


def quoted(value: object) -> str:
    """A value as an error message quotes it."""
    return f'"{one_line(str(value), 60)}"'


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: list[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
