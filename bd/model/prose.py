"""Three-way merge of one text, by lines.

Where both sides add to the end, each addition arrives whole and unbroken, theirs first. An addition
that the other side's begins with is not repeated.
"""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple

# The matcher is quadratic. Past this many pairs of lines, the changed span counts as one edit.
_MOST_COMPARISONS = 250_000


class _LineEdit(NamedTuple):
    """`lines` replace the lines of the base from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


def merge_lines(base: str, ours: str, theirs: str) -> str | None:
    """The text with both sides' edits, or None if they touch the same lines."""
    original = _lines(base)
    their_edits = _edits(original, _lines(theirs))
    our_edits = [edit for edit in _edits(original, _lines(ours)) if edit not in their_edits]
    merged: list[str] = []
    previous = _LineEdit(-1, 0, [])
    for edit in sorted(their_edits + our_edits, key=lambda edit: edit[:2]):
        is_same_place = edit[:2] == previous[:2]
        if edit.start < previous.end or (is_same_place and edit.start < len(original)):
            return None
        shared = _shared_length(edit.lines, previous.lines) if is_same_place else 0
        repeated = shared if shared in (len(edit.lines), len(previous.lines)) else 0
        merged += original[previous.end : edit.start] + edit.lines[repeated:]
        previous = edit
    ending = "\n" if ours.endswith("\n") or theirs.endswith("\n") else ""
    return "\n".join(merged + original[previous.end :]) + ending


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shared_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _edits(old: list[str], new: list[str]) -> list[_LineEdit]:
    head = _shared_length(old, new)
    old, new = old[head:], new[head:]
    if len(old) * len(new) > _MOST_COMPARISONS:
        foot = _shared_length(old[::-1], new[::-1])
        old, new = old[: len(old) - foot], new[: len(new) - foot]
    if len(old) * len(new) > _MOST_COMPARISONS:
        return [_LineEdit(head, head + len(old), new)]
    return [
        _LineEdit(head + start, head + end, new[first:last])
        for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
