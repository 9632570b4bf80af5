"""What git will keep of the message file that it hands to a hook."""

from __future__ import annotations

_SCISSORS = " ------------------------ >8 ------------------------"
_AUTOMATIC_MARKS = "#;@!$%^&|:"


def kept_text(draft: str, *, mark: str, cleanup: str, is_edited: bool) -> str:
    """`draft` without the diff of `commit -v`, and without comments if git strips them.

    `mark` and `cleanup` are core.commentChar and commit.cleanup.
    """
    lines = draft.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    cut = next((at for at, line in enumerate(lines) if line.endswith(_SCISSORS)), None)
    if mark.lower() == "auto":
        last = next(filter(None, reversed(lines)), "#") if cut is None else lines[cut]
        mark = last[0] if last[0] in _AUTOMATIC_MARKS else "#"
    if mark + _SCISSORS in lines:
        lines = lines[: lines.index(mark + _SCISSORS)]
    # A mark alone on its line is git's own template, whatever the editor is said to be.
    if cleanup == "strip" or (cleanup == "default" and (is_edited or mark in lines)):
        lines = [line for line in lines if not line.startswith(mark)]
    return "\n".join(lines)
