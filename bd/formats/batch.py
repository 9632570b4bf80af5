"""What a reader of a foreign file hands to the importer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from bd.model.issue import Issue
from bd.model.values import Record

# Called with how much of a file has been read, and how much there is in all.
Progress = Callable[[int, int], None]


@dataclass
class Batch:
    """Issues and memories in stored form, each id and key once, and what happened on the way."""

    format: str
    issues: list[Issue] = field(default_factory=list)
    memories: list[Record] = field(default_factory=list)
    # One sentence for each piece of damage, beginning with its line: "line 7: ...".
    repairs: list[str] = field(default_factory=list)
    # The ids, in lower case, of the issues whose `created_at` is a guess.
    undated: set[str] = field(default_factory=set)
