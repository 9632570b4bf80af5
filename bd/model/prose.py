"""Three-way merge of one text, by lines.

Where both sides add to the end, each addition arrives whole and unbroken, theirs first. An addition
that the other side's begins with is not repeated.

Where lines repeat, the matcher may take the first part of an addition for an insertion further up.
So a side that seems to insert lines too has its addition first, and if both do, they clash.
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
    if _may_stray(our_edits, their_edits, original) or _may_stray(their_edits, our_edits, original):
        return None
    edits = their_edits + our_edits
    if _may_be_split(our_edits, len(original)):
        if _may_be_split(their_edits, len(original)):
            return None
        edits = our_edits + their_edits
    merged: list[str] = []
    previous = _LineEdit(-1, 0, [])
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        is_same_place = edit[:2] == previous[:2]
        if edit.start < previous.end or (is_same_place and edit.start < len(original)):
            return None
        shared = _shared_length(edit.lines, previous.lines) if is_same_place else 0
        repeated = shared if shared in (len(edit.lines), len(previous.lines)) else 0
        merged += original[previous.end : edit.start] + edit.lines[repeated:]
        previous = edit
    ending = "\n" if ours.endswith("\n") or theirs.endswith("\n") else ""
    return "\n".join(merged + original[previous.end :]) + ending


def _may_be_split(edits: list[_LineEdit], length: int) -> bool:
    """Whether one side's edits add to the end of a text of this length, and lines further up."""
    adds_to_end = bool(edits) and edits[-1].start == length
    return adds_to_end and any(len(it.lines) > it.end - it.start for it in edits[:-1])


def _may_stray(edits: list[_LineEdit], others: list[_LineEdit], original: list[str]) -> bool:
    """Whether an edit changes lines that the other side repeats above. Either copy may be meant."""
    return any(
        other.start < edit.start and changed.issubset(other.lines)
        for edit in edits
        if (changed := set(filter(None, original[edit.start : edit.end])))
        for other in others
    )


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
