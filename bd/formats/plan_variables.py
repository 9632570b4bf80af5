"""`{{var.NAME}}` in a plan file.

The file is parsed before its values are put in, so a value is text whatever it holds.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeVar, cast

from bd.errors import InvalidDocument
from bd.model.text import listed, one_line

T = TypeVar("T")

_TYPED = re.compile(r"\{\{ *var\.([\w-]+) *\}\}")
_MARKED = re.compile(r"⟦var\.([\w-]+)⟧")


def marked(text: str) -> str:
    """The text with other brackets around its variables, since YAML takes braces for a mapping."""
    return _TYPED.sub(r"⟦var.\1⟧", text)


class Variables:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._used: dict[str, None] = {}

    def filled(self, data: T) -> T:
        """A copy of parsed data, with the values in place."""
        if isinstance(data, str) and _MARKED.search(data):
            return cast(T, _MARKED.sub(self._value, data))
        if isinstance(data, dict):
            return cast(T, {self.filled(key): self.filled(inner) for key, inner in data.items()})
        return cast(T, list(map(self.filled, data))) if isinstance(data, list) else data

    def check(self) -> None:
        """Refuse what was missing from the values, or from all that was filled."""
        if missing := [name for name in self._used if not self._values.get(name, "").strip()]:
            flags = " ".join(f"--var {name}=TEXT" for name in missing)
            raise InvalidDocument(f"there is no value for {listed(missing, 20)}", f"Add {flags}.")
        if unused := [one_line(name, 60) for name in self._values if name not in self._used]:
            raise InvalidDocument(
                f"the plan has no variable {listed(unused)}",
                f"Check the spelling. In the plan it is written {{{{var.{unused[0]}}}}}.",
            )

    def _value(self, match: re.Match[str]) -> str:
        self._used[match[1]] = None
        return self._values.get(match[1], "")
