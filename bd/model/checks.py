"""What a check finds. An error stops the commit, push or landing, and a warning does not."""

from __future__ import annotations

from collections.abc import Iterable

from bd.model.values import Record


def fault(code: str, message: str, hint: str) -> Record:
    return {"level": "error", "code": code, "message": message, "hint": hint}


def doubt(code: str, message: str, hint: str) -> Record:
    return {**fault(code, message, hint), "level": "warning"}


def errors(faults: Iterable[Record]) -> list[Record]:
    return [found for found in faults if found["level"] == "error"]
