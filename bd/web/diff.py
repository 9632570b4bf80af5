"""A change's files as the review page draws them: numbered lines, in hunks."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from bd.model.changes import ChangedFile
from bd.model.values import content_hash
from bd.web import highlight

LONG_FILE = 500  # lines of its patch
# Colouring is most of a page's cost, so the page asks for the rest once it is open.
_LINES_COLOURED_AT_ONCE = 1000
# What is not coloured by then stays plain, so that no change can keep the board busy.
_SECONDS_TO_COLOUR = 10
_HUNK = re.compile(r"^(@@ -(\d+)\S* \+(\d+).*)\n", re.MULTILINE)
_GENERATED_PATH = re.compile(
    r"(\.lock|[-.]lock\.(json|yaml)|(^|/)go\.sum|\.min\.(js|css)|\.(js|css)\.map|\.snap"
    r"|_pb2\.pyi?|\.pb\.go)$|(^|/)(node_modules|vendor)/"
)
_GENERATED_HEAD = re.compile(r"@@ \S+ \+1\b.*\n(.*\n){0,4}[ +].*(@generated|DO NOT EDIT)")


class Line(NamedTuple):
    kind: str  # added, removed, same, or no-break for git's remark on a missing line break
    old: int | None
    new: int | None
    html: Markup


class Hunk(NamedTuple):
    heading: str
    lines: list[Line]


class File(NamedTuple):
    change: ChangedFile
    key: str  # it changes with the patch, so that a note cannot turn up beside another line
    folded: str | None  # why it starts folded
    is_plain: bool  # until `later_colours` arrive
    hunks: list[Hunk]


def draw(files: list[ChangedFile]) -> list[File]:
    deadline = time.monotonic() + _SECONDS_TO_COLOUR
    return [
        File(it, _key(it), _why_folded(it), is_plain, list(_hunks(it, 0 if is_plain else deadline)))
        for it, is_plain in _which_start_plain(files)
    ]


def later_colours(files: list[ChangedFile]) -> dict[str, list[Markup]]:
    """The lines of each file that `draw` leaves plain, by its key."""
    deadline = time.monotonic() + _SECONDS_TO_COLOUR
    return {
        _key(file): [line.html for hunk in _hunks(file, deadline) for line in hunk.lines]
        for file, is_plain in _which_start_plain(files)
        if is_plain
    }


def _which_start_plain(files: list[ChangedFile]) -> Iterator[tuple[ChangedFile, bool]]:
    room = _LINES_COLOURED_AT_ONCE
    for file in files:
        size = file.get("patch", "").count("\n")
        is_plain = size > room or bool(_why_folded(file))
        room -= 0 if is_plain else size
        yield file, is_plain


def _key(file: ChangedFile) -> str:
    return content_hash([file["path"], file.get("patch")])[:16]


def _why_folded(file: ChangedFile) -> str | None:
    patch = file.get("patch", "")
    if patch and (_GENERATED_PATH.search(file["path"]) or _GENERATED_HEAD.match(patch)):
        return "generated"
    return "long" if patch.count("\n") > LONG_FILE else None


def _hunks(file: ChangedFile, deadline: float) -> Iterator[Hunk]:
    parts = _HUNK.split(file.get("patch", ""))[1:]
    for at in range(0, len(parts), 4):
        heading, old, new, body = parts[at : at + 4]
        rows = body.split("\n")[:-1]
        yield Hunk(heading, list(_lines(file["path"], rows, int(old), int(new), deadline)))


def _lines(path: str, rows: list[str], old: int, new: int, deadline: float) -> Iterator[Line]:
    def side(sign: str) -> Iterator[Markup]:
        """Each version is coloured alone, since the two mixed are not a program."""
        source = [row[1:] for row in rows if row[:1] in (sign, " ", "")]
        return iter(highlight.lines(path, source, deadline))

    has_removed = any(row.startswith("-") for row in rows)
    before, after = side("-") if has_removed else iter(()), side("+")
    for row in rows:
        if row.startswith("\\"):
            yield Line("no-break", None, None, highlight.literal(row[2:]))
        elif row.startswith("-"):
            yield Line("removed", old, None, next(before))
            old += 1
        elif row.startswith("+"):
            yield Line("added", None, new, next(after))
            new += 1
        else:
            next(before, None)
            yield Line("same", old, new, next(after))
            old, new = old + 1, new + 1
