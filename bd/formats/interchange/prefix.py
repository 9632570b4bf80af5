"""The id prefix that a project used in beads."""

from __future__ import annotations

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable

_PREFIX = rb"[A-Za-z0-9][\w-]{0,39}"
_CONFIGURED = re.compile(rb"(?m)^issue[-_]prefix: *[\"']?(" + _PREFIX + rb"?)-?[\"']?\s*(#|$)")
_ID = re.compile(rb'"id": ?"(' + _PREFIX + rb')-[\w.]+"')
_CREATED = re.compile(rb'"created_?[aA]t": ?"([^"]*)"')
_DELETED = re.compile(rb'"status": ?"tombstone"')
_VOTERS = 30


def configured(config: bytes) -> str | None:
    """The prefix that beads' config.yaml names, if it does."""
    match = _CONFIGURED.search(config)
    return match[1].decode() if match else None


def usual(lines: Iterable[bytes]) -> str | None:
    """The prefix of the latest issues in JSON Lines, since a project may have changed it."""
    issues = []
    for place, line in enumerate(lines):
        if (found := _ID.search(line)) and not _DELETED.search(line):
            created = _CREATED.search(line)
            issues.append((created[1] if created else b"", place, found[1].decode()))
    stems = {stem for _, _, stem in issues}
    votes: dict[str, float] = defaultdict(float)
    for age, (_, _, stem) in enumerate(heapq.nlargest(_VOTERS, issues), 1):
        # Beside `shop-a1b`, the longer stem of `shop-spring-sale-2r9` is a slug.
        prefix = min((it for it in stems if f"{stem}-".startswith(f"{it}-")), key=len)
        votes[prefix] += 1 / age
    return max(votes, key=votes.__getitem__, default=None)
