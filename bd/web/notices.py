"""What the board says about a change, at the top of the page."""

from __future__ import annotations

import re
from typing import NamedTuple

from bd import BdError, Observer

# The library's hints name flags. These are the controls that stand for them.
_CONTROLS = {
    "add --force": "tick “Force it”",
    "Add --force": "Tick “Force it”",
    "add --offline": "run `bd serve --offline`",
    "add --self": "tick the box beside the buttons",
    'Add --reason "why"': "Type one",
}
_ADVICE_TO_FORCE = re.compile(r",? or add --force[^.]*|[^.]*[Aa]dd --force[^.]*\.")


class Notice(NamedTuple):
    kind: str  # done, note or error
    text: str
    hint: str = ""

    @classmethod
    def of(cls, error: BdError, *, offers_force: bool = False) -> Notice:
        hint = error.hint if offers_force else _ADVICE_TO_FORCE.sub("", error.hint)
        for flag, control in _CONTROLS.items():
            hint = hint.replace(flag, control)
        return cls("error", error.message, hint.strip())


class Notes(Observer):
    """Collects a change's warnings."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []

    def warn(self, message: str) -> None:
        self.notices.append(Notice("note", message))
