"""Reading JSON from other programs, which may lack any field or give it any type."""

from __future__ import annotations

import json
from collections.abc import Iterator

from bd.model.runs import as_amount


class Fields:
    """A piece of JSON. A field that is missing, or of another type, reads as empty."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __getitem__(self, name: str) -> Fields:
        return Fields(self._value.get(name) if isinstance(self._value, dict) else None)

    def __iter__(self) -> Iterator[Fields]:
        items = list(self._value.values()) if isinstance(self._value, dict) else self._value
        return map(Fields, items if isinstance(items, list) else ())

    def __bool__(self) -> bool:
        return bool(self._value)

    @property
    def text(self) -> str:
        return self._value if isinstance(self._value, str) else ""

    @property
    def number(self) -> float:
        return as_amount(self._value) or 0

    @property
    def json(self) -> str:
        return json.dumps(self._value, ensure_ascii=False)
