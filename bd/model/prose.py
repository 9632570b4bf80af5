"""Three-way merge of text, by lines."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple

# The matcher is quadratic. Past this many pairs of lines, the changed span counts as one edit.
_MOST_COMPARISONS = 250_000


class _Edit(NamedTuple):
    start: int
    end: int
    lines: list[str]


def merge_lines(base: str, ours: str, theirs: str) -> str | None:
    """The text with both sides' edits, or None if they touch the same lines.

    Two additions at the end both stay, theirs first.
    """
    original = _lines(base)
    their_edits = _edits(original, _lines(theirs))
    our_edits = [edit for edit in _edits(original, _lines(ours)) if edit not in their_edits]
    merged: list[str] = []
    previous = _Edit(-1, 0, [])
    for edit in sorted(their_edits + our_edits, key=lambda edit: edit[:2]):
        if edit.start < previous.end:
            return None
        lines = edit.lines
        if edit[:2] == previous[:2]:
            if any(original[edit.start :]):
                return None
            lines = lines[_shared_length(lines, previous.lines) :]
        merged += original[previous.end : edit.start] + lines
        previous = edit
    return "\n".join(merged + original[previous.end :])


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _shared_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _edits(old: list[str], new: list[str]) -> list[_Edit]:
    head = _shared_length(old, new)
    foot = _shared_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - foot], new[head : len(new) - foot]
    if len(old) * len(new) > _MOST_COMPARISONS:
        return [_Edit(head, head + len(old), new)]
    return [
        _Edit(head + start, head + end, new[first:last])
        for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
