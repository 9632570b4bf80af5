"""Spellings that exist only for those who come from beads. None of them shows in --help."""

from __future__ import annotations

from typing import Any

ALIASES = {"new": "create", "done": "close", "view": "show"}


def translate(arguments: list[str]) -> list[str]:
    """The command line in bd's own words."""
    return [argument for argument in arguments if argument != "--sandbox"]


def versioned(result: Any, version: int) -> Any:
    return {**result, "schema_version": version} if isinstance(result, dict) else result
