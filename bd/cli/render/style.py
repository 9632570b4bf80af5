"""Colour, and columns that line up."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence

import click

from bd.cli import streams
from bd.model import times

# A cell of a table: its text, and how to paint it.
Cell = tuple[str, str]

STATUS_COLOURS = {
    "open": "green",
    "in_progress": "yellow",
    "in_review": "magenta",
    "blocked": "red",
    "deferred": "blue",
    "closed": "dim",
    "deleted": "dim",
}
PRIORITY_COLOURS = {0: "bright_red", 1: "yellow", 3: "dim", 4: "dim"}


def paint(text: str, style: str, stream: object = None) -> str:
    """`text` in a colour, `bold` or `dim`, if it is bound for a terminal that wants that."""
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if not (style and text and is_wanted and streams.is_terminal(stream or sys.stdout)):
        return text
    if style in ("bold", "dim"):
        return click.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return click.style(text, fg=style)


def terminal_width() -> int | None:
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns or None
    except (OSError, ValueError):
        return None


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def aligned(rows: Iterable[Sequence[Cell]], indent: str = "") -> list[str]:
    """Rows with each column but the last padded to its widest cell. Empty columns vanish."""
    rows = list(rows)
    widths = [
        max(width_of(text) for text, _ in column)
        for column in zip(*(r[:-1] for r in rows), strict=True)
    ]
    lines = []
    for *cells, last in rows:
        padded = [
            paint(text, style) + " " * (width - width_of(text))
            for (text, style), width in zip(cells, widths, strict=True)
            if width
        ]
        lines.append((indent + "  ".join([*padded, paint(*last)])).rstrip())
    return lines


def moment(stamp: str) -> str:
    return f"{times.to_local(times.to_instant(stamp)):%Y-%m-%d %H:%M}"
