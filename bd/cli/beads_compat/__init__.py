"""Spellings that exist only for those who come from beads. None of them shows in --help.

Every command loads this module and `flags`. The others load when such a spelling is used.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from bd.cli.beads_compat.flags import LAST_TOUCHED

if TYPE_CHECKING:
    from bd import Tracker

ALIASES = {
    "new": "create",
    "done": "close",
    "view": "show",
    "heartbeat": "renew",
    "hb": "renew",
    "unclaim": "release",
    "find-duplicates": "duplicates",
    "find-dups": "duplicates",
    "context": "info",
}

# With one of these flags, beads means something else by a command that bd also has.
_OTHER_MEANINGS = {
    "sync": {"--flush-only", "--import-only", "--status", "--dry-run"},
    "ready": {"--claim"},
    "init": {"--stealth", "--from-jsonl", "--remote"},
    "doctor": {"--check=pollution"},
}
_SYNONYMS: dict[tuple[str, ...], list[str]] = {
    ("comments", "add"): ["comment"],
    ("dolt", "push"): ["sync"],
    ("dolt", "pull"): ["sync", "--no-push"],
    ("dolt", "commit"): ["sync", "--flush-only"],
    ("tag",): ["label", "add"],
    ("link",): ["dep", "add"],
    ("dep", "relate"): ["dep", "add", "--type=relates-to"],
    ("config", "show"): ["config", "list"],
    ("graph", "check"): ["doctor"],
    **{("conflicts", verb): ["conflicts"] for verb in ("list", "show")},
    ("repair-deps",): ["doctor"],
    **{("config", verb, "issue_prefix"): ["config", verb, "prefix"] for verb in ("get", "set")},
}


def translate(words: list[str]) -> list[str]:
    """A command's name and arguments in bd's own words."""
    for length in (1, 2, 3):
        if synonym := _SYNONYMS.get(tuple(words[:length])):
            return synonym + words[length:]
    if words[0] == "help" and len(words) > 1 and not words[1].startswith("-"):
        return [*words[1:], "--help"]
    if words[0] == "dep" and len(words) > 2 and words[2].partition("=")[0] in ("--blocks", "-b"):
        waiter = words[2].partition("=")[2]
        rest = [waiter, *words[3:]] if waiter else words[3:]
        return ["dep", "add", *rest[:1], words[1], *rest[1:]]
    return words


def named_store(database: str | None) -> str | None:
    """The folder of the repository that --db, BEADS_DIR or BEADS_DB points to, if not this one."""
    if not (database or os.environ.get("BEADS_DIR") or os.environ.get("BEADS_DB")):
        return None
    from bd.cli.beads_compat.location import other_repository

    return other_repository(database)


def or_last_touched(
    open_tracker: Callable[[], Tracker], references: tuple[str, ...]
) -> tuple[str, ...]:
    """The ids that were typed, or else that of the issue that this actor changed last."""
    if references != (LAST_TOUCHED,):
        return references
    if len(changed := open_tracker().last_changed()) != 1:
        raise click.UsageError("Name the issue: your last change was not to a single one.")
    return tuple(changed)


def versioned(result: Any, version: int) -> Any:
    if os.environ.get("BD_JSON_ENVELOPE") == "1":
        return {"schema_version": version, "data": result}
    return {**result, "schema_version": version} if isinstance(result, dict) else result


def has_other_meaning(words: list[str]) -> bool:
    flags = {re.sub(r"=true$|(?<=^--remote)=.*", "", word) for word in words[1:]}
    is_ours = any(flag.partition("=")[0] == "--from" for flag in flags)  # beads has no such flag
    return not (is_ours or flags.isdisjoint(_OTHER_MEANINGS.get(words[0], ())))
