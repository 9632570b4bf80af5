"""Colour, and columns that line up."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache

import click

from bd.cli import streams
from bd.model.text import one_line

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

WIDEST_TITLE = 100
NARROWEST_TITLE = 24
_WIDEST_REMARK = 80
_SHORTEST_TEXT = 8


def paint(text: str, style: str, stream: object = None) -> str:
    """`text` in a colour, `bold` or `dim`, if it is bound for a terminal that wants that."""
    if not (style and text and streams.is_terminal(stream or sys.stdout)):
        return text
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or "--no-color" in sys.argv:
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


def fitted(text: str, room: int) -> str:
    """One line of users' text in at most `room` columns, where a character may take two."""
    line = one_line(text)
    if width_of(line) <= room:
        return line
    line = line[: max(room - 1, 0)]
    while line and width_of(line) >= room:
        line = line[:-1]
    return f"{line.rstrip()}…"


def titled(title: str, remark: str, room: int | None, style: str = "") -> str:
    """A title and a remark in `room` columns, or with None at their usual lengths.

    The title gives way first, until it would become unreadable.
    """
    if room is None:
        title, remark = one_line(title, WIDEST_TITLE), one_line(remark, _WIDEST_REMARK)
    else:
        room = max(room, _SHORTEST_TEXT)
        spare = room - min(width_of(one_line(title)), NARROWEST_TITLE) - 2
        is_legible = spare >= min(len(remark), _SHORTEST_TEXT)
        remark = fitted(remark, min(spare, _WIDEST_REMARK)) if remark and is_legible else ""
        title = fitted(title, room - (width_of(remark) + 2 if remark else 0))
    return f"{paint(title, style)}  {paint(remark, 'dim')}".rstrip()


def aligned(rows: Iterable[Sequence[Cell]], indent: str = "") -> list[str]:
    """Rows with each column but the last padded to its widest cell. Empty columns vanish."""
    rows = list(rows)
    widths = [
        max(width_of(text) for text, _ in column)
        for column in zip(*(r[:-1] for r in rows), strict=True)
    ]

    @cache  # most cells of a column repeat
    def padded(cell: Cell, width: int) -> str:
        return paint(*cell) + " " * (width - width_of(cell[0]))

    lines = []
    for *cells, last in rows:
        heads = [padded(cell, width) for cell, width in zip(cells, widths, strict=True) if width]
        lines.append((indent + "  ".join([*heads, paint(*last)])).rstrip())
    return lines


def person(actor: str, worker: str | None) -> str:
    """Who acted, with the worker if someone chose its name, rather than bd for a worktree."""
    if not worker or re.fullmatch(r"wt-[0-9a-z]{8}", worker):
        return one_line(actor)
    return one_line(f"{actor} (worker {worker})")
