"""The two sides of a conflict in a line each, cut so that what differs shows."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TypeGuard

from bd.cli.render.style import paint
from bd.model.text import one_line
from bd.model.times import shown
from bd.model.values import Record
from bd.tracker.sharing.conflict_sides import ConflictSides, Side, by_field

_CONTEXT = 20


def conflict_lines(found: list[ConflictSides]) -> Iterator[str]:
    for name, field, rivals in by_field(found):
        yield f"{paint(one_line(name), 'cyan')} {one_line(field)}"
        for conflict in rivals:
            current, other = contrasted(conflict["current"], conflict["other"], 100)
            if conflict is rivals[0]:
                yield f"  current: {current}"
                yield from _origin(conflict.get("current_side"))
            yield f"  other:   {other}"
            yield from _origin(conflict.get("other_side"))


def _origin(side: Side | None) -> Iterator[str]:
    if side:
        actor, at = one_line(side["actor"] or ""), side["at"]
        author = f", by {actor} at {shown(at)}" if at else ""
        yield paint(f"           named {side['name']}{author}", "dim")


def contrasted(current: object, other: object, width: int) -> tuple[str, str]:
    if _is_unit(current) and _is_unit(other):
        ours, theirs = _unit(current, other), _unit(other, current)
    else:
        ours, theirs = _text(current), _text(other)
    alike = next((at for at, letter in enumerate(ours) if letter != theirs[at : at + 1]), len(ours))
    if alike > width - _CONTEXT and max(len(ours), len(theirs)) > width:
        ours, theirs = (f"…{text[alike - _CONTEXT :]}" for text in (ours, theirs))
    return one_line(ours, width), one_line(theirs, width)


def _is_unit(value: object) -> TypeGuard[Record]:
    return isinstance(value, dict) and isinstance(value.get("status"), str)


def _unit(unit: Record, rival: Record) -> str:
    """The status, and those of the fields that go with it in which the two differ."""
    is_same_status = unit["status"] == rival["status"]
    fields = sorted({*unit, *rival}) if is_same_status else ["assignee", "close_reason"]
    parts = [
        f"{field} {_text(unit.get(field))}"
        for field in fields
        if unit.get(field) != rival.get(field) and (is_same_status or field in unit)
    ]
    return ", ".join([unit["status"], *parts])


def _text(value: object) -> str:
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
