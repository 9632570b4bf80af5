"""What the board says about a change, at the top of the page."""

from __future__ import annotations

import re
from typing import NamedTuple

from bd import BdError, Observer

# The library's hints name flags and commands. These are the controls that stand for those patterns.
_CONTROLS = {
    "add --force": "tick “Force it”",
    "Add --force": "Tick “Force it”",
    "add --offline": "run `bd serve --offline`",
    "add --self": "tick the box beside the buttons",
    'Add --reason "why"': "Type one",
    r"Accept it with `bd review \S+` and then `--accept --merge`": (
        "Accept it under “Review the change”"
    ),
    r"drop it with `bd close \S+ --not-planned`": "drop it with “Drop…”",
}
_ADVICE_TO_FORCE = re.compile(r",? or add --force[^.]*|[^.]*[Aa]dd --force[^.]*\.")


class Notice(NamedTuple):
    kind: str  # done, note or error
    text: str
    hint: str = ""

    @classmethod
    def of(cls, error: BdError, *, offers_force: bool = False) -> Notice:
        hint = error.hint if offers_force else _ADVICE_TO_FORCE.sub("", error.hint)
        for pattern, control in _CONTROLS.items():
            hint = re.sub(pattern, control, hint)
        return cls("error", error.message, hint.strip())


class Notes(Observer):
    """Collects a change's warnings."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []

    def warn(self, message: str) -> None:
        self.notices.append(Notice("note", message))
